"""Parsers for user-supplied tables and calendars, tolerant of common export formats."""
