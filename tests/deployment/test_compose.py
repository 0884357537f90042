"""The compose file, as resolved by Docker Compose. No container is started."""

import json
import os
import subprocess
from pathlib import Path

from tests.deployment.manifests import ROOT, require_programs


def resolve_config(directory, variables):
    require_programs("docker-compose")
    (directory / "env").write_text(variables)
    return subprocess.run(
        ["docker-compose", "--env-file", directory / "env", "config", "--format", "json"],
        cwd=ROOT,
        env={
            "PATH": os.environ["PATH"],
            "HOME": directory,
            "DOCKER_HOST": f"unix://{directory}/none",
        },
        capture_output=True,
        text=True,
    )


def test_resolved_config_mounts_existing_files_and_publishes_ports_on_loopback_only(tmp_path):
    result = resolve_config(tmp_path, "METRICS_TOKEN=abc\nGRAFANA_PASSWORD=def\n")
    assert result.returncode == 0, result.stderr
    services = json.loads(result.stdout)["services"].values()
    assert [port["host_ip"] for service in services for port in service["ports"]] == [
        "127.0.0.1"
    ] * 3
    mounts = [
        mount for service in services for mount in service["volumes"] if mount["type"] == "bind"
    ]
    assert {Path(mount["source"]).exists() for mount in mounts} == {True}


def test_config_is_rejected_without_a_grafana_password(tmp_path):
    result = resolve_config(tmp_path, "METRICS_TOKEN=abc\n")
    assert result.returncode != 0
    assert "put a GRAFANA_PASSWORD in .env" in result.stderr
