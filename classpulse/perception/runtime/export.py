"""Exports the detector and the crop classifier to OpenVINO, once per machine.

The export runs in a subprocess, so that its memory is returned to the operating system.
"""

import hashlib
import inspect
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from filelock import FileLock

from classpulse.models import appearance, card, crop_classifier, recognizer
from classpulse.models.crop_classifier import PATCH_SIZE, CropClassifier
from classpulse.models.recognizer import Recognizer
from classpulse.perception.detection import network
from classpulse.perception.runtime.weights import compute_checksum
from classpulse.schemas.atomic_files import replace_atomically
from classpulse.schemas.errors import ClasspulseError

_MODEL_FILE = "model.xml"
_ERROR_MARKER = "The conversion failed:"
"""Precedes the cause of a failure in the subprocess's standard error."""
_CALIBRATION_SCALES = (0.15, 0.25, 0.4, 0.7)
_FLOAT_MODULES = re.compile(r"|.*attn.*|.*\.cv[24]\.\d\.2")
"""Paths of the modules that are not quantized. Attention is slower in int8. The root module (empty
path) and cv2/cv4 compute the box and pose branches, whose keypoints int8 would shift."""
_TRACED_MODULES = (network, appearance, recognizer, card, crop_classifier)
_LIBRARIES = ("torch", "ultralytics", "timm", "openvino", "nncf", "numpy", "opencv-python")


def compute_cache_key(weights: Path | None, heads: Path | None, *, int8: bool) -> str:
    """Hash every input of the export: weight files, source code, library versions, options."""
    sources = [Path(__file__), *(Path(inspect.getfile(module)) for module in _TRACED_MODULES)]
    files = [*sources, *filter(None, (weights, heads))]
    inputs = [*map(compute_checksum, files), *map(version, _LIBRARIES), str(int8)]
    return hashlib.sha256(" ".join(inputs).encode()).hexdigest()[:16]


def get_or_export_model(
    cache_directory: Path, weights: Path | None, heads: Path | None, *, int8: bool
) -> Path:
    """Return the path of the OpenVINO model, exporting it first on a cache miss.

    `heads` is one of our model files. With the detector's `weights`, the result is the detector,
    with that file's person head and appearance head if it is given. Without `weights`, it is that
    file's crop classifier. Concurrent callers wait on a file lock, so that only the first exports.
    """
    model_directory = cache_directory / "openvino" / compute_cache_key(weights, heads, int8=int8)
    if not model_directory.is_dir():  # a cache hit takes no lock, so the cache may be read-only
        model_directory.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(model_directory.with_suffix(".lock")):
            if not model_directory.is_dir():
                _export_in_subprocess(model_directory, weights, heads, int8)
    return model_directory / _MODEL_FILE


def _export_in_subprocess(
    model_directory: Path, weights: Path | None, heads: Path | None, int8: bool
) -> None:
    arguments = json.dumps([model_directory, weights, heads, int8], default=str)
    command = [sys.executable, "-P", "-m", __name__, arguments]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if not model_directory.is_dir():
        cause = result.stderr.partition(_ERROR_MARKER)[2].strip() or f"status {result.returncode}"
        raise ClasspulseError(f"Cannot convert {weights or heads} for OpenVINO: {cause}")


def _convert_detector(weights: Path, heads: Path | None, int8: bool) -> Any:
    import openvino

    program = torch.export.export(
        network.TappedDetector(weights, Recognizer.load(heads) if heads else None),
        (torch.zeros(1, 256, 320, 3, dtype=torch.uint8),),
        dynamic_shapes=({1: torch.export.Dim.DYNAMIC, 2: torch.export.Dim.DYNAMIC},),
    )
    model = openvino.convert_model(program, input=[([1, -1, -1, 3], openvino.Type.u8)])
    return _quantize_model(model, _list_float_operations(program)) if int8 else model


def _convert_crop_classifier(model_path: Path) -> Any:
    import openvino

    stored = Recognizer.load(model_path)
    assert stored.card.crop_classifier is not None
    side = stored.card.crop_classifier.resolution
    inputs = (
        torch.zeros(1, 3, side, side, dtype=torch.uint8),
        torch.zeros(1, (side // PATCH_SIZE) ** 2),
    )
    classifier = CropClassifier.from_compressed(stored.card, stored.crop_weights)
    return openvino.convert_model(
        torch.export.export(classifier, inputs), input=[list(item.shape) for item in inputs]
    )


def _list_float_operations(program: torch.export.ExportedProgram) -> set[str]:
    """Return the names of the graph nodes that were traced inside one of _FLOAT_MODULES."""
    return {
        node.name
        for node in program.graph.nodes
        if (stack := list(node.meta.get("nn_module_stack", {}).values()))
        and _FLOAT_MODULES.fullmatch(stack[-1][0])
    }


def _quantize_model(model: Any, float_operations: set[str]) -> Any:
    import nncf

    # OpenVINO names each operation "<torch node>/<operator>/<type>".
    names = (operation.friendly_name for operation in model.get_ops())
    ignored_names = [name for name in names if name.partition("/")[0] in float_operations]
    images = list(_generate_calibration_images())
    return nncf.quantize(
        model,
        nncf.Dataset(images),
        subset_size=len(images),
        # Without VNNI, a CPU's 16-bit accumulator saturates on 8-bit weights: use 7 bits.
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            overflow_fix=nncf.OverflowFix.ENABLE
        ),
        preset=nncf.QuantizationPreset.MIXED,
        ignored_scope=nncf.IgnoredScope(names=ignored_names, validate=False),
    )


def _generate_calibration_images() -> Iterator[np.ndarray]:
    """Yield (1, H, W, 3) crowds at several scales, tiled from ultralytics' sample photos."""
    from ultralytics.utils import ASSETS

    for name in ("bus.jpg", "zidane.jpg"):
        photo = cv2.imdecode(np.fromfile(ASSETS / name, np.uint8), cv2.IMREAD_COLOR)
        assert photo is not None
        for scale in _CALIBRATION_SCALES:
            tile = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            yield np.tile(tile, (6, 6, 1))[None, :512, :704].copy()


def main() -> None:
    """The entry point of the subprocess. Its one argument is a JSON list."""
    model_directory, weights, heads, int8 = json.loads(sys.argv[1])
    try:
        import openvino

        if weights:
            model = _convert_detector(Path(weights), heads and Path(heads), int8)
        else:
            model = _convert_crop_classifier(Path(heads))
        with replace_atomically(Path(model_directory)) as temporary_directory:
            openvino.save_model(model, temporary_directory / _MODEL_FILE, compress_to_fp16=False)
    except Exception as error:
        sys.exit(f"{_ERROR_MARKER} {type(error).__name__}: {error}")


if __name__ == "__main__":
    main()
