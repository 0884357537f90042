"""Bearer-token authentication, and authorization by role and room."""

import secrets
from typing import Annotated, Any, get_args

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import SecretStr

from classpulse.schemas.api.access import Access, Role
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.settings import Settings
from classpulse.store import Store

OWNER_ACCESS = Access(name="owner", role="admin")
"""Granted by the `token` setting."""
SCRAPER_ACCESS = Access(name="metrics_token")
"""Granted by the `metrics_token` setting; valid for /metrics only."""

_ROLES_BY_PRIVILEGE = get_args(Role)

Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


class Authenticator:
    def __init__(self, settings: Settings, store: Store) -> None:
        if settings.require_token and settings.token is None:
            raise ClasspulseError("Set a token, or turn require_token off.")
        self._settings = settings
        self._tokens = store.tokens

    def authenticate_token(self, credentials: HTTPAuthorizationCredentials | None) -> Access:
        """Return the access that `credentials` grant. Raise a 401 if they grant none."""
        if not self._settings.require_token:
            return OWNER_ACCESS
        token = credentials.credentials if credentials else ""
        if _is_same_token(token, self._settings.token):
            return OWNER_ACCESS
        if _is_same_token(token, self._settings.metrics_token):
            return SCRAPER_ACCESS
        if token and (access := self._tokens.find_access(token)):
            return access
        detail = (
            "Wrong token: it was mistyped, or has been revoked." if token else "A token is needed."
        )
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def _is_same_token(token: str, expected: SecretStr | None) -> bool:
    """Compare in constant time. An unset or empty `expected` matches nothing."""
    if not expected:
        return False
    return secrets.compare_digest(token.encode(), expected.get_secret_value().encode())


def _require_role(role: Role, *, allow_scraper: bool = False) -> Any:
    """Return a dependency that requires at least `role`, and access to the path's `room` if any."""

    def authorize_request(request: Request, credentials: Credentials) -> Access:
        access: Access = request.app.state.authenticator.authenticate_token(credentials)
        has_role = _ROLES_BY_PRIVILEGE.index(access.role) >= _ROLES_BY_PRIVILEGE.index(role)
        if not has_role or (access is SCRAPER_ACCESS and not allow_scraper):
            raise HTTPException(403, f"This needs a token with the role {role}.")
        room = request.path_params.get("room")
        if room is not None and not access.can_access_room(room):
            raise HTTPException(403, "The token is not valid for this room.")
        return access

    return Depends(authorize_request)


MetricsAccess = Annotated[Access, _require_role("reader", allow_scraper=True)]
ReaderAccess = Annotated[Access, _require_role("reader")]
TeacherAccess = Annotated[Access, _require_role("teacher")]
AdminAccess = Annotated[Access, _require_role("admin")]
