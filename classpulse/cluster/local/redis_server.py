"""A redis-server child for one service: on loopback, with a password and an append-only file."""

import ctypes
import logging
import secrets
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from classpulse.cluster.local.aof_repair import repair_aof_files
from classpulse.cluster.local.ports import find_free_port
from classpulse.schemas.errors import ClasspulseError
from classpulse.store.persistence import get_persistence_status

POLL_PERIOD_SECONDS = 0.05
REWRITE_TIMEOUT_SECONDS = 30
STOP_TIMEOUT_SECONDS = 30

_PR_SET_PDEATHSIG = 1

logger = logging.getLogger(__name__)


def _set_parent_death_signal() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


class PrivateRedis:
    def __init__(
        self, directory: Path, lock_descriptor: int | None = None, *, is_durable: bool = True
    ) -> None:
        """The server inherits `lock_descriptor`, so the lock is held until it exits.

        With `is_durable`, it syncs each write before it replies, and exits if the disk is full.
        Otherwise it acknowledges the first failed write, and later ones can corrupt its file.
        """
        self._fsync_policy = "always" if is_durable else "everysec"
        executable = shutil.which("redis-server")
        if executable is None:
            raise ClasspulseError(
                "redis-server is not on PATH. Install it (the package is called redis-server on "
                "Debian and conda-forge, redis in Homebrew), or set CLASSPULSE_REDIS_URL."
            )
        self._executable = Path(executable).absolute()
        self._directory = directory
        self._log_path = directory / "redis.log"
        self._lock_descriptor = lock_descriptor
        self._port = find_free_port()
        self._password = secrets.token_hex(24)
        self.url = f"redis://:{self._password}@127.0.0.1:{self._port}/0"
        self._client: Redis = Redis.from_url(self.url, retry=Retry(NoBackoff(), 0))
        self.process: subprocess.Popen[bytes] | None = None

    def ensure_running(self) -> None:
        """Start the server unless it is alive, and wait until it has loaded its files."""
        if self._is_alive():
            return
        try:
            self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            repair_aof_files(self._directory)
            log = self._log_path.open("w")
        except OSError as error:
            raise ClasspulseError(f"Cannot write to {self._directory}: {error.strerror}.") from None
        with log:
            # A new session, so that Ctrl-C does not stop Redis before the streams have drained.
            self.process = subprocess.Popen(
                [self._executable, "-"],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self._directory,
                pass_fds=() if self._lock_descriptor is None else (self._lock_descriptor,),
                start_new_session=True,
                preexec_fn=_set_parent_death_signal,
            )
        # The configuration goes to stdin, which keeps the password out of the process list.
        config = (
            f"bind 127.0.0.1\nport {self._port}\nrequirepass {self._password}\n"
            f'appendonly yes\nappendfsync {self._fsync_policy}\nsave ""\nloglevel warning\n'
        )
        assert self.process.stdin is not None
        with suppress(BrokenPipeError), self.process.stdin as stdin:
            stdin.write(config.encode())
        while self._is_alive():
            with suppress(RedisError):
                self._client.ping()
                return
            time.sleep(POLL_PERIOD_SECONDS)
        cause = " ".join(self._log_path.read_text(errors="replace").splitlines()[-2:])
        raise ClasspulseError(f"redis-server did not start: {cause} (from {self._log_path})")

    def restart_if_exited(self) -> None:
        """Like `ensure_running`, but log a failure: on a full disk a later call can succeed."""
        if self._is_alive():
            return
        free_megabytes = shutil.disk_usage(self._directory).free / 1e6
        logger.warning("Restarting redis-server. Its disk has %.0f MB free.", free_megabytes)
        try:
            self.ensure_running()
        except ClasspulseError as error:
            logger.warning("%s", error)

    def stop(self) -> None:
        """Rewrite the append-only file to remove consumed skeletons, and stop the server."""
        if self.process is None or not self._is_alive():
            return
        with suppress(RedisError):
            self._wait_for_rewrite()
            self._client.bgrewriteaof()
            self._wait_for_rewrite()
        self._client.close()
        self.process.terminate()
        try:
            self.process.wait(STOP_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _is_alive(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def _wait_for_rewrite(self) -> None:
        deadline = time.monotonic() + REWRITE_TIMEOUT_SECONDS
        while get_persistence_status(self._client).is_rewriting and time.monotonic() < deadline:
            time.sleep(POLL_PERIOD_SECONDS)
