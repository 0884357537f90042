"""Augmentation of images and skeleton windows."""
