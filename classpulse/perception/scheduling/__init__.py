"""Decides which regions of each frame the detector processes, and at which scale."""
