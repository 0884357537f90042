"""Opens a service's store from a command, whether or not the service is running."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pydantic import SecretStr
from redis import RedisError

from classpulse.cluster.local.data_directory import load_or_create_secret, lock_data_directory
from classpulse.cluster.local.redis_server import PrivateRedis
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.settings import Settings
from classpulse.schemas.settings.service import RUNNING_FILE_NAME
from classpulse.store import Store


@contextmanager
def open_store(settings: Settings, *, create: bool = False) -> Iterator[Store]:
    """Connect to `redis_url`, else the running service's Redis, else one started on `data_dir`.

    Without `create`, a data directory that no service has used is an error, and the caller may only
    read: a Redis started here then also works on a full disk.
    """
    settings, directory = settings.model_copy(), settings.data_dir.expanduser().absolute()
    key_path = directory / "secret_key"
    if not (create or settings.redis_url or key_path.exists() or (directory / "redis").exists()):
        raise ClasspulseError(
            f"No service has used {directory}. Give --data-dir, or set redis_url."
        )
    with ExitStack() as stack:
        if not settings.redis_url:
            settings.redis_url = SecretStr(_find_or_start_redis(stack, directory, create))
        if not settings.secret_key:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            settings.secret_key = load_or_create_secret(key_path)
        try:
            store = Store(settings)
            store.check_format()
            yield store
        except RedisError as error:
            raise ClasspulseError(f"Cannot use Redis: {error}") from None


def _find_or_start_redis(stack: ExitStack, directory: Path, create: bool) -> str:
    """Return the URL of the data directory's Redis. One started here stops when `stack` closes."""
    try:
        lock_descriptor = stack.enter_context(lock_data_directory(directory))
    except ClasspulseError:
        if not (directory / RUNNING_FILE_NAME).exists():
            raise
        return json.loads((directory / RUNNING_FILE_NAME).read_text())["redis_url"]
    if not (create or (directory / "redis").exists()):
        raise ClasspulseError(f"{directory} holds no Redis files: set redis_url.")
    server = PrivateRedis(directory / "redis", lock_descriptor, is_durable=create)
    stack.callback(server.stop)
    server.ensure_running()
    return server.url
