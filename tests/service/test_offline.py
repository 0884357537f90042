"""`up` and `analyze` in a network namespace with only a loopback interface."""

import json
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.media import write_people_clip
from tests.service.harness import ServiceProcess

UNSHARE_COMMAND = ["unshare", "--net", "--map-root-user"]
SIOCSIFFLAGS = 0x8914
IFF_UP_AND_RUNNING = 0x41


def count_outbound_attempts():
    """Sum the kernel's counters of unroutable packets and of UDP (DNS) to closed local ports."""
    rows = [line.split() for line in Path("/proc/net/snmp").read_text().splitlines()]
    counts = {
        (header[0], name): int(value)
        for header, values in zip(rows[::2], rows[1::2], strict=True)
        for name, value in zip(header[1:], values[1:], strict=True)
    }
    ipv6_path = Path("/proc/net/snmp6")
    ipv6_counts = (
        dict(map(str.split, ipv6_path.read_text().splitlines())) if ipv6_path.exists() else {}
    )
    return (
        counts["Ip:", "OutNoRoutes"]
        + counts["Udp:", "NoPorts"]
        + int(ipv6_counts.get("Ip6OutNoRoutes", 0))
    )


def run_in_namespace(directory):
    import fcntl
    import struct

    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP_AND_RUNNING))
    clip, attempt_counts = write_people_clip(directory / "people.mp4", 2), {}
    # An empty cache, so that the detector export is covered too.
    options = {"cache_dir": directory / "cache", "interval_seconds": 2, "input_size": 640}
    with ServiceProcess(directory, "--source", clip, **options) as service:
        service.wait_for_covered_intervals("people")
    attempt_counts["up"] = count_outbound_attempts()
    command = [sys.executable, "-m", "classpulse", "analyze", clip, "--out", directory / "out"]
    subprocess.run(command, check=True, capture_output=True)
    attempt_counts["analyze"] = count_outbound_attempts() - attempt_counts["up"]
    baseline_count = count_outbound_attempts()
    with suppress(OSError):  # A TEST-NET-1 address; the namespace has no route to it.
        socket.create_connection(("192.0.2.1", 80), 1)
    print(json.dumps(attempt_counts | {"control": count_outbound_attempts() > baseline_count}))


def test_up_and_analyze_attempt_no_outbound_connection(tmp_path):
    if sys.platform != "linux" or subprocess.run([*UNSHARE_COMMAND, "true"]).returncode:
        pytest.skip("this user cannot create a network namespace")
    command = [*UNSHARE_COMMAND, sys.executable, "-m", "tests.service.test_offline", tmp_path]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    assert json.loads(output) == {"up": 0, "analyze": 0, "control": True}


if __name__ == "__main__":
    run_in_namespace(Path(sys.argv[1]))
