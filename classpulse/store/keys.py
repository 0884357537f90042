"""Redis key names. User input is only ever a key's suffix, and keys are never matched by glob."""

import zlib

SHARD_COUNT = 8
"""Part of the stored format: changing it would orphan the messages that are queued."""

# Stream names, which are also label values of the metrics.
WINDOWS = "windows"
PREDICTIONS = "verdicts"

FORMAT = "classpulse:format"
READY = "classpulse:ready"
REWRITTEN = "classpulse:rewritten"  # expires when the next AOF rewrite is due
REWRITE_REFUSED = "classpulse:rewrite-refused"  # exists if the last BGREWRITEAOF was refused
SWEPT = "classpulse:swept"  # expires when the next retention sweep is due
CAMERAS = "classpulse:cameras"  # hash: ID -> record
ROOMS = "classpulse:rooms"  # set of the rooms that have history or lessons
EPOCH = "classpulse:epoch"  # the last lease epoch granted
LOSSES = "classpulse:losses"  # hash: stream:cause -> count
TIMINGS = "classpulse:timings"  # hash: histogram:stage:bucket -> count
TOKENS = "classpulse:tokens"  # hash: SHA-256 -> access
REVOKED = "classpulse:revoked"  # set of SHA-256
AUDIT = "classpulse:audit"  # sorted set of entries
DECISIONS = "classpulse:decisions"  # set of the decisions whose audit entries have expired
LESSONS = "classpulse:lessons"  # hash: ID -> lesson
ROOM_OPTIONS = "classpulse:room-options"  # hash: room -> options
DEAD_LETTER_PREFIX = "classpulse:aside:"  # followed by stream:slot


def get_shard_index(room: str) -> int:
    return zlib.crc32(room.encode()) % SHARD_COUNT


def get_stream_key(stream: str, shard_index: int) -> str:
    return f"classpulse:stream:{stream}:{shard_index}"


def get_shard_lease_key(stream: str, shard_index: int) -> str:
    return f"classpulse:lease:{stream}:{shard_index}"


def get_camera_lease_key(camera_id: str) -> str:
    return f"classpulse:lease:camera:{camera_id}"


def get_status_key(camera_id: str) -> str:
    return f"classpulse:status:{camera_id}"


def get_frame_counts_key(camera_id: str) -> str:
    return f"classpulse:frames:{camera_id}"


def get_room_states_key(shard_index: int) -> str:
    """Hash: room -> serialized aggregator state."""
    return f"classpulse:states:{shard_index}"


def get_history_key(room: str) -> str:
    """Sorted set of intervals, scored by start time."""
    return f"classpulse:history:{room}"


def get_lessons_key(room: str) -> str:
    """Sorted set of lesson IDs, scored by start time."""
    return f"classpulse:lessons-of:{room}"


def get_snapshot_key(room: str) -> str:
    return f"classpulse:now:{room}"


def get_skeleton_channel(camera_id: str) -> str:
    """A pub/sub channel: messages reach current subscribers and are not stored."""
    return f"classpulse:skeletons:{camera_id}"


def get_undo_key(digest: str) -> str:
    return f"classpulse:undo:{digest}"


def get_idempotency_key(digest: str) -> str:
    return f"classpulse:request:{digest}"


def get_removal_key(room: str) -> str:
    """The Unix time of the room's removal. It expires."""
    return f"classpulse:removed:{room}"


def get_removed_history_key(suffix: str) -> str:
    """The intervals of a removed room, until the removal can no longer be undone."""
    return f"classpulse:removed-history:{suffix}"


def get_probe_key(camera_id: str) -> str:
    """Exists while the camera is being tested."""
    return f"classpulse:probe:{camera_id}"


def get_login_failures_key(digest: str) -> str:
    return f"classpulse:login-failures:{digest}"
