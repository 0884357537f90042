"""Bind the three Serve deployments (`Api`, `Supervisor`, `Classifier`) into one application."""

from typing import Any

from fastapi import FastAPI
from ray import serve
from ray.serve.handle import DeploymentHandle

from classpulse.cluster.placement import CLASSIFIER_GPUS, should_use_gpu
from classpulse.schemas.settings import Settings, load_settings, strip_secrets
from classpulse.serve_app.api import create_api
from classpulse.serve_app.classifier import Classifier
from classpulse.serve_app.events import MAX_STREAMS
from classpulse.serve_app.supervisor import Supervisor

# An access log would record every classifier call and every room name.
LOGGING_CONFIG = {"log_level": "WARNING", "enable_access_log": False}
MAX_CLASSIFIER_REQUESTS = 256
"""Concurrent calls per classifier replica. It also caps the size of a Serve batch."""
MAX_API_REQUESTS = MAX_STREAMS + 100
"""Concurrent requests per API replica, so that open event streams cannot block other routes."""


@serve.ingress()
class Api:
    def __init__(self, settings: Settings, _supervisor: DeploymentHandle) -> None:
        """`_supervisor` is unused: Serve deploys only the deployments bound to the ingress."""
        self._settings = settings

    def __serve_build_asgi_app__(self) -> FastAPI:
        return create_api(self._settings)


def _create_deployment(deployment_class: type, gpu_count: float = 0, **options: Any) -> Any:
    return serve.deployment(
        ray_actor_options={"num_cpus": 0, "num_gpus": gpu_count},
        logging_config=LOGGING_CONFIG,
        health_check_period_s=2,
        graceful_shutdown_timeout_s=5,
        **options,
    )(deployment_class)


def build_application(settings: Settings) -> serve.Application:
    gpu_count = CLASSIFIER_GPUS if should_use_gpu(settings) else 0
    classifier = _create_deployment(
        Classifier, gpu_count, max_ongoing_requests=MAX_CLASSIFIER_REQUESTS
    ).bind(settings)
    supervisor = _create_deployment(Supervisor).bind(settings, classifier)
    return _create_deployment(Api, max_ongoing_requests=MAX_API_REQUESTS).bind(settings, supervisor)


def build(arguments: dict[str, Any]) -> serve.Application:
    """Entry point for a Serve config: `import_path: classpulse.serve_app.application:build`.

    `arguments` (the config's `args`) are settings. `token`, `secret_key` and `redis_url` are
    required.
    """
    return build_application(strip_secrets(load_settings(**arguments)))
