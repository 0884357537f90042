"""/v1/me, /v1/tokens, /v1/audit and /v1/undo."""

from typing import Annotated

from fastapi import APIRouter, Query

from classpulse.schemas.api.access import Access, AuditPage, IssuedToken, TokenList
from classpulse.schemas.errors import ConflictError
from classpulse.serve_app.auth import OWNER_ACCESS, AdminAccess, ReaderAccess, TeacherAccess
from classpulse.serve_app.changes import UndoIds, describe_undo_header
from classpulse.serve_app.routes.parameters import CURSOR_DESCRIPTION, DEFAULT_PAGE_SIZE, PageSize
from classpulse.store import Store
from classpulse.store.undo import TokenUndo, UndoLog, UndoRecord

_RESERVED_NAMES = {OWNER_ACCESS.name, "up", "restore"}
"""The audit log's names for changes made without an issued token."""


def create_access_router(store: Store) -> APIRouter:
    router = APIRouter(prefix="/v1")
    undo_log = UndoLog(store)

    @router.get("/me")
    def get_current_access(access: ReaderAccess) -> Access:
        """The token's role and rooms. 503 if Redis is not available."""
        store.redis.ping()
        return access

    @router.post("/tokens", status_code=201)
    def issue_token(requested: Access, access: AdminAccess) -> IssuedToken:
        if requested.name in _RESERVED_NAMES:
            raise ConflictError("This token name is reserved.", field="name")
        if requested.rooms:
            requested.rooms = [store.resolve_room(room) for room in requested.rooms]
        detail = requested.model_dump_json(exclude={"name"})
        with store.audit.record_change(access.name, "token.issue", requested.name, detail):
            return store.tokens.issue_token(requested)

    @router.get("/tokens")
    def list_tokens(_: AdminAccess) -> TokenList:
        tokens = store.tokens.get_access_by_digest().values()
        return TokenList(items=sorted(tokens, key=lambda token: token.name))

    @router.delete("/tokens/{name:path}", status_code=204, responses=describe_undo_header(204))
    def revoke_token(name: str, access: AdminAccess, undo_ids: UndoIds) -> None:
        """Takes effect immediately on every replica, and ends the token's event streams."""
        with store.audit.record_change(access.name, "token.revoke", name):
            digest, revoked = store.tokens.revoke_token(name)
        undo = TokenUndo(digest=digest, access=revoked)
        record = UndoRecord(action="token.revoke", target=name, undo=undo)
        undo_log.save_record(undo_ids.issue_digest(), record)

    @router.post("/undo/{id}", status_code=204)
    def undo_change(id: str, access: TeacherAccess, undo_ids: UndoIds) -> None:
        """Revert the change whose response had this `Undo-Id`: once, within 10 minutes, and with
        the same token. 409 if its subject has changed since.
        """
        undo_log.revert_change(undo_ids.compute_digest(id), access.name)

    @router.get("/audit")
    def read_audit(
        _: AdminAccess,
        limit: PageSize = DEFAULT_PAGE_SIZE,
        cursor: Annotated[
            str | None, Query(pattern="^[0-9a-f]{23}$", description=CURSOR_DESCRIPTION)
        ] = None,
    ) -> AuditPage:
        entries = store.audit.read_entries(limit + 1, cursor)
        next_cursor = entries[limit - 1].id if len(entries) > limit else None
        return AuditPage(items=entries[:limit], next=next_cursor)

    return router
