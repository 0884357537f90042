"""API tokens issued by admins. Only their SHA-256 digests are stored."""

import hashlib
import secrets
from typing import Any

from redis import Redis

from classpulse.schemas.api.access import Access, IssuedToken
from classpulse.schemas.errors import ConflictError, NotFoundError
from classpulse.store import keys

MAX_TOKENS = 2000


def _hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class Tokens:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis

    def issue_token(self, access: Access) -> IssuedToken:
        token = secrets.token_urlsafe(32)
        self.add_token(_hash_token(token), access)
        return IssuedToken(token=token, **dict(access))

    def add_token(self, digest: str, access: Access, *, allow_revoked: bool = False) -> None:
        """A revoked `digest` is rejected by default, so that a backup cannot reactivate it."""

        def run_transaction(pipeline: Any) -> None:
            existing = self.get_access_by_digest()
            if digest in existing or any(other.name == access.name for other in existing.values()):
                raise ConflictError("There is already a token with this name.", field="name")
            if not allow_revoked and self._redis.sismember(keys.REVOKED, digest):
                raise ConflictError("This token has been revoked.")
            if len(existing) >= MAX_TOKENS:
                raise ConflictError(f"The limit of {MAX_TOKENS} tokens is reached.")
            pipeline.multi()
            pipeline.hset(keys.TOKENS, digest, access.model_dump_json()).srem(keys.REVOKED, digest)

        self._redis.transaction(run_transaction, keys.TOKENS)

    def find_access(self, token: str) -> Access | None:
        stored = self._redis.hget(keys.TOKENS, _hash_token(token))
        return stored and Access.model_validate_json(stored)

    def get_access_by_digest(self) -> dict[str, Access]:
        return {
            digest.decode(): Access.model_validate_json(access)
            for digest, access in self._redis.hgetall(keys.TOKENS).items()
        }

    def list_revoked_digests(self) -> list[str]:
        return sorted(digest.decode() for digest in self._redis.smembers(keys.REVOKED))

    def set_revoked(self, digest: str, is_revoked: bool) -> None:
        """Revoke `digest`, or allow `add_token` to add it again."""
        if is_revoked:
            self._redis.pipeline().hdel(keys.TOKENS, digest).sadd(keys.REVOKED, digest).execute()
        else:
            self._redis.srem(keys.REVOKED, digest)

    def revoke_token(self, name: str) -> tuple[str, Access]:
        """Return the revoked token's digest and access."""
        for digest, access in self.get_access_by_digest().items():
            if access.name == name:
                self.set_revoked(digest, True)
                return digest, access
        raise NotFoundError("There is no token with this name.")
