"""Revisions, which make a write conditional on the state that its client last read."""

import hashlib

REVISION_DESCRIPTION = "Changes with the stored configuration. Send it as `If-Match`."


def compute_revision(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()[:20]
