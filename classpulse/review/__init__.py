"""Compares the results of a run with human coding."""
