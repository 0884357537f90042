"""Class-level counts of raised hands, phone use, sleeping and standing from classroom cameras."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from classpulse.recordings.python_api import Study
    from classpulse.review.adaptation import AdaptationResult
    from classpulse.review.agreement_results import StudyAgreement
    from classpulse.review.results import Review

__version__ = "0.3.0"

# These libraries send telemetry unless it is disabled before they are imported.
os.environ.update(
    RAY_USAGE_STATS_ENABLED="0",
    YOLO_OFFLINE="1",
    YOLO_AUTOINSTALL="false",
    ORT_DISABLE_TELEMETRY="1",
    OPENVINO_TELEMETRY_OPTOUT="1",
    NNCF_CI="1",
    HF_HUB_DISABLE_TELEMETRY="1",
)


class RecordingWarning(UserWarning):
    """A recording is damaged or incomplete, or its stages lie beyond its end."""


def analyze(
    path: str | os.PathLike[str],
    *,
    stages: str | os.PathLike[str] | None = None,
    teacher: bool = False,
    start: float | str = 0,
    end: float | str | None = None,
    **keywords: Any,
) -> list[dict[str, Any]]:
    """Return a recording's intervals as flat rows for `pandas.DataFrame`. Writes no files.

    `stages` is a CSV file of stages. `start` and `end` trim the video, in seconds or as "M:SS".
    `keywords` are zones (`teacher_zone`, `ignore_zones`), video options (`frame_rate`,
    `pixel_aspect`, `rotation`, `video_track`) and settings, such as `interval_seconds`.
    Warns with RecordingWarning, and raises ClasspulseError.
    """
    from classpulse.recordings import python_api

    return python_api.analyze_to_rows(path, stages, teacher, (start, end), keywords)


def analyze_study(
    *videos: str | os.PathLike[str],
    manifest: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str],
    force: bool = False,
    **keywords: Any,
) -> Study:
    """Do what `classpulse analyze` does, and return the results of all lessons in `out`.

    `videos` are files or directories. `keywords` are output flags (`tracks`, `teacher`, `annotate`,
    `over_video`), video options and settings. If some lessons fail, the others are analysed before
    ClasspulseError is raised, and `load_study` reads them.
    """
    from classpulse.recordings import python_api
    from classpulse.review.outputs import refresh_outputs

    python_api.analyze_study(videos, manifest, out, force, keywords)
    refresh_outputs(Path(out))
    return python_api.load_study(out)


def load_study(out: str | os.PathLike[str]) -> Study:
    """Return the results in the output directory `out`, without loading a model."""
    from classpulse.recordings import python_api

    return python_api.load_study(out)


def load_review(out: str | os.PathLike[str]) -> Review:
    """Return the corrected figures from `classpulse review` of `out`. Writes no files."""
    from classpulse.review.results import build_review
    from classpulse.review.session import ReviewSession

    return build_review(ReviewSession(Path(out)))


def adapt(
    out: str | os.PathLike[str], path: str | os.PathLike[str] | None = None
) -> AdaptationResult:
    """Do what `classpulse adapt` does. The result's `path` is None if adapting did not help."""
    from classpulse.review.adaptation import adapt_model

    return adapt_model(Path(out), Path(path) if path else None)


def measure_agreement(
    results: str | os.PathLike[str], *codings: str | os.PathLike[str], **options: Any
) -> StudyAgreement:
    """Compare the output directory `results` with codings from BORIS, ELAN or tables.

    Keywords: `rename`, `bin_seconds`, `coded`, `time_unit` and `coder_tiers`.
    """
    from classpulse.review import study_agreement

    return study_agreement.measure_agreement(results, *codings, **options)
