"""The one owner of identity: track IDs, seats, and the person IDs that outlive tracks."""
