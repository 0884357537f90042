"""/v1/cameras. These routes only write to Redis; the reconciler starts and stops the cameras."""

from fastapi import APIRouter

from classpulse.schemas.api.cameras import (
    Camera,
    CameraChange,
    CameraList,
    CameraSpec,
    CameraTestResult,
    NewCamera,
)
from classpulse.schemas.settings import Settings
from classpulse.serve_app.adaptations import validate_adaptation
from classpulse.serve_app.auth import AdminAccess
from classpulse.serve_app.camera_probe import probe_camera
from classpulse.serve_app.changes import IfMatch, UndoIds, check_revision, describe_undo_header
from classpulse.serve_app.source_requests import MASK, build_source
from classpulse.serve_app.sources import get_public_fields, has_same_host, unwrap_secret
from classpulse.store import Store
from classpulse.store.cameras import CameraRecord
from classpulse.store.undo import CameraUndo, UndoLog, UndoRecord

_SOURCE_FIELDS = {"url", "username", "password"}


def create_camera_router(store: Store, settings: Settings) -> APIRouter:
    router = APIRouter(prefix="/v1/cameras")
    cameras, undo_log = store.cameras, UndoLog(store)

    def describe_camera(record: CameraRecord) -> Camera:
        return store.describe_cameras([record])[0]

    def apply_change(record: CameraRecord, change: CameraChange) -> CameraRecord:
        url = unwrap_secret(change.url)
        username, password = unwrap_secret(change.username), unwrap_secret(change.password)
        changed_fields = change.model_dump(exclude=_SOURCE_FIELDS, exclude_unset=True)
        fields = record.spec.model_dump() | changed_fields
        fields["room"] = store.resolve_room(change.room) if change.room else record.spec.room
        # A client that sends back the redacted URL does not change the stored one.
        if url == record.spec.url and MASK in record.spec.url:
            url = None
        if url is None and username is None and password is None:
            return CameraRecord(spec=CameraSpec(**fields), sealed=record.sealed)
        source = build_source(
            url, username, password, settings, lambda: cameras.decrypt_source(record)
        )
        spec = CameraSpec(**fields | get_public_fields(source))
        if "certificate_pin" not in changed_fields and not has_same_host(spec, record.spec):
            spec.certificate_pin = None
        return CameraRecord(spec=spec, sealed=cameras.encrypt_source(source))

    @router.post("", status_code=201)
    def add_camera(camera: NewCamera, access: AdminAccess) -> Camera:
        """409 if the id exists or `max_cameras` is reached."""
        validate_adaptation(camera.adaptation, settings)
        camera.id, camera.room = store.resolve_camera_id(camera.id), store.resolve_room(camera.room)
        username, password = unwrap_secret(camera.username), unwrap_secret(camera.password)
        source = build_source(camera.url.get_secret_value(), username, password, settings)
        spec = CameraSpec(**camera.model_dump(exclude=_SOURCE_FIELDS), **get_public_fields(source))
        record = CameraRecord(spec=spec, sealed=cameras.encrypt_source(source))
        detail = f"{spec.room}: {spec.url}"
        with store.audit.record_change(access.name, "camera.add", spec.id, detail):
            cameras.add_camera(record)
        return describe_camera(record)

    @router.get("")
    def list_cameras(_: AdminAccess) -> CameraList:
        return CameraList(items=store.describe_cameras(cameras.list_cameras()))

    @router.get("/{id:path}")
    def get_camera(id: str, _: AdminAccess) -> Camera:
        return describe_camera(cameras.get_camera(id))

    @router.patch("/{id:path}", responses=describe_undo_header())
    def change_camera(
        id: str,
        change: CameraChange,
        access: AdminAccess,
        undo_ids: UndoIds,
        if_match: IfMatch = None,
    ) -> Camera:
        """Change the given fields. `{"paused": true}` pauses, and `room` moves the camera."""
        validate_adaptation(change.adaptation, settings)
        attempts: list[CameraUndo] = []

        def edit_record(record: CameraRecord) -> CameraRecord:
            check_revision(if_match, record.revision, "camera")
            updated = apply_change(record, change)
            attempts.append(CameraUndo(previous=record, written=updated))
            return updated

        field_names = ", ".join(sorted(change.model_fields_set))
        with store.audit.record_change(access.name, "camera.change", id, field_names):
            updated = cameras.update_camera(id, edit_record)
        record = UndoRecord(
            action="camera.change", target=id, detail=field_names, undo=attempts[-1]
        )
        undo_log.save_record(undo_ids.issue_digest(), record)
        return describe_camera(updated)

    @router.delete("/{id:path}", status_code=204, responses=describe_undo_header(204))
    def remove_camera(
        id: str, access: AdminAccess, undo_ids: UndoIds, if_match: IfMatch = None
    ) -> None:
        """The room's history is kept."""
        with store.audit.record_change(access.name, "camera.remove", id):
            removed = cameras.remove_camera(
                id, lambda record: check_revision(if_match, record.revision, "camera")
            )
        undo = CameraUndo(previous=removed, written=None)
        record = UndoRecord(action="camera.remove", target=id, undo=undo)
        undo_log.save_record(undo_ids.issue_digest(), record)

    @router.post("/{id:path}/test")
    def test_camera(id: str, access: AdminAccess) -> CameraTestResult:
        """Connect now, even if paused, and read video for up to 15 s. None is analysed or kept."""
        with store.audit.record_change(access.name, "camera.test", id):
            return probe_camera(store, id)

    return router
