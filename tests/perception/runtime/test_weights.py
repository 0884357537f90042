import functools
import http.server
import shutil
import threading

import pytest

from classpulse.perception.runtime import weights
from classpulse.perception.runtime.weights import DEFAULT_DETECTOR, find_weights
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.settings import Settings


@pytest.fixture
def served_directory(tmp_path, monkeypatch):
    """A directory that a loopback server exposes as DOWNLOAD_URL."""
    directory = tmp_path / "served"
    directory.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=directory)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(weights, "DOWNLOAD_URL", f"http://127.0.0.1:{server.server_port}")
        yield directory
        server.shutdown()


@pytest.fixture
def settings(tmp_path):
    """Settings whose directories contain no weights."""
    return Settings(models_dir=tmp_path / "models", cache_dir=tmp_path / "cache")


def test_weights_are_downloaded_once(served_directory, settings):
    shutil.copy(find_weights(Settings()), served_directory)
    first_path = find_weights(settings)
    (served_directory / DEFAULT_DETECTOR).unlink()
    assert find_weights(settings) == first_path == settings.cache_dir / DEFAULT_DETECTOR


@pytest.mark.parametrize("body", [None, b"<html>Sign in to the school network</html>"])
def test_a_failed_download_names_the_expected_path(served_directory, settings, body):
    if body:
        (served_directory / DEFAULT_DETECTOR).write_bytes(body)
    with pytest.raises(ClasspulseError) as error:
        find_weights(settings)
    assert str(settings.models_dir / DEFAULT_DETECTOR) in str(error.value)
    assert not list(settings.cache_dir.iterdir())


def test_a_file_with_the_wrong_checksum_is_rejected(served_directory, settings):
    settings.models_dir.mkdir()
    (settings.models_dir / DEFAULT_DETECTOR).write_bytes(b"truncated")
    with pytest.raises(ClasspulseError, match="SHA-256"):
        find_weights(settings)
