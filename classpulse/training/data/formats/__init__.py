"""Readers of labelled data, one module per format."""
