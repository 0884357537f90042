"""Counts behaviour instances per camera and aggregates them into a room's intervals."""
