"""The headers that make a change safe: `If-Match`, `Idempotency-Key` and `Undo-Id`."""

import hmac
import secrets
from typing import Annotated, Any

from fastapi import Depends, Header, Response

from classpulse.schemas.errors import RevisionMismatchError
from classpulse.serve_app.auth import Credentials

UNDO_HEADER = "Undo-Id"

IfMatch = Annotated[
    str | None, Header(description="The `revision` last read, quoted. 412 if it has changed.")
]
IdempotencyKey = Annotated[
    str | None,
    Header(max_length=100, description="A repeat within 24 hours changes nothing."),
]


def check_revision(if_match: str | None, revision: str, subject: str) -> None:
    """Raise `RevisionMismatchError` if `if_match` is given and does not list `revision`."""
    if if_match is None:
        return
    tags = {tag.strip().strip('"') for tag in if_match.split(",")}
    if not tags & {revision, "*"}:
        raise RevisionMismatchError(f"The {subject} was changed elsewhere since it was loaded.")


def describe_undo_header(status_code: int = 200) -> dict[int | str, dict[str, Any]]:
    """Return the `responses` argument of a route that sends `Undo-Id`."""
    header = {"description": "For POST /v1/undo/{id}.", "schema": {"type": "string"}}
    return {status_code: {"headers": {UNDO_HEADER: header}}}


class _UndoIds:
    """Issues the undo ID of one request. FastAPI injects the arguments."""

    def __init__(self, response: Response, credentials: Credentials) -> None:
        self._response = response
        self._token = credentials.credentials if credentials else ""

    def issue_id(self) -> str:
        return self.send_id(secrets.token_hex(16))

    def send_id(self, undo_id: str) -> str:
        self._response.headers[UNDO_HEADER] = undo_id
        return undo_id

    def issue_digest(self) -> str:
        """Send a new ID, and return the digest under which to store its record."""
        return self.compute_digest(self.issue_id())

    def compute_digest(self, undo_id: str) -> str:
        """The digest depends on the request's token, so another token finds no record."""
        return hmac.digest(self._token.encode(), undo_id.encode(), "sha256").hex()


UndoIds = Annotated[_UndoIds, Depends()]
