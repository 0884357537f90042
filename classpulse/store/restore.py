"""Merges a backup into the store. For each setting, the side with the later decision wins."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import batched, groupby
from pathlib import Path
from typing import Any

from classpulse.schemas.api.access import AuditEntry
from classpulse.schemas.api.intervals import Interval
from classpulse.schemas.api.lessons import Lesson
from classpulse.schemas.api.rooms import RoomChoices, RoomOptions
from classpulse.schemas.errors import ClasspulseError, ConflictError
from classpulse.store import Store, keys
from classpulse.store.backup import RevocationRecord, RoomRecord, TokenRecord, read_records
from classpulse.store.cameras import CameraRecord, Cameras
from classpulse.store.decisions import Decision, DecisionIndex, Kind

INTERVALS_PER_WRITE = 2000
_CHOICE_FIELDS = set(RoomChoices.model_fields)
_TIMETABLE_FIELDS = RoomOptions.model_fields.keys() - _CHOICE_FIELDS
_MARK_DELAY_SECONDS = 1
"""A stop's audit entry is written within this time of the lesson's end."""


def restore_backup(store: Store, path: Path, source_cameras: Cameras) -> Counter[str]:
    """Validate the whole file, then merge it. An interrupted restore can be repeated.

    `source_cameras` has the key that the backup's logins were encrypted with. Returns the count
    of added or updated records by kind, under `deleted` that of the records which the backup shows
    were deleted, under `overlapping` that of the lessons which overlap stored ones, and under
    `locked` that of the logins which it could not decrypt.
    """
    records: dict[type, list[Any]] = defaultdict(list)
    for record in read_records(path):
        if not isinstance(record, Interval):
            records[type(record)].append(record)
    merger = _Merger(store, DecisionIndex(records[AuditEntry], records[Decision]))
    merger.merge_tokens(records[TokenRecord], records[RevocationRecord])
    merger.merge_room_options(records[RoomRecord])
    merger.merge_lessons(records[Lesson])
    merger.merge_cameras(records[CameraRecord], source_cameras)
    merger.merge_intervals(item for item in read_records(path) if isinstance(item, Interval))
    # Written last: until then, a repeated restore still finds the backup's decisions to be later.
    merger.counts["audit"] += store.audit.add_entries(records[AuditEntry])
    store.audit.archive_decisions(records[Decision])
    store.redis.delete(keys.SWEPT)  # The backup can hold data older than `retention_days`.
    return +merger.counts


def _is_deleted(start: float, end: float, deletions: Iterable[Decision]) -> bool:
    """Whether one of `deletions` has a range that contains `start` and reaches `end`."""
    ranges = filter(None, (decision.deleted_range for decision in deletions))
    return any(low <= start < high and end <= high for low, high in ranges)


def _is_lesson_obsolete(lesson: Lesson, holder: DecisionIndex, other: DecisionIndex) -> bool:
    """Whether `other`, the side without `lesson`, removed it by a decision that `holder` lacks."""
    room = lesson.room
    deletions = holder.list_unseen_deletions(room, other)
    return (
        other.get_time("lesson", lesson.id) > holder.get_time("lesson", lesson.id)
        or _is_deleted(lesson.start, lesson.end, deletions)
        or any(
            item.kind == "room" and item.t > min(lesson.start, holder.last_time)
            for item in deletions
        )
        # A timetable replaces only the lessons that have not begun.
        or (
            lesson.from_timetable
            and other.get_time("timetable", room, before=lesson.start)
            > holder.get_time("timetable", room, before=lesson.start)
        )
    )


class _Merger:
    def __init__(self, store: Store, backup_decisions: DecisionIndex) -> None:
        self.counts: Counter[str] = Counter()
        self._store = store
        self._backup = backup_decisions
        self._stored = DecisionIndex(
            store.audit.iter_entries(), store.audit.list_archived_decisions()
        )

    def merge_tokens(self, records: list[TokenRecord], revocations: list[RevocationRecord]) -> None:
        tokens = self._store.tokens
        revoked_digests = {record.digest for record in revocations}
        backup_digests = {record.digest for record in records}
        for digest, access in tokens.get_access_by_digest().items():
            lead = self._compute_backup_lead(access.name, "token")
            if (lead > 0 and digest not in backup_digests) or (
                lead == 0 and digest in revoked_digests
            ):
                tokens.set_revoked(digest, True)
                self.counts["deleted"] += 1
        for digest in revoked_digests - tokens.get_access_by_digest().keys():
            tokens.set_revoked(digest, True)
        for record in records:
            lead = self._compute_backup_lead(record.access.name, "token")
            if lead > 0 and self._stored.get_time("token", record.access.name):
                tokens.set_revoked(record.digest, False)  # A revocation was undone later.
            if lead >= 0:
                with suppress(ConflictError):
                    tokens.add_token(record.digest, record.access)
                    self.counts["tokens"] += 1

    def merge_room_options(self, records: list[RoomRecord]) -> None:
        rooms, defaults = self._store.rooms, RoomOptions()
        backup_options = {record.room: record.options for record in records}
        names = sorted({*backup_options, *rooms.list_configured_rooms()})
        groups: dict[Kind, set[str]] = {"choices": _CHOICE_FIELDS, "timetable": _TIMETABLE_FIELDS}
        for room, stored in rooms.get_options(names).items():
            changes: dict[str, Any] = {}
            for kind, fields in groups.items():
                lead = self._compute_backup_lead(room, kind, "room")
                is_unset = stored.model_dump(include=fields) == defaults.model_dump(include=fields)
                if lead > 0 or (lead == 0 and is_unset):
                    changes |= backup_options.get(room, defaults).model_dump(include=fields)
            if stored.model_copy(update=changes) != stored:
                rooms.update_options(room, **changes)
                self.counts["rooms"] += 1

    def merge_lessons(self, backup_lessons: list[Lesson]) -> None:
        lessons, backup_ids = self._store.lessons, {lesson.id for lesson in backup_lessons}
        stored_by_id: dict[str, Lesson] = {}
        for room in self._store.history.list_rooms():
            room_lessons = {lesson.id: lesson for lesson in lessons.list_overlapping(room)}
            obsolete_ids = {
                lesson_id
                for lesson_id in room_lessons.keys() - backup_ids
                if _is_lesson_obsolete(room_lessons[lesson_id], self._stored, self._backup)
            }
            lessons.remove_lessons(room, obsolete_ids)
            self.counts["deleted"] += len(obsolete_ids)
            stored_by_id |= room_lessons
        pending = [
            lesson
            for lesson in backup_lessons
            if self._should_write_lesson(lesson, stored_by_id.get(lesson.id))
        ]
        # A lesson can overlap the outdated version of another until that one is updated.
        while len(rejected := [item for item in pending if not self._put_lesson(item)]) < len(
            pending
        ):
            pending = rejected
        self.counts["overlapping"] += len(pending)

    def merge_cameras(self, records: list[CameraRecord], source_cameras: Cameras) -> None:
        cameras = self._store.cameras
        stored_by_id = {record.spec.id: record for record in cameras.list_cameras()}
        for camera_id in stored_by_id.keys() - {record.spec.id for record in records}:
            if self._compute_backup_lead(camera_id, "camera") > 0:
                cameras.remove_camera(camera_id)
                self.counts["deleted"] += 1
        for record in records:
            stored = stored_by_id.get(record.spec.id)
            lead = self._compute_backup_lead(record.spec.id, "camera")
            if lead > 0 or (lead == 0 and stored is None):
                self._put_camera(record, source_cameras)
                self.counts["cameras"] += 1
            elif stored and stored.sealed == record.sealed:
                # Re-encrypt a login that an earlier restore could not decrypt.
                self._put_camera(stored, source_cameras)

    def merge_intervals(self, intervals: Iterable[Interval]) -> None:
        history = self._store.history
        for room in history.list_rooms():
            for decision in self._stored.list_unseen_deletions(room, self._backup):
                assert decision.deleted_range is not None
                self.counts["deleted"] += history.delete_intervals(room, *decision.deleted_range)
            history.delete_intervals(room, 0, 0)  # Unlists a room whose last lesson was removed.
        for room, room_intervals in groupby(intervals, lambda interval: interval.room):
            deletions = self._backup.list_unseen_deletions(room, self._stored)
            kept = (item for item in room_intervals if not _is_deleted(item.start, 0, deletions))
            for batch in batched(kept, INTERVALS_PER_WRITE, strict=False):
                self.counts["intervals"] += history.insert_missing(batch)

    def _compute_backup_lead(self, name: str, *kinds: Kind) -> float:
        """Return the seconds by which the backup's last decision on `name` follows the store's."""
        backup_time, stored_time = (
            max(side.get_time(kind, name) for kind in kinds)
            for side in (self._backup, self._stored)
        )
        return backup_time - stored_time

    def _should_write_lesson(self, lesson: Lesson, stored: Lesson | None) -> bool:
        if stored is None:
            return not _is_lesson_obsolete(lesson, self._backup, self._stored)
        # The audit entries of stage marks name the room, not the lesson.
        end = max(lesson.end, stored.end) + _MARK_DELAY_SECONDS
        backup_time, stored_time = (
            max(side.get_time("lesson", lesson.id), side.get_time("marks", lesson.room, before=end))
            for side in (self._backup, self._stored)
        )
        return lesson != stored and backup_time > stored_time

    def _put_lesson(self, lesson: Lesson) -> bool:
        """Return False if `lesson` overlaps a stored one."""
        try:
            self._store.lessons.put_lesson(lesson.room, partial(Lesson.model_copy, lesson))
        except ConflictError:
            return False
        self.counts["lessons"] += 1
        return True

    def _put_camera(self, record: CameraRecord, source_cameras: Cameras) -> None:
        cameras = self._store.cameras
        try:
            source = source_cameras.decrypt_source(record)
            if source_cameras is not cameras:
                record.sealed = cameras.encrypt_source(source)
        except ClasspulseError:
            self.counts["locked"] += 1
        if cameras.has_camera(record.spec.id):
            cameras.update_camera(record.spec.id, lambda _: record)
        else:
            cameras.add_camera(record, enforce_limit=False)
