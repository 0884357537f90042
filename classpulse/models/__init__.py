"""The networks and their default weights."""
