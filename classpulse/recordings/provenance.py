"""The inputs of an analysis, recorded to reproduce it and to skip unchanged lessons."""

import hashlib
import json
import platform
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, model_validator

from classpulse import __version__
from classpulse.inputs.manifest import Recording
from classpulse.models.card import get_companion_paths, get_model_path
from classpulse.perception.runtime.weights import compute_checksum, find_weights
from classpulse.schemas.pipeline.adaptation import Adaptation
from classpulse.schemas.settings import Settings
from classpulse.schemas.settings.counting import CountingOptions
from classpulse.schemas.settings.recognition import RecognitionOptions
from classpulse.schemas.teaching import DEFAULT_TEACHING_PATH

type MethodRecord = dict[str, Any]
"""The `method` object of source.json: versions, checksums, settings and options."""

_LIBRARIES = ("av", "boxmot", "nncf", "numpy", "opencv-python", "openvino", "torch", "ultralytics")
_ANALYSIS_SETTINGS = {*RecognitionOptions.model_fields, *CountingOptions.model_fields}
_DIRECTORY_SETTINGS = {"models_dir", "cache_dir"}


class OutputOptions(BaseModel):
    """The flags of `classpulse analyze` that request optional output."""

    tracks: bool = False
    teacher: bool = False
    annotate: bool = False
    over_video: bool = False

    @model_validator(mode="after")
    def _imply_annotation(self) -> Self:
        self.annotate |= self.over_video
        return self


def build_method_record(
    settings: Settings, options: OutputOptions, adaptation: Adaptation | None = None
) -> MethodRecord:
    """Describe how lessons are analysed. Service settings are omitted: they contain secrets."""
    paths = {
        "model": get_model_path(settings),
        "detector": find_weights(settings),
        "teaching": settings.teaching or DEFAULT_TEACHING_PATH,
        **({"rtmpose": settings.rtmpose} if settings.rtmpose else {}),
        **get_companion_paths(settings),
    }
    versions = {"classpulse": __version__, "python": platform.python_version()} | {
        name: distribution.version
        for name in _LIBRARIES
        for distribution in distributions(name=name)
    }
    recorded_settings = _ANALYSIS_SETTINGS - _DIRECTORY_SETTINGS
    return {
        "versions": versions,
        "checksums": {
            name: compute_checksum(path) for name, path in paths.items() if path.is_file()
        },
        "settings": settings.model_dump(mode="json", include=recorded_settings),
        "options": options.model_dump(),
        **({"adaptation": adaptation.model_dump()} if adaptation else {}),
    }


def compute_fingerprint(recording: Recording, method: MethodRecord) -> str:
    """Hash what the counts depend on. Videos give their size and mtime: resuming reads none."""
    file_stats = [(stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, recording.files)]
    lesson = recording.model_dump(mode="json", exclude={"files", "extra_columns"})
    method = method | {"options": method["options"]["teacher"]}
    inputs = [method, lesson, [get_canonical_path(path) for path in recording.files], file_stats]
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


def get_canonical_path(video_path: Path) -> str:
    """Return the path that identifies a video. Only symlinks in its directory are resolved."""
    return str(video_path.parent.resolve() / video_path.name)
