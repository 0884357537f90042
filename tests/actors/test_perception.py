"""The perception actor's queueing and statuses, without Ray."""

from dataclasses import replace

from classpulse.actors.base import CameraLease
from classpulse.actors.perception import MAX_QUEUED_FRAMES, PerceptionActor
from classpulse.video.files import VideoFile
from tests.media import read_frame_number, write_numbered_clip

LEASE = CameraLease("a", 1)


def create_packets(directory, seconds):
    return list(VideoFile(write_numbered_clip(directory / "clip.mp4", seconds)).read_packets())


def test_overload_drops_the_oldest_frames_and_serves_cameras_round_robin(settings, tmp_path):
    packets = create_packets(tmp_path, seconds=4)
    leases, stale_lease = [LEASE, CameraLease("b", 1)], CameraLease("a", 0)
    actor = PerceptionActor(settings)
    actor.assign_work(leases, None)
    actor.decode_packets(dict.fromkeys([*leases, stale_lease], packets))
    frame_counts = actor.assign_work(leases, None).frame_counts
    assert frame_counts == {(camera_id, "dropped"): 20 - MAX_QUEUED_FRAMES for camera_id in "ab"}
    dequeued = [queued for max_count in (1, 1, 9) for queued in actor.dequeue_frames(max_count)]
    frame_numbers = [read_frame_number(queued.frame.image) for queued in dequeued]
    assert frame_numbers == [85, 85, 90, 90, 95, 95]


def test_missing_weights_are_reported_in_the_camera_status(settings):
    settings.detector = "absent.pt"
    actor = PerceptionActor(settings)
    actor.assign_work([LEASE], None)
    actor.run_step()
    status = actor.assign_work([LEASE], None).statuses[LEASE]
    assert status.state == "retrying"
    assert "absent.pt" in status.reason


def test_decode_failure_is_reported_until_a_frame_decodes(settings, tmp_path):
    packets = create_packets(tmp_path, seconds=1)
    actor = PerceptionActor(settings)
    actor.assign_work([LEASE], None)
    actor.decode_packets({LEASE: [replace(packets[0], data=b"\0\0\0\2xx")] * 60})
    assert "8K" in actor.assign_work([LEASE], None).statuses[LEASE].reason
    actor.decode_packets({LEASE: packets})
    assert "8K" not in actor.assign_work([LEASE], None).statuses[LEASE].reason
