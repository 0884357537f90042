"""The recordings that a run's arguments name."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from classpulse.inputs.manifest import Recording, read_manifest
from classpulse.recordings import file_names
from classpulse.recordings.output_directories import read_source_record
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.video_options import VideoOptions
from classpulse.schemas.teaching import Teaching
from classpulse.video.discovery import find_videos
from classpulse.video.files import VideoFile
from classpulse.video.interpolation import UnknownFrameRateError
from classpulse.video.live.urls import redact_url

_MAX_LISTED_SUFFIXES = 6


@dataclass(frozen=True)
class Reporter:
    """Receives a run's messages. After an error, the other lessons are still analysed."""

    on_error: Callable[[str], None]
    on_warning: Callable[[str], None]
    on_note: Callable[[str], None]
    on_result: Callable[[Path], None] = lambda directory: None


def collect_recordings(
    videos: Sequence[str],
    manifest: Path | None,
    options: VideoOptions,
    teaching: Teaching,
    reporter: Reporter,
) -> list[Recording]:
    """Return the lessons of `manifest`, and one per video in the files and directories `videos`.

    `options` fills in what a manifest's row omits. Among several lessons, its `frame_rate` applies
    only to those that have no timing, because it would override the others' timestamps.
    """
    recordings = list(read_manifest(manifest, teaching)) if manifest else []
    paths = [path for name in dict.fromkeys(videos) for path in _expand_argument(name, reporter)]
    recordings += [
        Recording(name=os.fsencode(path.stem).decode(errors="replace"), files=[path])
        for path in dict.fromkeys(paths)
    ]
    for recording in recordings:
        fields = recording.video_options.model_dump(exclude_none=True)
        if options.frame_rate and len(recordings) > 1 and not _lacks_timing(recording):
            fields.setdefault("frame_rate", None)
        recording.video_options = options.model_copy(update=fields)
    return recordings


def _lacks_timing(recording: Recording) -> bool:
    with suppress(ClasspulseError):  # reported when the lesson is opened
        try:
            for path in recording.files:
                VideoFile(path)
        except UnknownFrameRateError:
            return True
    return False


def _expand_argument(argument: str, reporter: Reporter) -> list[Path]:
    if "://" in argument:
        reporter.on_error(f"{redact_url(argument)}: not a file. For cameras, use `classpulse up`")
        return []
    if not Path(argument).is_dir():
        return [Path(argument)]
    videos, other_files = find_videos(Path(argument), is_excluded=_is_result_file)
    if not videos:
        reporter.on_error(f"{argument}: a directory with no video in it")
    elif other_files:
        counts = Counter(path.suffix.lower() or "without suffix" for path in other_files)
        kinds = [f"{count} {suffix}" for suffix, count in counts.most_common(_MAX_LISTED_SUFFIXES)]
        kinds += ["..."] * (len(counts) > len(kinds))
        summary = f"{len(other_files)} ({', '.join(kinds)})"
        reporter.on_note(f"{argument}: files skipped as hidden or not videos: {summary}")
    return videos


def _is_result_file(path: Path) -> bool:
    """Return whether an earlier run wrote `path`, in an output directory among the videos."""
    if path.name == file_names.ANNOTATED_MP4:
        return True
    if path.name in file_names.LESSON_FILES and read_source_record(path.parent):
        return True
    return path.name in file_names.COMBINED_FILES and (path.parent / file_names.RUN_JSON).exists()
