"""Repairs the holes that a full disk or a power cut leaves in Redis's append-only file (AOF).

With `appendfsync everysec`, Redis (7.0 to 8.8 at least) truncates a short write but keeps its file
offset. Its next write therefore follows a run of NUL bytes, and the file no longer loads.
"""

import logging
import os
import re
from pathlib import Path

from classpulse.schemas.atomic_files import replace_atomically

_ARRAY_HEADER = re.compile(rb"\*([1-9]\d*)\r\n")
_BULK_HEADER = re.compile(rb"\$(\d+)\r\n")
_HOLE_END = re.compile(rb"\x00(?=\*\d+\r\n\$\d+\r\n[A-Za-z]|\Z)")
_MULTI, _EXEC = b"*1\r\n$5\r\nmulti\r\n", b"*1\r\n$4\r\nexec\r\n"

logger = logging.getLogger(__name__)


def repair_aof_files(redis_directory: Path) -> None:
    """Remove the holes from each incremental file. No server may be using the directory."""
    for path in redis_directory.glob("appendonlydir/*.incr.aof"):
        data = path.read_bytes()
        repaired, incomplete_count = remove_holes(data)
        if len(repaired) == len(data):
            continue
        with replace_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            file.write(repaired)
            file.flush()
            os.fsync(file.fileno())
        logger.warning(
            "Repaired %s after a failed write: removed %d bytes and %d incomplete writes.",
            *(path, len(data) - len(repaired), incomplete_count),
        )


def remove_holes(data: bytes) -> tuple[bytes, int]:
    """Return `data` without its holes, and the number of writes that a hole had cut short.

    A write is a command or a transaction. Damage without a following hole is left for Redis, which
    truncates an incomplete last write and reports anything else.
    """
    segments, incomplete_count, start = [], 0, 0
    while (end := _skip_complete_writes(data, start)) < len(data):
        hole_end = _HOLE_END.search(data, end)
        if hole_end is None:
            break
        segments.append(data[start:end])
        start = hole_end.end()
        incomplete_count += bool(data[end:start].strip(b"\x00"))
    return b"".join([*segments, data[start:]]), incomplete_count


def _skip_complete_writes(data: bytes, offset: int) -> int:
    """Return the end of the last complete write in the run that begins at `offset`."""
    committed_offset, is_in_transaction = offset, False
    while (end := _find_command_end(data, offset)) is not None:
        if end - offset <= len(_MULTI) and (command := data[offset:end].lower()) in (_MULTI, _EXEC):
            is_in_transaction = command == _MULTI
        offset = end
        if not is_in_transaction:
            committed_offset = end
    return committed_offset


def _find_command_end(data: bytes, offset: int) -> int | None:
    """Return the end of the RESP array at `offset`, or None if it is malformed or incomplete."""
    if not (array_header := _ARRAY_HEADER.match(data, offset)):
        return None
    offset = array_header.end()
    for _ in range(int(array_header[1])):
        if not (bulk_header := _BULK_HEADER.match(data, offset)):
            return None
        offset = bulk_header.end() + int(bulk_header[1]) + 2
        if data[offset - 2 : offset] != b"\r\n":
            return None
    return offset
