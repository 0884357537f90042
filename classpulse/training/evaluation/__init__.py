"""Comparison of predictions with labels: metrics and plots."""
