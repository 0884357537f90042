"""Buffers tracked frames into the per-second window messages that the classifier reads."""
