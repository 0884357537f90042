"""Start the single-machine service (Redis, Ray, Serve) in order, and stop it in reverse order."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import SecretStr
from redis import RedisError

from classpulse.cluster.local.data_directory import (
    load_or_create_secret,
    lock_data_directory,
    publish_service_address,
)
from classpulse.cluster.local.ports import check_port
from classpulse.cluster.local.ray_cluster import connect_to_ray, start_local_ray
from classpulse.cluster.local.redis_server import PrivateRedis
from classpulse.cluster.local.startup_camera import add_startup_camera, remove_startup_camera
from classpulse.models.card import get_enabled_classes, read_labels
from classpulse.perception.runtime.weights import find_weights
from classpulse.schemas.api.cameras import CameraSpec
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.settings import Settings
from classpulse.schemas.teaching import load_teaching
from classpulse.serve_app.sources import (
    STARTUP_CAMERA_ID,
    build_startup_camera,
    parse_startup_source,
)
from classpulse.store import Store
from classpulse.video.files import VideoFile

APPLICATION_NAME = "classpulse"
_DRAIN_CALL_MARGIN_SECONDS = 3

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Service:
    settings: Settings
    """Includes the generated secrets and `redis_url`."""
    token_file: Path | None
    """None unless the token comes from the data directory."""
    startup_camera: CameraSpec | None
    """The camera for `settings.source`."""
    redis: PrivateRedis | None
    """None if the user set `redis_url`."""


@contextmanager
def run_service(settings: Settings) -> Iterator[Service]:
    """Run the service for the duration of the block. Settings are validated before Ray starts."""
    settings = _make_paths_absolute(settings)
    source = parse_startup_source(settings)
    camera = build_startup_camera(source) if source else None
    if source and source.kind == "file":
        VideoFile(Path(source.address))  # Raises for a missing or unreadable file.
        settings.source = SecretStr(source.address)
    _validate_model_settings(settings, needs_detector=camera is not None and not camera.simulated)
    with ExitStack() as stack:
        lock_descriptor = stack.enter_context(lock_data_directory(settings.data_dir))
        if not settings.ray_address:
            check_port(settings.host, settings.port)
        token_file = _fill_missing_secrets(settings)
        redis = None
        if not settings.redis_url:
            redis = PrivateRedis(settings.data_dir / "redis", lock_descriptor)
            stack.callback(redis.stop)
            redis.ensure_running()
            settings.redis_url = SecretStr(redis.url)
        store = _connect_store(settings)
        if camera and source:
            camera = add_startup_camera(store, camera, source)
        else:
            remove_startup_camera(store, STARTUP_CAMERA_ID)
        stack.enter_context(publish_service_address(settings))
        stack.enter_context(
            connect_to_ray(settings.ray_address) if settings.ray_address else start_local_ray()
        )
        stack.enter_context(_deploy_application(settings))
        yield Service(settings, token_file, camera, redis)


def _make_paths_absolute(settings: Settings) -> Settings:
    """Return a copy with absolute paths: Ray workers may have another working directory."""
    paths = {
        name: value.expanduser().absolute() for name, value in settings if isinstance(value, Path)
    }
    companion_models = [path.expanduser().absolute() for path in settings.companion_models]
    return settings.model_copy(update={**paths, "companion_models": companion_models})


def _validate_model_settings(settings: Settings, *, needs_detector: bool) -> None:
    """Raise `ClasspulseError` for an invalid model, teaching file or `switch_on`, or no weights."""
    load_teaching(settings.teaching, read_labels(settings))
    get_enabled_classes(settings)
    if needs_detector and not settings.ray_address:
        find_weights(settings)


def _fill_missing_secrets(settings: Settings) -> Path | None:
    """Set an unset `secret_key` and `token` from the data directory. Return the token's file."""
    if not settings.secret_key:
        settings.secret_key = load_or_create_secret(settings.data_dir / "secret_key")
    if settings.token or not settings.require_token:
        return None
    token_file = settings.data_dir / "token"
    settings.token = load_or_create_secret(token_file)
    return token_file


def _connect_store(settings: Settings) -> Store:
    store = Store(settings)
    try:
        store.check_format()
    except RedisError as error:
        raise ClasspulseError(f"Cannot use the Redis at redis_url: {error}") from None
    return store


@contextmanager
def _deploy_application(settings: Settings) -> Iterator[None]:
    # Imported here: Ray reads the environment that `start_local_ray` sets when it is imported.
    from ray import serve

    from classpulse.serve_app.application import LOGGING_CONFIG, build_application

    logging.getLogger("ray.serve").setLevel(logging.WARNING)
    http_options = {"host": settings.host, "port": settings.port}
    serve.start(http_options=http_options, logging_config=LOGGING_CONFIG)
    with ExitStack() as stack:
        if settings.ray_address:
            stack.callback(serve.delete, APPLICATION_NAME)
        serve.run(build_application(settings), name=APPLICATION_NAME)
        stack.callback(_drain_pipeline)
        yield


def _drain_pipeline() -> None:
    """Let the pipeline count its pending messages. A failure must not block the shutdown."""
    from ray import serve

    from classpulse.serve_app.supervisor import DRAIN_TIMEOUT_SECONDS

    timeout = DRAIN_TIMEOUT_SECONDS + _DRAIN_CALL_MARGIN_SECONDS
    try:
        supervisor = serve.get_deployment_handle(
            "Supervisor", APPLICATION_NAME, _check_exists=False
        )
        supervisor.drain_pipeline.remote().result(timeout_s=timeout)
    except Exception as error:
        logger.warning("Stopping without draining the pipeline (%s).", type(error).__name__)
