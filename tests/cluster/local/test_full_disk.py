"""The private Redis on a small tmpfs that fills up."""

import itertools
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from redis import Redis, RedisError

from classpulse.cluster.diagnostics import run_checks
from classpulse.cluster.local.aof_repair import remove_holes
from classpulse.cluster.local.redis_server import PrivateRedis
from classpulse.store import keys
from classpulse.store.persistence import get_persistence_status
from classpulse.store.retention import REWRITE_PERIOD_SECONDS, REWRITE_RETRY_SECONDS
from tests.service.harness import wait_until
from tests.service.samples import create_client, create_store


@pytest.fixture
def small_disk(tmp_path):
    """A 1 MB file system in a private mount namespace, reached through the owner's /proc entry."""
    if not shutil.which("unshare"):
        pytest.skip("needs unshare")
    script = 'mount -t tmpfs -o size=1m none "$0" && echo mounted && cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        if not process.stdout.readline():
            pytest.skip("cannot create a mount namespace")
        yield Path(f"/proc/{process.pid}/root{tmp_path}")


@pytest.fixture
def start_server(small_disk):
    servers = []

    def start(**options):
        servers.append(PrivateRedis(small_disk / "redis", **options))
        servers[-1].ensure_running()
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


def fill_disk(directory):
    with pytest.raises(OSError, match="No space"):
        (directory / "filler").write_bytes(bytes(2**21))


def kill_server(server):
    server.process.kill()
    server.process.wait()


class Writer:
    """Writes numbered keys, and records those that Redis acknowledged."""

    def __init__(self, server):
        self.redis, self.acknowledged, self._numbers = (
            Redis.from_url(server.url),
            [],
            itertools.count(),
        )
        # Only a file that a rewrite opened is affected: it lacks O_APPEND.
        self.redis.bgrewriteaof()
        wait_until(lambda: not get_persistence_status(self.redis).is_rewriting)

    def write_keys(self, count):
        """Return the number of acknowledged writes."""
        previous_count = len(self.acknowledged)
        for number in itertools.islice(self._numbers, count):
            with suppress(RedisError):
                self.redis.set(number, "x" * 1500)
                self.acknowledged.append(number)
        return len(self.acknowledged) - previous_count


def test_every_acknowledged_write_survives_a_disk_that_fills_repeatedly(small_disk, start_server):
    server = start_server()
    writer = Writer(server)
    for is_killed_while_full in (False, True, False):
        assert writer.write_keys(3) == 3
        fill_disk(small_disk)
        assert writer.write_keys(4) < 4
        server.process.wait(5)
        server.restart_if_exited()
        writer.write_keys(2)
        if is_killed_while_full:
            kill_server(server)
        (small_disk / "filler").unlink()
        wait_until(lambda: server.restart_if_exited() or writer.write_keys(1))
    kill_server(server)
    server.ensure_running()
    assert writer.redis.exists(*writer.acknowledged) == len(writer.acknowledged)


def test_file_that_0_2_0_corrupted_is_repaired_without_loss(small_disk, start_server):
    server = start_server(is_durable=False)
    writer = Writer(server)
    writer.write_keys(3)
    fill_disk(small_disk)
    wait_until(lambda: not writer.write_keys(1))
    assert get_persistence_status(writer.redis).has_write_error
    (small_disk / "filler").unlink()
    wait_until(lambda: writer.write_keys(1))
    wait_until(lambda: not writer.redis.info("persistence")["aof_buffer_length"])
    kill_server(server)
    assert any(b"\0" in path.read_bytes() for path in small_disk.glob("redis/*/*.incr.aof"))
    restarted = Redis.from_url(start_server().url)
    assert restarted.exists(*writer.acknowledged) == len(writer.acknowledged)


def test_failing_rewrite_is_reported_and_retried(settings, small_disk, start_server):
    def get_report():
        """Return the metric's value, and the message of `doctor` if its Redis check fails."""
        wait_until(lambda: not get_persistence_status(store.redis).is_rewriting)
        results = run_checks(settings.model_validate(dict(settings) | {"redis_url": url}), None)
        result = next(result for result in results if result.part == "redis")
        is_failing = "classpulse_redis_rewrite_failing 1.0" in api.get("/metrics").text
        return is_failing, "" if result.ok else result.message

    url = start_server().url
    store, api = create_store(settings, redis_url=url), create_client(settings, redis_url=url)
    store.redis.set("large", os.urandom(300_000))
    (small_disk / "filler").write_bytes(bytes(600_000))
    store.retention.rewrite_aof_if_due()
    is_failing, message = get_report()
    assert is_failing and "cannot rewrite" in message
    (small_disk / "filler").unlink()
    store.redis.expire(keys.REWRITTEN, REWRITE_PERIOD_SECONDS - REWRITE_RETRY_SECONDS)
    store.retention.rewrite_aof_if_due()
    assert get_report() == (False, "")


def encode_command(arguments):
    bulks = (b"$%d\r\n%s\r\n" % (len(argument), argument) for argument in arguments)
    return b"*%d\r\n%s" % (len(arguments), b"".join(bulks))


VALUES = st.binary(max_size=20) | st.just(b"\0\0" + encode_command([b"DEL", b"a"]))
COMMANDS = VALUES.map(lambda value: encode_command([b"SET", b"a", value]))


@given(st.lists(st.tuples(COMMANDS, st.integers(0, 9))))
def test_holes_are_removed_and_nul_bytes_in_values_are_kept(writes):
    damaged = b"".join(command + bytes(hole_size) for command, hole_size in writes)
    assert remove_holes(damaged) == (b"".join(command for command, _ in writes), 0)


def test_transaction_that_a_hole_cut_short_is_dropped_whole():
    command = encode_command([b"SET", b"a", b"value"])
    incomplete = encode_command([b"MULTI"]) + command + command[:-4]
    assert remove_holes(command + incomplete + bytes(9) + command) == (2 * command, 1)
    assert remove_holes(command + b"unknown damage") == (command + b"unknown damage", 0)
