"""Run `classpulse up` in a subprocess and call it over HTTP, as a user does."""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from urllib.parse import quote

import httpx
import psutil

from classpulse.cluster.local.ports import find_free_port
from tests import rtsp

POLL_DELAY_SECONDS = 0.3
STARTUP_TIMEOUT_SECONDS = 300
SHUTDOWN_TIMEOUT_SECONDS = 120
MIN_COVERAGE = 0.9


def wait_until(condition, timeout=180):
    """Return the first truthy result of `condition()`. Polls slowly to leave CPU to the service."""
    return rtsp.wait_until(lambda: condition() or time.sleep(POLL_DELAY_SECONDS), timeout)


class ProcessTree:
    """A subprocess that a test started, and its descendants."""

    def __init__(self, process):
        self.process = process
        self._known_processes = {psutil.Process(process.pid)}

    def kill(self):
        for process in self.list_processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def list_processes(self):
        """Return the live processes of the tree, including orphans that an earlier call listed."""
        children_by_pid = defaultdict(list)
        for process in psutil.process_iter(["ppid"]):
            children_by_pid[process.info["ppid"]].append(process)
        queue = [process for process in self._known_processes if _is_alive(process)]
        for process in queue:  # Breadth-first search: the loop appends to `queue`.
            children = children_by_pid[process.pid]
            queue += [child for child in children if child not in self._known_processes]
        self._known_processes = set(filter(_is_alive, queue))
        return list(self._known_processes)

    def find_processes(self, title):
        """Return the processes whose title contains `title`. Ray puts an actor's class there."""
        matches = []
        for process in self.list_processes():
            with suppress(psutil.NoSuchProcess):
                if title in " ".join(process.cmdline()[:1]):
                    matches.append(process)
        return matches


class ApiClient:
    def connect(self, port, token):
        self.http = httpx.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers={"Authorization": f"Bearer {token}"},
            timeout=30,
            trust_env=False,
        )

    def add_camera(self, camera_id, room, url, **fields):
        body = {"id": camera_id, "room": room, "url": url, **fields}
        response = self.http.post("/v1/cameras", json=body)
        assert response.status_code == 201, response.text

    def get_camera(self, camera_id):
        return self.http.get(f"/v1/cameras/{quote(camera_id, safe='')}").raise_for_status().json()

    def get_intervals(self, room, start=0):
        """Return the intervals of all pages from `start` on."""
        path = f"/v1/rooms/{quote(room, safe='')}/intervals"
        page = self.http.get(path, params={"start": start, "limit": 1000}).raise_for_status().json()
        return page["items"] + (self.get_intervals(room, page["next"]) if page["next"] else [])

    def wait_for_covered_intervals(self, room, count=1, start=0):
        """Wait for at least `count` intervals with coverage above `MIN_COVERAGE`; return them."""

        def get_covered_intervals():
            intervals = self.get_intervals(room, start)
            covered = [interval for interval in intervals if interval["coverage"] > MIN_COVERAGE]
            return covered if len(covered) >= count else None

        try:
            return wait_until(get_covered_intervals)
        except AssertionError as error:
            error.add_note(f"cameras: {self.http.get('/v1/cameras').text}")
            error.add_note(f"coverage: {[item['coverage'] for item in self.get_intervals(room)]}")
            raise


class ServiceProcess(ProcessTree, ApiClient):
    """`classpulse up ARGUMENTS`, with its data and log under `directory`.

    `program` replaces `python -m classpulse`. Other keyword arguments are settings.
    """

    def __init__(self, directory, *arguments, program=None, environment=(), **settings):
        self.directory = directory
        self.port = find_free_port()
        self.data_directory = directory / "data"
        self.log_path = directory / f"up-{self.port}.log"
        self._command = [
            *(program or [sys.executable, "-m", "classpulse"]),
            *("up", "--port", str(self.port), "--data-dir", self.data_directory, *arguments),
        ]
        self._environment = {
            **os.environ,
            **dict(environment),
            **{f"CLASSPULSE_{name.upper()}": str(value) for name, value in settings.items()},
        }

    def launch(self):
        """Start the process without waiting for the service."""
        with self.log_path.open("w") as log_file:
            process = subprocess.Popen(
                self._command,
                stdout=log_file,
                stderr=log_file,
                cwd=self.directory,
                env=self._environment,
                start_new_session=True,
            )
        super().__init__(process)
        return self

    def __enter__(self):
        self.launch()
        try:
            wait_until(self._has_started, STARTUP_TIMEOUT_SECONDS)
        except BaseException:
            self.__exit__()
            raise
        self.token = (self.data_directory / "token").read_text().strip()
        self.connect(self.port, self.token)
        return self

    def __exit__(self, *_):
        try:
            if self.process.poll() is None:
                self.stop()
        finally:
            self.kill()

    def stop(self, signal_number=signal.SIGTERM, send_signal=os.killpg):
        """Return the exit status. By default, signal the process group, as a terminal does."""
        self.list_processes()  # Record the descendants before they can be orphaned.
        send_signal(self.process.pid, signal_number)
        return self.process.wait(SHUTDOWN_TIMEOUT_SECONDS)

    def _has_started(self):
        self.list_processes()
        assert self.process.poll() is None, self.log_path.read_text()
        return "Ctrl-C stops it" in self.log_path.read_text()


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
