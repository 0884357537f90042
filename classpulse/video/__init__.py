"""Video sources (files and cameras), their timestamps, and decoding."""
