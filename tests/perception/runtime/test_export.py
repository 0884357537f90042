import threading
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

import pytest

from classpulse.models import appearance, card, crop_classifier, recognizer
from classpulse.perception.detection import network
from classpulse.perception.runtime import export
from classpulse.perception.runtime.export import compute_cache_key, get_or_export_model
from classpulse.schemas.errors import ClasspulseError


@pytest.fixture
def weights(tmp_path):
    (path := tmp_path / "broken.pt").write_bytes(b"not a network")
    return path


def test_the_cache_key_changes_with_the_weights_the_heads_and_int8(tmp_path, weights):
    (heads := tmp_path / "heads.safetensors").write_bytes(b"heads")
    keys = [
        compute_cache_key(weights, heads, int8=True),
        compute_cache_key(weights, heads, int8=False),
        compute_cache_key(weights, None, int8=True),
    ]
    assert compute_cache_key(weights, heads, int8=True) == keys[0]
    for path in (heads, weights):
        path.write_bytes(b"retrained")
        keys.append(compute_cache_key(weights, heads, int8=True))
    assert len(set(keys)) == 5


@pytest.mark.parametrize(
    "module",
    [export, network, appearance, recognizer, card, crop_classifier],
    ids=lambda module: module.__name__,
)
def test_the_cache_key_changes_with_a_modules_source(tmp_path, weights, monkeypatch, module):
    original_key = compute_cache_key(weights, None, int8=True)
    source, copy = Path(module.__file__).read_bytes(), tmp_path / "copy.py"
    monkeypatch.setattr(module, "__file__", str(copy))
    copy.write_bytes(source)
    assert compute_cache_key(weights, None, int8=True) == original_key
    copy.write_bytes(source + b"# edited\n")
    assert compute_cache_key(weights, None, int8=True) != original_key


@pytest.mark.parametrize(
    "library", ["torch", "ultralytics", "timm", "openvino", "nncf", "numpy", "opencv-python"]
)
def test_the_cache_key_changes_with_a_library_version(weights, monkeypatch, library):
    original_key = compute_cache_key(weights, None, int8=True)
    monkeypatch.setattr(export, "version", lambda name: "0" if name == library else version(name))
    assert compute_cache_key(weights, None, int8=True) != original_key


def test_concurrent_callers_export_once(tmp_path, weights, monkeypatch):
    """Each call opens the lock file separately, so threads exclude each other as processes do."""
    barrier, exported_directories = threading.Barrier(4), []

    def export_slowly(model_directory, *_):
        exported_directories.append(model_directory)
        time.sleep(0.5)
        model_directory.mkdir()

    def get_model(_):
        barrier.wait()
        return get_or_export_model(tmp_path, weights, None, int8=False)

    monkeypatch.setattr(export, "_export_in_subprocess", export_slowly)
    with ThreadPoolExecutor(4) as executor:
        (model_path,) = set(executor.map(get_model, range(4)))
    assert exported_directories == [model_path.parent]


def test_a_failed_export_reports_the_weights_and_the_cause_and_caches_nothing(tmp_path, weights):
    with pytest.raises(ClasspulseError, match=r"broken\.pt for OpenVINO: \w*Error"):
        get_or_export_model(tmp_path, weights, None, int8=False)
    remaining = {path for path in tmp_path.rglob("*") if path.suffix != ".lock"}
    assert remaining == {weights, tmp_path / "openvino"}
