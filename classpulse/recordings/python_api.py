"""The implementation of the functions in `classpulse`, which documents their parameters."""

import logging
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from classpulse import RecordingWarning
from classpulse.inputs.manifest import Recording
from classpulse.inputs.stages import read_stages
from classpulse.inputs.times import parse_offset
from classpulse.models.adaptation import load_adaptation
from classpulse.models.card import read_labels
from classpulse.recordings import file_names
from classpulse.recordings.batch import BatchRun
from classpulse.recordings.output_directories import find_lesson_directories, read_source_record
from classpulse.recordings.playlist import Playlist
from classpulse.recordings.provenance import OutputOptions
from classpulse.recordings.selection import Reporter, collect_recordings
from classpulse.recordings.study import read_study_tables
from classpulse.recordings.tables import LessonResults, LessonTables
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.video_options import VideoOptions
from classpulse.schemas.pipeline.views import View
from classpulse.schemas.settings import load_settings
from classpulse.schemas.teaching import load_teaching

type PathLike = str | os.PathLike[str]
type Rows = list[dict[str, Any]]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Study:
    """The results in an output directory. Each table is a list of rows for `pandas.DataFrame`."""

    directory: Path
    lessons: Rows = field(repr=False)
    stages: Rows = field(repr=False)
    intervals: Rows = field(repr=False)
    instances: Rows = field(repr=False)
    reports: dict[str, Path]
    """The path of report.html, by lesson."""
    warnings: dict[str, list[str]]
    """By lesson."""


def analyze_to_rows(
    path: PathLike,
    stages: PathLike | None,
    teacher: bool,
    trim: tuple[float | str, float | str | None],
    keywords: dict[str, Any],
) -> Rows:
    from classpulse.recordings.analyzer import Analyzer

    video_options = VideoOptions.parse_fields(_pop_fields(keywords, VideoOptions.model_fields))
    try:
        view = View(**_pop_fields(keywords, ("teacher_zone", "ignore_zones")))
    except ValidationError as error:
        name = error.errors()[0]["loc"][0]
        raise ClasspulseError(f"{name}: a zone is 3 to 64 (x, y) fractions of the frame.") from None
    start, end = (parse_offset(t) if isinstance(t, str) else t for t in trim)
    if not 0 <= (start or 0) < (float("inf") if end is None else end):
        raise ClasspulseError(f"start ({start}) must be at least 0, and before end ({end}).")
    recording = Recording(
        name=Path(path).stem,
        files=[Path(path)],
        start=start or 0,
        end=end,
        view=view,
        video_options=video_options,
    )
    playlist, adaptation_path = Playlist.from_recording(recording), keywords.pop("adaptation", None)
    settings = load_settings(**keywords)
    analyzer = Analyzer(settings, load_adaptation(adaptation_path, settings))
    recording.marks = read_stages(Path(stages), analyzer.teaching) if stages else []
    analysis = analyzer.analyze_recording(recording, playlist, teacher=teacher)
    for warning in analysis.warnings:
        _emit_warning(f"{path}: {warning}")
    results = LessonResults(recording.name, analysis.intervals, analysis.instances)
    return LessonTables([results], analyzer.labels).build_interval_table().to_dicts()


def analyze_study(
    videos: Sequence[PathLike],
    manifest: PathLike | None,
    output_directory: PathLike,
    force: bool,
    keywords: dict[str, Any],
) -> None:
    if not videos and not manifest:
        raise ClasspulseError("Give a video, a directory of videos, or a manifest.")
    video_options = VideoOptions.parse_fields(_pop_fields(keywords, VideoOptions.model_fields))
    options = OutputOptions(**_pop_fields(keywords, OutputOptions.model_fields))
    adaptation_path = keywords.pop("adaptation", None)
    settings = load_settings(**keywords)
    adaptation = load_adaptation(adaptation_path, settings)
    teaching = load_teaching(settings.teaching, read_labels(settings))
    errors: list[str] = []
    warning_messages: list[str] = []
    reporter = Reporter(errors.append, warning_messages.append, logger.warning)
    names = [os.fspath(video) for video in videos]
    manifest_path = Path(manifest) if manifest else None
    recordings = collect_recordings(names, manifest_path, video_options, teaching, reporter)
    run = BatchRun(settings, options, reporter, force=force, adaptation=adaptation)
    run.analyze_recordings(recordings, Path(output_directory))
    for message in warning_messages:  # only now, because a filter may turn them into errors
        _emit_warning(message)
    if errors:
        raise ClasspulseError("\n".join(errors))


def load_study(output_directory: PathLike) -> Study:
    path = Path(output_directory)
    directories = find_lesson_directories(path) if path.is_dir() else []
    if not directories:
        raise ClasspulseError(f"{path} holds no results of `classpulse analyze`.")
    tables = read_study_tables(directories)
    return Study(
        directory=path,
        lessons=tables.build_lesson_table().to_dicts(),
        stages=tables.build_stage_table().to_dicts(),
        intervals=tables.build_interval_table().to_dicts(),
        instances=tables.build_instance_table().to_dicts(),
        reports={lesson.name: lesson / file_names.REPORT_HTML for lesson in directories},
        warnings={
            lesson.name: read_source_record(lesson).get("warnings", []) for lesson in directories
        },
    )


def _pop_fields(keywords: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: keywords.pop(name) for name in names if name in keywords}


def _emit_warning(message: str) -> None:
    """Attribute the warning to the caller of the public function."""
    package_directory = str(Path(__file__).parents[1]) + os.sep
    warnings.warn(message, RecordingWarning, skip_file_prefixes=(package_directory,))
