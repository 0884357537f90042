"""Reconciles the running actors with the cameras in Redis, and places them on nodes."""
