"""Starting and stopping `classpulse up`."""

import os
import signal
import socket
import subprocess
import time
from itertools import pairwise
from pathlib import Path

import pytest

from classpulse.cluster.local.data_directory import lock_data_directory
from tests.media import write_numbered_clip
from tests.service.harness import ServiceProcess, wait_until

ROOT = Path(__file__).parents[2]


def get_startup_error(service):
    """Run `up`, expect exit status 1 without a traceback, and return its last output line."""
    assert service.launch().process.wait(120) == 1
    output = service.log_path.read_text()
    assert "Traceback" not in output
    return output.splitlines()[-1]


def test_stop_leaves_no_process_and_restart_restores_cameras_and_history(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    # If Ray's dashboard process starts after all, this file disables its cloud metadata requests.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    options = {"environment": {"HOME": str(home)}, "interval_seconds": 2, "detector": "absent.pt"}

    with ServiceProcess(tmp_path, "--source", "simulated", **options) as first:
        startup_message = first.log_path.read_text()
        assert f"http://127.0.0.1:{first.port}/v1/cameras" in startup_message
        assert "SIMULATED" in startup_message
        assert first.token not in startup_message
        assert (first.data_directory / "token").stat().st_mode & 0o077 == 0
        first.add_camera("front", "7b", "rtsp://admin:pw@127.0.0.1:1/live", paused=True)
        first.wait_for_covered_intervals("simulated")
        assert not first.find_processes("PerceptionActor")
        command_lines = [" ".join(process.cmdline()) for process in first.list_processes()]
        assert not any("dashboard.py" in command_line for command_line in command_lines)

        [redis] = first.find_processes("redis-server")
        assert {connection.laddr.ip for connection in redis.net_connections()} == {"127.0.0.1"}
        redis.kill()
        wait_until(lambda: first.http.get("/readyz").status_code == 200)
        history = first.get_intervals("simulated")
        assert first.stop(signal.SIGINT) == 0
        assert first.list_processes() == []

    with ServiceProcess(tmp_path, "--source", "simulated", **options) as second:
        assert second.token == first.token
        assert second.get_camera("front")["state"] == "paused"
        second.wait_for_covered_intervals("simulated", start=time.time())
        intervals = second.get_intervals("simulated")
        assert intervals[: len(history)] == history
        assert all(earlier["end"] == later["start"] for earlier, later in pairwise(intervals))
        assert any(interval["coverage"] == 0 for interval in intervals[len(history) :])
        assert second.stop(signal.SIGTERM, os.kill) == 0
        assert second.list_processes() == []
    assert [path.name for path in home.iterdir()] == ["ray_bootstrap_config.yaml"]


def test_stop_during_startup_leaves_no_process(tmp_path):
    service = ServiceProcess(tmp_path).launch()
    try:
        wait_until(lambda: service.find_processes("raylet/raylet"))
        service.stop()
        wait_until(lambda: not service.list_processes(), 10)
    finally:
        service.__exit__()


def test_busy_port_is_reported(tmp_path):
    service = ServiceProcess(tmp_path)
    with socket.create_server(("127.0.0.1", service.port)):
        assert f"port {service.port}" in get_startup_error(service)


def test_locked_data_directory_is_reported(tmp_path):
    service = ServiceProcess(tmp_path)
    with lock_data_directory(service.data_directory):
        assert f"{service.data_directory} is in use" in get_startup_error(service)


def test_missing_redis_server_is_reported(tmp_path):
    assert "redis-server is not on PATH" in get_startup_error(
        ServiceProcess(tmp_path, environment={"PATH": str(tmp_path)})
    )


def test_missing_weights_are_reported(tmp_path):
    clip = write_numbered_clip(tmp_path / "clip.mp4", seconds=1)
    assert "absent.pt" in get_startup_error(
        ServiceProcess(tmp_path, "--source", clip, detector="absent.pt")
    )


@pytest.mark.parametrize(
    ("source", "expected_text"),
    [("absent.mp4", "no such file"), ("ftp://a:secret@127.0.0.1/", "rtsp://")],
)
def test_invalid_source_is_reported_without_its_password(tmp_path, source, expected_text):
    message = get_startup_error(ServiceProcess(tmp_path, "--source", source))
    assert expected_text in message
    assert "secret" not in message


@pytest.mark.parametrize(
    "source",
    [None, "my 'best' \"lesson\" $HOME $(shell touch x) `touch x`;#,).mp4", "rtsp://a:p$$w@h/1"],
)
def test_make_passes_source_without_shell_expansion(tmp_path, source):
    (tmp_path / "scripts").mkdir()
    for name, body in (("setup", ""), ("run", 'printf %s "$CLASSPULSE_SOURCE"')):
        (tmp_path / "scripts" / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / "scripts" / name).chmod(0o755)
    command = ["make", "-f", ROOT / "Makefile", "run", *([f"SOURCE={source}"] if source else [])]
    environment = {"PATH": os.environ["PATH"]}
    output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert output == (source or "simulated")
    assert not (tmp_path / "x").exists()
