"""One running service, with real Ray, Redis and RTSP, shared by all these tests."""

import json
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from redis import Redis

from classpulse.cluster.local.redis_server import PrivateRedis
from classpulse.store import keys
from tests.media import PERSON_COUNT, write_people_clip
from tests.rtsp import RtspServer
from tests.service.harness import ServiceProcess, wait_until

PASSWORD = "s3cret#of/the%camera"
ROOM = "7/b %2F 音乐"
INTERVAL_SECONDS = 5
# A small input_size saves CPU, and does not change the counts of this clip.
SETTINGS = {"interval_seconds": INTERVAL_SECONDS, "input_size": 640}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("pipeline")


@pytest.fixture(scope="module")
def clip(directory):
    return write_people_clip(directory / "people.mp4", seconds=3 * INTERVAL_SECONDS)


@pytest.fixture(scope="module")
def rtsp(directory, clip):
    with (
        RtspServer(directory, login=("admin", PASSWORD)) as server,
        server.publish_clip(clip, "live"),
    ):
        yield server


@pytest.fixture(scope="module")
def redis(directory):
    """An external Redis for the service, which tests can write to and kill."""
    server = PrivateRedis(directory / "redis")
    server.ensure_running()
    yield server
    server.stop()


@pytest.fixture(scope="module")
def service(directory, rtsp, redis):
    with ServiceProcess(directory, redis_url=redis.url, media_dir=directory, **SETTINGS) as service:
        service.add_camera("front", ROOM, rtsp.get_url("live"), username="admin", password=PASSWORD)
        service.add_camera("demo", "demo", "simulated?students=12")
        yield service


def assert_contiguous(intervals):
    starts = [interval["start"] for interval in intervals]
    assert starts == [starts[0] + INTERVAL_SECONDS * index for index in range(len(starts))]


def test_rtsp_camera_produces_intervals_with_the_correct_head_count(service):
    interval = service.wait_for_covered_intervals(ROOM)[0]
    assert interval["students"] == pytest.approx(PERSON_COUNT, abs=0.3)
    assert interval["start"] % INTERVAL_SECONDS == 0
    assert abs(interval["end"] - time.time()) < 120
    assert sum(interval["time_share"].values()) == pytest.approx(1, abs=0.01)
    camera = service.get_camera("front")
    assert camera["state"] == "streaming"
    assert camera["frames"]["received"] > camera["frames"]["analysed"] > 0
    assert "simulated" not in interval["flags"]
    assert "simulated" in service.wait_for_covered_intervals("demo")[-1]["flags"]
    assert service.http.get("/readyz").status_code == 200


def test_analyze_and_the_service_agree_on_a_clip(service, clip, directory):
    live = service.wait_for_covered_intervals(ROOM, 2)[1]
    config = directory / "analyze.toml"
    config.write_text("".join(f"{name} = {value}\n" for name, value in SETTINGS.items()))
    command = [sys.executable, "-m", "classpulse", "analyze", clip, "--out", directory / "out"]
    subprocess.run([*command, "--config", config], check=True)
    lines = (directory / "out" / "people" / "intervals.jsonl").read_text().splitlines()
    recorded = json.loads(lines[1])
    assert recorded["students"] == pytest.approx(PERSON_COUNT, abs=0.3)
    assert live["students"] == pytest.approx(recorded["students"], abs=0.3)
    assert live["instances"] == pytest.approx(recorded["instances"], abs=1)
    assert live["time_share"] == pytest.approx(recorded["time_share"], abs=1.05 / PERSON_COUNT)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the processes' memory maps")
def test_only_the_detector_and_the_classifier_load_torch(service):
    service.wait_for_covered_intervals(ROOM)
    torch_processes = {
        process
        for process in service.list_processes()
        if "libtorch" in Path(f"/proc/{process.pid}/maps").read_text()
    }
    assert torch_processes == {
        *service.find_processes("PerceptionActor"),
        *service.find_processes(":Classifier"),
    }
    assert len(torch_processes) == 2


def test_failing_camera_reports_a_reason_and_leaks_no_password(service, rtsp, directory):
    wrong_password = "not-the-password"
    service.add_camera("locked", "other", rtsp.get_url("live", f"admin:{wrong_password}"))
    wait_until(lambda: "password" in (service.get_camera("locked")["reason"] or ""))
    assert service.get_camera("locked")["state"] == "retrying"
    service.wait_for_covered_intervals(ROOM)
    [raylet] = service.find_processes("raylet/raylet")
    log_flag = next(flag for flag in raylet.cmdline() if flag.startswith("--log_dir="))
    log_directory = Path(log_flag.partition("=")[2])
    files = [service.log_path, *log_directory.rglob("*"), *(directory / "redis").rglob("*")]
    texts = [path.read_bytes() for path in files if path.is_file()]
    texts += [service.http.get(path).content for path in ("/v1/cameras", "/metrics")]
    assert len(texts) > 20
    for secret in (wrong_password, "s3cret", service.token):
        assert not any(secret.encode() in text for text in texts)
    assert service.http.delete("/v1/cameras/locked").status_code == 204


def test_undecodable_window_is_dead_lettered_and_the_stream_continues(service, redis):
    service.wait_for_covered_intervals("demo")
    with Redis.from_url(redis.url) as client:
        client.xadd(
            keys.get_stream_key(keys.WINDOWS, keys.get_shard_index("demo")), {"message": b"invalid"}
        )
    assert service.wait_for_covered_intervals("demo", start=time.time())
    expected_sample = 'classpulse_messages_lost_total{cause="set_aside",stream="windows"} 1.0'
    assert expected_sample in service.http.get("/metrics").text


def test_results_resume_after_camera_actors_and_redis_are_killed(service, redis):
    service.wait_for_covered_intervals(ROOM)
    actors = [
        service.find_processes(f"{stage}Actor")[0] for stage in ("Ingest", "Perception", "Buffer")
    ]
    for process in actors:
        process.kill()
    redis.process.kill()
    redis.process.wait()
    assert service.http.get("/readyz").status_code == 503
    redis.ensure_running()
    interval = service.wait_for_covered_intervals(ROOM, start=time.time())[0]
    assert interval["students"] + interval["teacher_seconds"] / INTERVAL_SECONDS == pytest.approx(
        PERSON_COUNT, abs=0.3
    )
    assert_contiguous(service.get_intervals(ROOM))
    assert any(item["coverage"] < 0.9 for item in service.get_intervals(ROOM)[1:])


def test_paused_camera_disconnects_and_can_switch_to_a_file(service, rtsp):
    def is_connected():
        return any(
            connection.raddr and connection.raddr.port == rtsp.port
            for process in service.find_processes("IngestActor")
            for connection in process.net_connections()
            if connection.status == psutil.CONN_ESTABLISHED
        )

    wait_until(is_connected)
    service.http.patch("/v1/cameras/front", json={"paused": True})
    wait_until(lambda: not is_connected())
    left_third = [[0, 0], [0.33, 0], [0.33, 1], [0, 1]]
    change = {"paused": False, "url": "people.mp4", "room": "file", "ignore_zones": [left_third]}
    service.http.patch("/v1/cameras/front", json=change).raise_for_status()
    interval = service.wait_for_covered_intervals("file")[0]
    assert interval["students"] == pytest.approx(PERSON_COUNT - 2, abs=0.3)
    assert "withheld" in interval["flags"]
    assert interval["time_share"] is None


def test_killed_supervisor_is_restarted_and_reclaims_the_leases(service):
    service.http.delete("/v1/cameras/front")
    service.wait_for_covered_intervals("demo")
    [supervisor], [ingest] = (
        service.find_processes(":Supervisor"),
        service.find_processes("IngestActor"),
    )
    supervisor.kill()
    wait_until(lambda: ingest not in service.list_processes())
    service.wait_for_covered_intervals("demo", start=time.time())
    assert_contiguous(service.get_intervals("demo"))
