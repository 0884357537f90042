"""The directory in which `up` keeps its secrets and the files of its private Redis."""

import fcntl
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import SecretStr

from classpulse.schemas.atomic_files import replace_atomically
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.settings import Settings
from classpulse.schemas.settings.service import RUNNING_FILE_NAME


@contextmanager
def lock_data_directory(directory: Path) -> Iterator[int]:
    """Yield the descriptor of an exclusive lock. A child that inherits it holds the lock too."""
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock_file = (directory / "lock").open("a")
    except OSError as error:
        raise ClasspulseError(
            f"Cannot use the data directory {directory}: {error.strerror}."
        ) from None
    with lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ClasspulseError(
                f"The data directory {directory} is in use by another classpulse or its "
                "redis-server. Stop that one, or give another --data-dir."
            ) from None
        yield lock_file.fileno()


def load_or_create_secret(path: Path) -> SecretStr:
    """Return the secret in `path`. A missing file is created with mode 600 and a random secret."""
    path.touch(mode=0o600)
    if not path.read_text().strip():
        path.write_text(secrets.token_urlsafe(32) + "\n")
    return SecretStr(path.read_text().strip())


@contextmanager
def publish_service_address(settings: Settings) -> Iterator[None]:
    """Keep the URLs of the API and Redis in the data directory, for this user's other commands."""
    path = settings.data_dir / RUNNING_FILE_NAME
    assert settings.redis_url is not None
    urls = {"url": settings.local_url, "redis_url": settings.redis_url.get_secret_value()}
    try:
        with replace_atomically(path) as temporary_path:
            temporary_path.touch(mode=0o600)
            temporary_path.write_text(json.dumps({"version": 1, **urls}))
    except OSError as error:
        raise ClasspulseError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
