"""Renders intervals as CSV, JSON and the HTML lesson report."""
