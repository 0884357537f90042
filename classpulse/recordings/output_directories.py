"""Allocation and publication of the result directory of each lesson."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock

from classpulse.inputs.manifest import Recording
from classpulse.recordings.file_names import (
    ANNOTATED_MP4,
    COMBINED_FILES,
    LESSON_FILES,
    REVIEW_DIRECTORY,
    SOURCE_JSON,
    TRACKS_JSONL,
)
from classpulse.recordings.provenance import OutputOptions, get_canonical_path

_UNSAFE_NAME_CHARACTERS = re.compile(r'[\\/:*?"<>|\x00-\x1f]')
_MAX_NAME_LENGTH = 60
_STAGING_PREFIX, _STAGING_NAME, _LOCK_NAME = ".partial-", "results", "lock"


def read_source_record(directory: Path) -> dict[str, Any]:
    """Return the contents of source.json, or {} if `directory` holds no lesson's results."""
    try:
        source = json.loads((directory / SOURCE_JSON).read_bytes())
    except OSError, ValueError:
        return {}
    return source if isinstance(source, dict) and "video" in source else {}


def find_lesson_directories(output_directory: Path) -> list[Path]:
    return [path for path in sorted(output_directory.iterdir()) if read_source_record(path)]


class OutputDirectories:
    """Gives each lesson a directory: its name, or name-2, name-3, ... if that is in use.

    source.json identifies a directory's lesson, so a later run replaces only the same lesson.
    """

    def __init__(self, output_directory: Path, recordings: Sequence[Recording]) -> None:
        output_directory.mkdir(parents=True, exist_ok=True)
        self._output_directory = output_directory
        self._reserved_names = {_get_base_name(recording).casefold() for recording in recordings}
        self._remove_abandoned_directories()

    def add_existing_outputs(self, recording: Recording, options: OutputOptions) -> OutputOptions:
        """Also request the optional files that the lesson has, so that they stay up to date."""
        existing = _read_existing_outputs(self._select_directory(recording))
        annotation = options if options.annotate else existing
        return OutputOptions(
            tracks=options.tracks or existing.tracks,
            teacher=options.teacher,
            annotate=annotation.annotate,
            over_video=annotation.over_video,
        )

    def find_current_results(
        self, recording: Recording, fingerprint: str, options: OutputOptions
    ) -> Path | None:
        """Return the lesson's directory if it has the outputs of `options` for `fingerprint`."""
        directory = self._select_directory(recording)
        required_names = set(LESSON_FILES) - {TRACKS_JSONL, ANNOTATED_MP4}
        is_current = (
            read_source_record(directory).get("fingerprint") == fingerprint
            and all((directory / name).exists() for name in required_names)
            and _read_existing_outputs(directory) == options
        )
        return directory if is_current else None

    @contextmanager
    def create_staging_directory(self) -> Iterator[Path]:
        """Yield a hidden directory, which is deleted unless it is passed to `publish_results`."""
        with (
            tempfile.TemporaryDirectory(prefix=_STAGING_PREFIX, dir=self._output_directory) as root,
            FileLock(Path(root, _LOCK_NAME)),
        ):
            directory = Path(root, _STAGING_NAME)  # has default permissions; `root` has 0700
            directory.mkdir()
            yield directory

    def publish_results(self, staging_directory: Path, recording: Recording) -> Path:
        """Move the staged files into the lesson's directory, each atomically, and return it.

        `replace_atomically` does not apply: the destination is selected only now, because a
        concurrent run may take the name, and a user's files in an existing directory are kept.
        """
        while not (directory := self._select_directory(recording)).exists():
            try:
                return staging_directory.rename(directory)
            except OSError:
                if not directory.exists():  # otherwise a concurrent run took the name: retry
                    raise
        for name in LESSON_FILES:
            if (staging_directory / name).exists():
                (staging_directory / name).replace(directory / name)
            else:
                (directory / name).unlink(missing_ok=True)
        return directory

    def _remove_abandoned_directories(self) -> None:
        """Remove the staging directories of killed runs. A running one holds its lock."""
        for directory in self._output_directory.glob(f"{_STAGING_PREFIX}*/{_STAGING_NAME}"):
            with suppress(OSError):  # includes the lock's Timeout
                with FileLock(directory.parent / _LOCK_NAME, blocking=False):
                    shutil.rmtree(directory)
                shutil.rmtree(directory.parent)

    def _select_directory(self, recording: Recording) -> Path:
        name = base_name = _get_base_name(recording)
        numbered_names = (f"{base_name}-{number}" for number in count(2))
        alternatives = (
            candidate
            for candidate in numbered_names
            if candidate.casefold() not in self._reserved_names
        )
        while name.casefold() in (*COMBINED_FILES, REVIEW_DIRECTORY) or not _is_available(
            self._output_directory / name, recording
        ):
            name = next(alternatives)
        return self._output_directory / name


def _read_existing_outputs(directory: Path) -> OutputOptions:
    recorded = read_source_record(directory).get("method", {}).get("options", {})
    is_annotated = (directory / ANNOTATED_MP4).exists()
    return OutputOptions(
        tracks=(directory / TRACKS_JSONL).exists(),
        teacher=recorded.get("teacher", False),
        annotate=is_annotated,
        over_video=is_annotated and recorded.get("over_video", False),
    )


def _get_base_name(recording: Recording) -> str:
    if recording.is_listed:
        name = _UNSAFE_NAME_CHARACTERS.sub("-", recording.name)
        return name[:_MAX_NAME_LENGTH].strip(". ") or "lesson"
    video = recording.files[0]
    return video.stem if video.stem.strip(".") else video.name  # a stem may be ".."


def _is_available(directory: Path, recording: Recording) -> bool:
    """Return whether writing to `directory` would replace only the results of `recording`."""
    if source := read_source_record(directory):
        if recording.is_listed or source.get("listed_as"):
            return recording.is_listed and source.get("listed_as") == recording.name
        return source["video"] == get_canonical_path(recording.files[0])
    if directory.is_dir():
        return not any((directory / name).exists() for name in LESSON_FILES)
    return not directory.exists()
