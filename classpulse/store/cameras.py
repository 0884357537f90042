"""Camera records, and the statuses and frame counts that their lease owners report."""

import base64
import hashlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from pydantic import BaseModel, SecretStr
from redis import Redis

from classpulse.schemas.api.cameras import Camera, CameraSpec, CameraStatus, FrameCounts, Source
from classpulse.schemas.api.certificates import FirstPin
from classpulse.schemas.api.revisions import compute_revision
from classpulse.schemas.errors import ClasspulseError, ConflictError, NotFoundError
from classpulse.store import keys
from classpulse.store.leases import LUA_PRELUDE
from classpulse.store.rooms import RoomSchedule

STATUS_TTL_SECONDS = 10
"""A status expires unless it is renewed, so a crashed owner's camera is not `streaming`."""

_NO_LIMIT = 2**31
_NOT_FOUND_MESSAGE = "There is no camera with this id."
_IDLE_STATUS = CameraStatus(state="paused", reason="the timetable has no lesson on")
_EXPIRED_STATUS = CameraStatus(
    state="timetable_expired", reason="the timetable has ended: import a new one, or remove it"
)

_ADD_CAMERA = """
local cameras, camera_id, record, limit = KEYS[1], unpack(ARGV)
if redis.call('HEXISTS', cameras, camera_id) == 1 then return 'duplicate' end
if redis.call('HLEN', cameras) >= tonumber(limit) then return 'full' end
redis.call('HSET', cameras, camera_id, record)
"""
# ARGV: epoch, status, TTL, then pairs of a `FrameCounts` field and its increment.
_WRITE_STATUS = """
local lease, status, frame_counts = unpack(KEYS)
if not has_epoch(lease, ARGV[1]) then return end
redis.call('SET', status, ARGV[2], 'EX', ARGV[3])
for i = 4, #ARGV, 2 do redis.call('HINCRBY', frame_counts, ARGV[i], ARGV[i + 1]) end
"""

type StatusUpdate = tuple[str, int, CameraStatus, Mapping[str, int]]
"""Camera ID, lease epoch, status, and the increment of each `FrameCounts` field."""


class CameraRecord(BaseModel):
    spec: CameraSpec
    sealed: str
    """The `Source` as a Fernet token."""

    @property
    def revision(self) -> str:
        return compute_revision(self.model_dump_json())


class Cameras:
    def __init__(self, redis: Redis, secret_key: SecretStr, max_cameras: int) -> None:
        self._redis: Any = redis
        self._max_cameras = max_cameras
        digest = hashlib.sha256(secret_key.get_secret_value().encode()).digest()
        self._cipher = Fernet(base64.urlsafe_b64encode(digest))
        self._add_script = redis.register_script(_ADD_CAMERA)
        self._status_script = redis.register_script(LUA_PRELUDE + _WRITE_STATUS)

    def encrypt_source(self, source: Source) -> str:
        return self._cipher.encrypt(source.model_dump_json().encode()).decode()

    def decrypt_source(self, record: CameraRecord) -> Source:
        try:
            source = Source.model_validate_json(self._cipher.decrypt(record.sealed))
        except InvalidToken:
            raise ClasspulseError(
                "The camera was stored under another secret_key: give its url again."
            ) from None
        source.video_options = record.spec.video_options
        source.certificate_pin = record.spec.certificate_pin
        return source

    def add_camera(self, record: CameraRecord, *, enforce_limit: bool = True) -> None:
        limit = self._max_cameras if enforce_limit else _NO_LIMIT
        error = self._add_script([keys.CAMERAS], [record.spec.id, record.model_dump_json(), limit])
        if error == b"duplicate":
            raise ConflictError("There is already a camera with this id.", field="id")
        if error:
            raise ConflictError(f"The limit of {limit} cameras (max_cameras) is reached.")

    def has_camera(self, camera_id: str) -> bool:
        return bool(self._redis.hexists(keys.CAMERAS, camera_id))

    def has_camera_in(self, room: str) -> bool:
        return any(record.spec.room == room for record in self._read_records())

    def get_camera(self, camera_id: str) -> CameraRecord:
        stored = self._redis.hget(keys.CAMERAS, camera_id)
        if stored is None:
            raise NotFoundError(_NOT_FOUND_MESSAGE)
        return CameraRecord.model_validate_json(stored)

    def list_cameras(self) -> list[CameraRecord]:
        """Return all records, sorted by ID."""
        return sorted(self._read_records(), key=lambda record: record.spec.id)

    def update_camera(
        self, camera_id: str, edit_record: Callable[[CameraRecord], CameraRecord]
    ) -> CameraRecord:
        """Store the result of `edit_record`, which is called again after a concurrent write."""

        def run_transaction(pipeline: Any) -> CameraRecord:
            previous = self.get_camera(camera_id)
            updated = edit_record(previous)
            pipeline.multi()
            pipeline.hset(keys.CAMERAS, camera_id, updated.model_dump_json())
            if (previous.sealed, previous.spec.paused) != (updated.sealed, updated.spec.paused):
                pipeline.delete(keys.get_status_key(camera_id))
            return updated

        return self._redis.transaction(run_transaction, keys.CAMERAS, value_from_callable=True)

    def remove_camera(
        self, camera_id: str, check_record: Callable[[CameraRecord], None] | None = None
    ) -> CameraRecord:
        """Delete and return the record, unless `check_record` raises for it.

        Deleting the lease fences the camera's owner immediately. The room's history is kept.
        """

        def run_transaction(pipeline: Any) -> CameraRecord:
            record = self.get_camera(camera_id)
            if check_record:
                check_record(record)
            pipeline.multi()
            pipeline.hdel(keys.CAMERAS, camera_id).delete(*_get_runtime_keys(camera_id))
            return record

        return self._redis.transaction(run_transaction, keys.CAMERAS, value_from_callable=True)

    def write_statuses(self, updates: Iterable[StatusUpdate]) -> None:
        """Set each camera's status and add to its frame counts, unless the epoch is stale."""
        with self._redis.pipeline(transaction=False) as pipeline:
            for camera_id, epoch, status, frame_counts in updates:
                if status.first_pin:
                    self._store_first_pin(camera_id, status.first_pin)
                arguments: list[Any] = [epoch, status.model_dump_json(), STATUS_TTL_SECONDS]
                arguments += chain.from_iterable(frame_counts.items())
                self._status_script(_get_runtime_keys(camera_id), arguments, pipeline)
            pipeline.execute()

    def join_statuses(
        self, records: list[CameraRecord], schedules: Mapping[str, RoomSchedule]
    ) -> list[Camera]:
        """Add the status and frame counts to each record. `schedules` must cover their rooms."""
        with self._redis.pipeline(transaction=False) as pipeline:
            for record in records:
                pipeline.get(keys.get_status_key(record.spec.id))
                pipeline.hgetall(keys.get_frame_counts_key(record.spec.id))
            replies = pipeline.execute()
        cameras = []
        for record, stored_status, counts in zip(records, replies[::2], replies[1::2], strict=True):
            if record.spec.paused:
                status = CameraStatus(state="paused")
            elif schedules[record.spec.room].is_expired:
                status = _EXPIRED_STATUS
            elif schedules[record.spec.room].is_idle:
                status = _IDLE_STATUS
            else:
                status = CameraStatus.model_validate_json(stored_status or "{}")
            frames = FrameCounts(**{field.decode(): count for field, count in counts.items()})
            fields = record.spec.model_dump() | status.model_dump()
            cameras.append(Camera(**fields, frames=frames, revision=record.revision))
        return cameras

    def _store_first_pin(self, camera_id: str, first_pin: FirstPin) -> None:
        """Has no effect if the camera has been pinned, moved or removed since it connected."""

        def set_pin(record: CameraRecord) -> CameraRecord:
            if self.decrypt_source(record).address == first_pin.address:
                record.spec.certificate_pin = record.spec.certificate_pin or first_pin.pin
            return record

        with suppress(ClasspulseError):
            self.update_camera(camera_id, set_pin)

    def _read_records(self) -> Iterable[CameraRecord]:
        return map(CameraRecord.model_validate_json, self._redis.hvals(keys.CAMERAS))


def _get_runtime_keys(camera_id: str) -> list[str]:
    """Return the keys of the camera's lease, status and frame counts."""
    return [
        keys.get_camera_lease_key(camera_id),
        keys.get_status_key(camera_id),
        keys.get_frame_counts_key(camera_id),
    ]
