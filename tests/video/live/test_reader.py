import socket
import threading
import time
import traceback
from dataclasses import replace
from urllib.parse import quote

import numpy as np
import psutil
import pytest

from classpulse.cluster.local.ports import find_free_port
from classpulse.schemas.errors import ClasspulseError
from classpulse.video.live.connections import read_camera_packets
from classpulse.video.live.retries import ConnectionPolicy
from classpulse.video.live.urls import parse_camera_url
from tests.media import read_frame_number, write_numbered_clip
from tests.rtsp import RtspServer, wait_until
from tests.video.live.consumer import FAST_RETRIES, PASSWORD, SHORT_TIMEOUTS


@pytest.fixture
def server(tmp_path):
    with RtspServer(tmp_path) as server:
        yield server


@pytest.fixture
def authenticated_server(tmp_path, clip):
    with (
        RtspServer(tmp_path, login=("admin", PASSWORD)) as server,
        server.publish_clip(clip, "room"),
    ):
        yield server


def assert_times_match_frame_numbers(frames):
    """Assert that event time and frame numbers advance together, at the analysis rate."""
    steps = np.diff([read_frame_number(frame.image) for frame in frames]) % 100
    assert steps / 25 == pytest.approx(np.diff([frame.t for frame in frames]), abs=0.02)
    assert np.median(steps) == 5


@pytest.mark.parametrize(
    "options",
    [{}, {"b_frames": 2}, {"codec": "libx265"}, {"codec": "mjpeg"}, {"audio": True}],
    ids=str,
)
def test_each_codec_streams_with_or_without_audio(tmp_path, server, start_consumer, options):
    clip = write_numbered_clip(tmp_path / "a.mp4", keyframe_interval=5, **options)
    with server.publish_clip(clip, "room"):
        consumer = start_consumer(server.get_url("room"), clock=lambda: time.time() + 1e6)
        frames = consumer.wait_for_frames(6)
        assert (consumer.source.state, consumer.source.reason) == ("streaming", None)
    assert_times_match_frame_numbers(frames[1:])
    assert frames[-1].t == pytest.approx(time.time() + 1e6, abs=60)


def test_udp_only_camera_streams(tmp_path, clip, start_consumer):
    with RtspServer(tmp_path, transport="udp") as server, server.publish_clip(clip, "room"):
        consumer = start_consumer(server.get_url("room"))
        assert_times_match_frame_numbers(consumer.wait_for_frames(6)[1:])
    assert "with UDP" in server.log_path.read_text()


def test_resolution_change_needs_no_reconnection(tmp_path, server, start_consumer):
    clips = [
        write_numbered_clip(tmp_path / f"{width}.ts", 1, size=(width, 96)) for width in (160, 320)
    ]
    with server.publish_clip(clips, "room"):
        consumer = start_consumer(server.get_url("room"))
        wait_until(lambda: {frame.image.shape[1] for frame in consumer.poll_frames()} == {160, 320})
        assert consumer.source.failure_count == 0


def test_state_is_streaming_before_the_first_keyframe(tmp_path, server, start_consumer):
    clip = write_numbered_clip(tmp_path / "a.mp4", 90, 1, keyframe_interval=90)
    with server.publish_clip(clip, "room"):
        first_consumer = start_consumer(server.get_url("room"))
        wait_until(lambda: first_consumer.source.received_count)
        consumer = start_consumer(server.get_url("room"))
        wait_until(lambda: consumer.source.received_count >= 3)
        assert (consumer.source.state, consumer.source.failure_count) == ("streaming", 0)
        assert consumer.poll_frames() == []


def test_password_is_accepted_raw_encoded_or_as_a_field(authenticated_server, start_consumer):
    consumers = [
        start_consumer(authenticated_server.get_url("room", f"admin:{PASSWORD}")),
        start_consumer(authenticated_server.get_url("room", f"admin:{quote(PASSWORD, safe='')}")),
        start_consumer(parse_camera_url(authenticated_server.get_url("room"), "admin", PASSWORD)),
    ]
    for consumer in consumers:
        assert consumer.wait_for_frames(1)


def test_two_refused_logins_start_a_lockout(authenticated_server, start_consumer, capfd):
    url = authenticated_server.get_url("room", "admin:SECRET-wrong")
    consumer = start_consumer(url, replace(FAST_RETRIES, open_timeout=30))
    consumer.wait_for_failure("no new try for 30 minutes")
    successor = start_consumer(url, locked_until=consumer.source.locked_until)
    successor.wait_for_failure("no new try for 30 minutes")
    connection_count = authenticated_server.log_path.read_text().count("opened")
    time.sleep(5 * FAST_RETRIES.max_delay)
    assert authenticated_server.log_path.read_text().count("opened") == connection_count
    assert (consumer.source.failure_count, successor.source.failure_count) == (2, 0)
    assert consumer.source.locked_until == pytest.approx(time.time() + 1800, abs=60)
    assert "SECRET" not in consumer.source.reason + "".join(capfd.readouterr())


@pytest.mark.parametrize("scheme", ["rtsp", "rtsps", "http", "https"])
def test_connection_error_does_not_contain_the_password(scheme):
    url = parse_camera_url(f"{scheme}://admin:{PASSWORD}@127.0.0.1:{find_free_port()}/room")
    with pytest.raises(ClasspulseError, match="connection refused") as error_info:
        next(read_camera_packets(url, 0, time.time, FAST_RETRIES))
    assert error_info.value.__context__ is None
    assert "SECRET" not in "".join(traceback.format_exception(error_info.value))


def test_wrong_path_is_reported_and_an_ended_stream_reconnects(server, clip, start_consumer):
    consumer = start_consumer(server.get_url("room"))
    consumer.wait_for_failure("no stream at this path")
    with server.publish_clip(clip, "room"):
        consumer.wait_for_frames(2)
    wait_until(lambda: consumer.source.state == "retrying")
    with server.publish_clip(clip, "room"):
        consumer.wait_for_frames(3)
    assert (np.diff([frame.t for frame in consumer.frames]) > 0).all()


@pytest.mark.parametrize("component", ["server", "publisher"])
def test_stalled_stream_is_detected_and_leaves_a_gap(server, clip, start_consumer, component):
    with server.publish_clip(clip, "room") as publisher:
        consumer = start_consumer(server.get_url("room"), SHORT_TIMEOUTS)
        consumer.wait_for_frames(2)
        with (server if component == "server" else publisher).suspend():
            failure_count = consumer.source.failure_count
            wait_until(lambda: consumer.source.failure_count >= failure_count + 2)
            assert consumer.source.state == "retrying"
        consumer.wait_for_frames(3)
    assert np.diff([frame.t for frame in consumer.frames]).max() > 1


def test_stop_does_not_block_on_an_unresponsive_camera(start_consumer):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"rtsp://127.0.0.1:{listener.getsockname()[1]}/room"
        consumer = start_consumer(url, replace(FAST_RETRIES, open_timeout=600))
        with listener.accept()[0]:
            consumer.source.stop()
            assert (consumer.source.state, consumer.source.failure_count) == ("stopped", 0)


def test_repeated_retries_leak_no_threads_descriptors_or_memory(start_consumer):
    process, threads = psutil.Process(), set(threading.enumerate())
    consumer = start_consumer(
        f"rtsp://127.0.0.1:{find_free_port()}/room", ConnectionPolicy(initial_delay=0)
    )
    wait_until(lambda: consumer.source.failure_count > 100)
    descriptor_count, rss = process.num_fds(), process.memory_info().rss
    wait_until(lambda: consumer.source.failure_count > 1100)
    assert "connection refused" in consumer.source.reason
    consumer.source.stop()
    wait_until(lambda: set(threading.enumerate()) <= threads)
    assert process.num_fds() <= descriptor_count
    assert process.memory_info().rss - rss < 4e6


def test_file_loops_in_real_time(tmp_path, start_consumer):
    start_time = time.time()
    frames = start_consumer(write_numbered_clip(tmp_path / "a.mp4", 1, b_frames=2)).wait_for_frames(
        8
    )
    assert [read_frame_number(frame.image) for frame in frames[:6]] in (
        [(first + 5 * step) % 25 for step in range(6)] for first in range(0, 25, 5)
    )
    assert np.diff([frame.t for frame in frames]) == pytest.approx(0.2, abs=1e-3)
    assert start_time <= frames[0].t < frames[-1].t <= time.time()
