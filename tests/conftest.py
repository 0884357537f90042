"""Shared fixtures. Each imports what it needs, so that unrelated tests do not load the service."""

import os
from pathlib import Path

import hypothesis
import pytest

import classpulse  # noqa: F401  (disables the libraries' telemetry before any is imported)

ROOT = Path(__file__).parent.parent

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
hypothesis.settings.load_profile("seeded")
os.environ.setdefault("CLASSPULSE_MODELS_DIR", str(ROOT / ".tools" / "models"))
# Two test processes share two cores: a second PyTorch thread would only spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["PATH"] = f"{ROOT / '.tools' / 'bin'}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture(scope="session")
def real_data():
    """The directory of labelled classroom data, which is not part of the project."""
    directory = Path(os.environ.get("CLASSROOM_DATA", ROOT.parent / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip("set CLASSROOM_DATA to the directory of labelled classroom data")
    return directory


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    from classpulse.cluster.local.redis_server import PrivateRedis

    server = PrivateRedis(tmp_path_factory.mktemp("redis"), is_durable=False)
    server.ensure_running()
    yield server
    server.stop()


@pytest.fixture
def settings(redis_server):
    """Service settings that point at an empty Redis."""
    from redis import Redis

    from classpulse.schemas.settings import Settings

    with Redis.from_url(redis_server.url) as redis:
        redis.flushall()
    return Settings(redis_url=redis_server.url, secret_key="k" * 32, token="the-token")


@pytest.fixture
def store(settings):
    from classpulse.store import Store

    return Store(settings)


@pytest.fixture
def api(settings):
    """An in-process API client with the admin token."""
    from tests.service.samples import create_client

    return create_client(settings)
