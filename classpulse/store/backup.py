"""The backup format: gzipped JSON Lines, each line `{"<kind>": <record>}`."""

import gzip
import json
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from classpulse.schemas.api.access import Access, AuditEntry
from classpulse.schemas.api.intervals import Interval
from classpulse.schemas.api.lessons import Lesson
from classpulse.schemas.api.rooms import RoomOptions
from classpulse.schemas.atomic_files import replace_atomically
from classpulse.schemas.errors import ClasspulseError
from classpulse.store import Store
from classpulse.store.cameras import CameraRecord
from classpulse.store.decisions import Decision

COMPRESSION_LEVEL = 3
MAX_HEADER_BYTES = 200


class _Header(BaseModel):
    format: Literal["classpulse backup"]
    version: Literal[1, 2]
    """Version 2 added revocations and decisions."""


class TokenRecord(BaseModel):
    digest: str
    access: Access


class RevocationRecord(BaseModel):
    digest: str


class RoomRecord(BaseModel):
    room: str
    options: RoomOptions


class _EndMarker(BaseModel):
    """The last record. A file without it is truncated."""


_MODEL_BY_KIND: dict[str, type[BaseModel]] = {
    "header": _Header,
    "rooms": RoomRecord,
    "lessons": Lesson,
    "intervals": Interval,
    "tokens": TokenRecord,
    "revocations": RevocationRecord,
    "audit": AuditEntry,
    "decisions": Decision,
    "cameras": CameraRecord,
    "end": _EndMarker,
}
_KIND_BY_MODEL = {model: kind for kind, model in _MODEL_BY_KIND.items()}


def write_backup(store: Store, path: Path) -> Counter[str]:
    """Return the record count by kind. Camera logins stay encrypted; the key is not written."""
    counts: Counter[str] = Counter()
    with replace_atomically(path) as temporary_path:
        temporary_path.touch(0o600)
        with gzip.open(temporary_path, "wt", COMPRESSION_LEVEL, "utf-8") as file:
            for record in _export_records(store):
                kind = _KIND_BY_MODEL[type(record)]
                counts[kind] += 1
                file.write(f'{{"{kind}":{record.model_dump_json()}}}\n')
    return counts - Counter(("header", "end"))


def _export_records(store: Store) -> Iterator[BaseModel]:
    """The log is read first, so that no record is older than the decisions that date it."""
    yield _Header(format="classpulse backup", version=2)
    yield from store.audit.iter_entries()
    yield from store.audit.list_archived_decisions()
    for room, options in store.rooms.get_options(store.rooms.list_configured_rooms()).items():
        yield RoomRecord(room=room, options=options)
    for digest, access in store.tokens.get_access_by_digest().items():
        yield TokenRecord(digest=digest, access=access)
    yield from (RevocationRecord(digest=digest) for digest in store.tokens.list_revoked_digests())
    yield from store.cameras.list_cameras()
    for room in sorted(store.history.list_rooms()):
        yield from store.lessons.list_overlapping(room)
        yield from store.history.scan_intervals(room)
    yield _EndMarker()


def read_records(path: Path) -> Iterator[BaseModel]:
    """Yield the records. Raise `ClasspulseError` if one is invalid or the file is truncated."""
    record = None
    try:
        with gzip.open(path, "rb") as file:
            _Header.model_validate(json.loads(file.readline(MAX_HEADER_BYTES))["header"])
            for line in file:
                kind, _, payload = line[2:].partition(b'":')
                record = _MODEL_BY_KIND[kind.decode()].model_validate_json(payload.rstrip()[:-1])
                yield record
    except OSError, EOFError, ValueError, LookupError, TypeError, zlib.error:
        record = None
    if not isinstance(record, _EndMarker):
        raise ClasspulseError(f"{path} is not a complete backup that this release can read.")
