"""Commands that run without the service."""
