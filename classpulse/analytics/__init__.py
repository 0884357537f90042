"""Turns per-track predictions into instances, intervals and reports for a room."""
