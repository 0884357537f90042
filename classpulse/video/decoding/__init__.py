"""Decoding of packets into frames, with FFmpeg or NVDEC."""
