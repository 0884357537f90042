"""Lease ownership and fencing, against a real Redis."""

from classpulse.schemas.api.cameras import CameraStatus
from classpulse.store import keys
from tests.service.samples import add_leased_camera, count_queued_messages, make_window_message


def test_lease_has_one_owner_until_it_expires(store):
    epoch = add_leased_camera(store).epoch
    assert store.leases.claim_cameras("second", {"front": None}) == {}
    assert store.leases.claim_cameras("first", {"front": epoch}, seconds=0) == {"front": epoch}
    assert store.leases.claim_cameras("second", {"front": None})["front"] > epoch
    assert store.leases.claim_cameras("first", {"front": epoch}) == {}


def test_expired_lease_keeps_its_epoch_if_no_other_owner_claimed_it(store):
    epoch = add_leased_camera(store).epoch
    store.leases.claim_cameras("first", {"front": epoch}, seconds=0)
    assert store.leases.claim_cameras("first", {"front": epoch}) == {"front": epoch}


def test_stale_epoch_cannot_publish_windows_or_write_statuses(store):
    stale_origin = add_leased_camera(store)
    store.leases.claim_cameras("first", {"front": None})
    assert not store.streams.publish_window(make_window_message(stale_origin, 0))
    status = CameraStatus(state="streaming")
    store.cameras.write_statuses([("front", stale_origin.epoch, status, {"analysed": 5})])
    [camera] = store.describe_cameras(store.cameras.list_cameras())
    assert (camera.state, camera.frames.analysed) == ("connecting", 0)
    assert count_queued_messages(store) == (0, 0)


def test_removing_a_camera_fences_its_owner_and_deletes_its_keys(store):
    origin = add_leased_camera(store)
    store.cameras.write_statuses([("front", origin.epoch, CameraStatus(), {"analysed": 5})])
    store.cameras.remove_camera("front")
    assert store.leases.claim_cameras("first", {"front": origin.epoch}) == {}
    assert not store.streams.publish_window(make_window_message(origin, 0))
    assert store.redis.keys() == [keys.EPOCH.encode()]
    assert add_leased_camera(store).epoch > origin.epoch
