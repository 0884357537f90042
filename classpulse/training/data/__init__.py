"""Data sets: reading labelled footage, and extracting windows and tiles from it."""
