"""The camera of `up --source`, which runs only while `up` is given that option."""

from itertools import chain, count

from classpulse.schemas.api.access import AuditEntry
from classpulse.schemas.api.cameras import CameraSpec, Source
from classpulse.store import Store
from classpulse.store.cameras import CameraRecord

_AUDIT_NAME = "up"
_MAX_ROOM_PREFIX_LENGTH = 85


def add_startup_camera(store: Store, spec: CameraSpec, source: Source) -> CameraSpec:
    """Store the camera. If its URL is unchanged, keep the stored camera's zones.

    A real camera also keeps its room. A file or a simulation never shares one with other data.
    """
    previous = store.cameras.get_camera(spec.id).spec if store.cameras.has_camera(spec.id) else None
    default_room = spec.room
    if previous and previous.url == spec.url:
        spec = previous.model_copy(update={"paused": False})
    if source.kind in ("file", "simulated"):
        spec = spec.model_copy(update={"room": _choose_replay_room(store, spec, default_room)})
    with store.audit.record_change(_AUDIT_NAME, "camera.add", spec.id, f"{spec.room}: {spec.url}"):
        if previous:
            store.cameras.remove_camera(spec.id)
        record = CameraRecord(spec=spec, sealed=store.cameras.encrypt_source(source))
        store.cameras.add_camera(record)
    return spec


def remove_startup_camera(store: Store, camera_id: str) -> None:
    """Remove the camera that an earlier `up` added. One that a user added with that ID is kept."""
    if not store.cameras.has_camera(camera_id):
        return
    additions = _list_additions(store, camera_id)
    is_replay = "://" not in store.cameras.get_camera(camera_id).spec.url
    # If its audit entry has expired, only a real camera is assumed to be the user's.
    if additions[0].by == _AUDIT_NAME if additions else is_replay:
        with store.audit.record_change(_AUDIT_NAME, "camera.remove", camera_id):
            store.cameras.remove_camera(camera_id)


def _choose_replay_room(store: Store, spec: CameraSpec, default_room: str) -> str:
    """Return the first candidate that is new, or that an earlier `up` used for the same source."""
    occupied_rooms = {
        record.spec.room for record in store.cameras.list_cameras() if record.spec.id != spec.id
    }
    details = {entry.detail for entry in _list_additions(store, spec.id) if entry.by == _AUDIT_NAME}
    if spec.url in details:  # Releases up to 0.2.0 always used `default_room`, and logged no room.
        details.add(f"{default_room}: {spec.url}")
    prefix = default_room[:_MAX_ROOM_PREFIX_LENGTH]
    return next(
        room
        for room in chain([default_room], (f"{prefix}-replay-{number}" for number in count(1)))
        if room not in occupied_rooms
        and (f"{room}: {spec.url}" in details or not store.history.has_room(room))
    )


def _list_additions(store: Store, camera_id: str) -> list[AuditEntry]:
    """Return the audit entries that added the camera, newest first."""
    entries = store.audit.iter_entries()
    return [entry for entry in entries if (entry.action, entry.target) == ("camera.add", camera_id)]
