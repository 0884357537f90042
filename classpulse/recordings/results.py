"""Writing and reading the result files of one lesson."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from classpulse.analytics.counting.instances import Instance
from classpulse.analytics.counting.recording import CountedSpan
from classpulse.analytics.reporting.report import render_report
from classpulse.inputs.manifest import Recording
from classpulse.inputs.tables import read_text
from classpulse.perception.runtime.weights import compute_checksum
from classpulse.recordings import file_names
from classpulse.recordings.output_directories import read_source_record
from classpulse.recordings.playlist import Playlist
from classpulse.recordings.provenance import (
    MethodRecord,
    OutputOptions,
    compute_fingerprint,
    get_canonical_path,
)
from classpulse.recordings.tables import FORMAT_VERSION, LessonResults, LessonTables
from classpulse.schemas.api.intervals import Interval
from classpulse.schemas.atomic_files import replace_atomically
from classpulse.schemas.errors import ClasspulseError

if TYPE_CHECKING:
    from classpulse.recordings.analyzer import Analysis, Analyzer

_RECORDED_FIELDS = {"start", "end", "view", "marks", "video_options", "extra_columns"}


def write_lesson_results(
    directory: Path,
    analyzer: Analyzer,
    recording: Recording,
    playlist: Playlist,
    method: MethodRecord,
    on_progress: Callable[[float], None],
) -> None:
    """Analyse `recording` into `directory`. `on_progress` receives the seconds analysed so far."""
    # Computed first, so that a video that changes during the analysis is analysed again.
    fingerprint = compute_fingerprint(recording, method)
    analysis = _run_analysis(directory, analyzer, recording, playlist, method, on_progress)

    intervals, warnings = analysis.intervals, analysis.warnings
    notes = [f"The recording has a fault: {warning}." for warning in warnings]
    results = LessonResults(recording.name, intervals, analysis.instances, recording.extra_columns)
    contents: dict[str, Iterable[str]] = {
        file_names.INTERVALS_JSONL: (interval.model_dump_json() + "\n" for interval in intervals),
        file_names.REPORT_HTML: [
            render_report(
                analysis.lesson,
                intervals,
                analyzer.teaching,
                notes=notes,
                recall_note=analyzer.recall_note,
            )
        ],
        **_format_tables(results, analyzer.labels),
    }
    if method["options"]["tracks"]:
        contents[file_names.TRACKS_JSONL] = _format_track_lines(analysis.spans)
    for name, chunks in contents.items():
        write_chunks(directory / name, chunks)
    analysis.scores.write(directory / file_names.SCORES_NPZ)

    source = {
        "version": FORMAT_VERSION,
        "video": get_canonical_path(recording.files[0]),
        "warnings": warnings,
        "listed_as": recording.name if recording.is_listed else None,
        "files": {get_canonical_path(path): compute_checksum(path) for path in recording.files},
        "lesson": recording.model_dump(mode="json", include=_RECORDED_FIELDS)
        | {
            "paths": list(map(get_canonical_path, recording.files)),
            "video_tracks": [video.track for video in playlist.videos],
        },
        "method": method,
        "fingerprint": fingerprint,
        "outputs": sorted(path.name for path in directory.iterdir()),
    }
    write_chunks(directory / file_names.SOURCE_JSON, _format_source(source))


def update_extra_columns(directory: Path, recording: Recording, labels: Sequence[str]) -> None:
    """Rewrite a current lesson's tables if the manifest's other columns have changed."""
    source = read_source_record(directory)
    if list(source["lesson"]["extra_columns"].items()) == list(recording.extra_columns.items()):
        return
    source["lesson"]["extra_columns"] = recording.extra_columns
    results = read_lesson_results(directory, recording.name)
    contents = _format_tables(replace(results, extra_columns=recording.extra_columns), labels)
    for name, chunks in (contents | {file_names.SOURCE_JSON: _format_source(source)}).items():
        with replace_atomically(directory / name) as temporary_path:
            write_chunks(temporary_path, chunks)


def _run_analysis(
    directory: Path,
    analyzer: Analyzer,
    recording: Recording,
    playlist: Playlist,
    method: MethodRecord,
    on_progress: Callable[[float], None],
) -> Analysis:
    """Analyse `recording`, and draw annotated.mp4 in a second pass if it is requested."""
    # Imported here so that reading results does not load PyTorch.
    from classpulse.recordings.analyzer import AnalysisCallbacks
    from classpulse.recordings.annotation import TrackedFrameSpool, write_annotated_video

    options = OutputOptions(**method["options"])
    if not options.annotate:
        callbacks = AnalysisCallbacks(on_progress)
        return analyzer.analyze_recording(recording, playlist, callbacks, teacher=options.teacher)
    with closing(TrackedFrameSpool(directory)) as spool:
        callbacks = AnalysisCallbacks(on_progress, spool.add_frame)
        analysis = analyzer.analyze_recording(
            recording, playlist, callbacks, teacher=options.teacher
        )
        fps = method["settings"]["analysis_fps"]
        write_annotated_video(
            directory / file_names.ANNOTATED_MP4,
            spool.read_frames(),
            analysis.spans,
            fps=fps,
            offset=recording.start,
            source_frames=playlist.read_frames(fps) if options.over_video else (),
        )
    return analysis


def _format_tables(results: LessonResults, labels: Sequence[str]) -> dict[str, Iterable[str]]:
    tables = LessonTables([results], labels)
    return {
        file_names.INTERVALS_CSV: tables.build_interval_table().iter_csv(),
        file_names.INSTANCES_CSV: tables.build_instance_table().iter_csv(),
    }


def _format_source(source: dict[str, Any]) -> Iterable[str]:
    return [json.dumps(source, indent=1), "\n"]


def _format_track_lines(spans: Iterable[CountedSpan]) -> Iterator[str]:
    for span in spans:
        for person in span.list_people():
            line = {
                "t": round((span.start + span.end) / 2, 3),
                "track": person.track,
                "box": [round(coordinate, 1) for coordinate in person.box],
                "behavior": person.prediction,
                "role": person.role,
            }
            yield json.dumps(line) + "\n"


def write_chunks(path: Path, chunks: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.writelines(chunks)


def read_lesson_results(directory: Path, name: str) -> LessonResults:
    """Read the lesson in `directory` under `name`. Results of 0.1.0 have no instances."""
    intervals = read_intervals(directory)
    for interval in intervals:
        for item in (interval, *(interval.parts or ())):
            item.room = name
    has_instances = (directory / file_names.INSTANCES_CSV).exists()
    instances = read_instances(directory) if has_instances else []
    extra_columns = read_source_record(directory).get("lesson", {}).get("extra_columns", {})
    return LessonResults(name, intervals, instances, extra_columns)


def read_intervals(directory: Path) -> list[Interval]:
    path = directory / file_names.INTERVALS_JSONL
    try:
        return [Interval.model_validate_json(line) for line in read_text(path).split("\n") if line]
    except ValidationError:
        raise _create_damaged_file_error(path) from None


def read_instances(directory: Path) -> list[Instance]:
    """Read instances.csv. It stores no identities, so every `person_id` is 0."""
    path = directory / file_names.INSTANCES_CSV
    try:
        _header, *rows = filter(None, csv.reader(io.StringIO(read_text(path), newline="")))
        return [
            Instance(0, behavior, float(start), float(end), float(seconds))
            for _version, _lesson, behavior, start, end, seconds, *_ in rows
        ]
    except ValueError, csv.Error:
        raise _create_damaged_file_error(path) from None


def _create_damaged_file_error(path: Path) -> ClasspulseError:
    return ClasspulseError(f"{path} is damaged: analyse it again with --force.")
