"""Checks of what a camera shows: unusable images, its geometry, and screens and posters."""
