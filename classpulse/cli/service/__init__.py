"""Commands that start the live service or manage its data."""
