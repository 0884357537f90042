"""The audit log: who changed what, and when."""

import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import batched
from typing import Any

from redis import Redis

from classpulse.schemas.api.access import AuditEntry
from classpulse.schemas.errors import ClasspulseError
from classpulse.store import keys
from classpulse.store.decisions import Decision, derive_decision

MAX_ENTRIES = 200_000
_PAGE_SIZE = 2000


def _encode_entry(entry: AuditEntry) -> str:
    """Members sort by ID, which starts with the timestamp, so restored entries sort by time."""
    return f"{entry.id} {entry.model_dump_json()}"


def _decode_entry(member: bytes) -> AuditEntry:
    return AuditEntry.model_validate_json(member.partition(b" ")[2])


def _format_timestamp(timestamp: float) -> str:
    """Zero-padded microseconds, whose lexicographic order is their numeric order."""
    return f"{round(max(timestamp, 0) * 1e6):017d}"


class Audit:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis

    @contextmanager
    def record_change(self, by: str, action: str, target: str, detail: str = "") -> Iterator[None]:
        """Write the entry before the block runs, so that no change lacks one.

        The entry is removed if the block rejects the change by raising `ClasspulseError`.
        """
        now = time.time()
        entry_id = _format_timestamp(now) + secrets.token_hex(3)
        entry = AuditEntry(id=entry_id, t=now, by=by, action=action, target=target, detail=detail)
        self.add_entries([entry])
        try:
            yield
        except ClasspulseError:
            self._redis.zrem(keys.AUDIT, _encode_entry(entry))
            raise

    def add_entries(self, entries: Iterable[AuditEntry]) -> int:
        """Return the number of entries that were not already stored."""
        pages = batched(map(_encode_entry, entries), _PAGE_SIZE, strict=False)
        return sum(self._redis.zadd(keys.AUDIT, dict.fromkeys(page, 0)) for page in pages)

    def read_entries(self, limit: int, before: str | None = None) -> list[AuditEntry]:
        """Return up to `limit` entries whose ID sorts below `before`, newest first."""
        upper_bound = f"({before}" if before else "+"
        members = self._redis.zrevrangebylex(keys.AUDIT, upper_bound, "-", 0, limit)
        return list(map(_decode_entry, members))

    def iter_entries(self) -> Iterator[AuditEntry]:
        """Yield all entries, newest first."""
        before = None
        while page := self.read_entries(_PAGE_SIZE, before):
            yield from page
            before = page[-1].id

    def list_archived_decisions(self) -> list[Decision]:
        """Return the decisions whose entries have expired."""
        return list(map(Decision.model_validate_json, self._redis.smembers(keys.DECISIONS)))

    def archive_decisions(self, decisions: Iterable[Decision]) -> None:
        """Keep `decisions` without expiry, because a backup can be older than the log."""
        if members := [item.model_dump_json() for item in decisions if item.kind != "marks"]:
            self._redis.sadd(keys.DECISIONS, *members)

    def delete_expired(self, cutoff: float) -> None:
        """Delete the entries older than `cutoff` (Unix time), and any beyond `MAX_ENTRIES`."""
        expired_count = max(
            self._redis.zlexcount(keys.AUDIT, "-", f"({_format_timestamp(cutoff)}"),
            self._redis.zcard(keys.AUDIT) - MAX_ENTRIES,
        )
        if expired_count:
            members = self._redis.zrange(keys.AUDIT, 0, expired_count - 1)
            self.archive_decisions(filter(None, map(derive_decision, map(_decode_entry, members))))
            self._redis.zrem(keys.AUDIT, *members)
