"""Starts a loopback-only Ray cluster that writes nothing to the home directory, or joins one."""

import logging
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from classpulse.cluster.local.ray_patches import patch_ray_startup
from classpulse.schemas.errors import ClasspulseError

OBJECT_STORE_BYTES = 200 * 2**20
"""The object store holds only packets and skeletons, one batch per actor at a time."""
KILL_TIMEOUT_SECONDS = 2


@contextmanager
def start_local_ray() -> Iterator[None]:
    """Must be entered before Ray is first imported, which is when it reads its environment."""
    _configure_environment()
    import ray

    # Not in the data directory: Ray's Unix sockets are created here, and need short paths.
    temporary_directory = tempfile.mkdtemp(prefix="classpulse-", dir="/tmp")
    existing_children = set(psutil.Process().children())
    keep_logs = False
    try:
        with patch_ray_startup():
            ray.init(
                address="local",
                include_dashboard=False,
                object_store_memory=OBJECT_STORE_BYTES,
                logging_level=logging.ERROR,
                _temp_dir=temporary_directory,
            )
        yield
    except Exception as error:
        error.add_note(f"Ray's logs are kept in {temporary_directory}")
        keep_logs = True
        raise
    finally:
        _shut_down_ray(existing_children)
        if not keep_logs:
            shutil.rmtree(temporary_directory, ignore_errors=True)


@contextmanager
def connect_to_ray(address: str) -> Iterator[None]:
    import ray

    try:
        ray.init(address=address, logging_level=logging.ERROR)
    except (OSError, ValueError, ray.exceptions.RayError) as error:
        raise ClasspulseError(f"Cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


def _configure_environment() -> None:
    os.environ.update(
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # binds to loopback, also on Linux
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=secrets.token_hex(32),  # otherwise Ray writes a token to ~/.ray
        RAY_worker_niceness="0",  # live video needs normal scheduling priority
    )
    os.environ.setdefault("MALLOC_ARENA_MAX", "2")  # an arena per thread costs the workers 0.5 GB
    # Serve calls a deprecated Ray function, which would print a warning at every start.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:This API is deprecated")


def _shut_down_ray(existing_children: set[psutil.Process]) -> None:
    """Also kills Ray's processes, because `ray.shutdown` returns before the workers have exited."""
    import ray

    ray_processes = set(psutil.Process().children(recursive=True)) - existing_children
    ray.shutdown()
    for process in ray_processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(ray_processes, timeout=KILL_TIMEOUT_SECONDS)
