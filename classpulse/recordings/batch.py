"""A run over several lessons, which brings an output directory up to date."""

import errno
import gc
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from classpulse.inputs.manifest import Recording
from classpulse.models.card import read_labels
from classpulse.recordings.output_directories import OutputDirectories, read_source_record
from classpulse.recordings.playlist import Playlist
from classpulse.recordings.provenance import (
    MethodRecord,
    OutputOptions,
    build_method_record,
    compute_fingerprint,
)
from classpulse.recordings.results import update_extra_columns, write_lesson_results
from classpulse.recordings.selection import Reporter
from classpulse.recordings.study import write_combined_files
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.adaptation import Adaptation
from classpulse.schemas.settings import Settings

if TYPE_CHECKING:
    from classpulse.recordings.analyzer import Analyzer

_STORAGE_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT)


class BatchRun:
    """Loads the models when the first lesson needs them. `force` analyses current lessons too."""

    def __init__(
        self,
        settings: Settings,
        options: OutputOptions,
        reporter: Reporter,
        *,
        force: bool,
        adaptation: Adaptation | None = None,
    ) -> None:
        self._settings, self._options, self._reporter = settings, options, reporter
        self._force, self._labels = force, read_labels(settings)
        self._adaptation = adaptation

    def analyze_recordings(self, recordings: Sequence[Recording], output_directory: Path) -> None:
        """Raises ClasspulseError if no further lesson can be analysed or written."""
        # Open every file first, so that an invalid one is reported before hours of analysis.
        lessons = []
        for recording in recordings:
            try:
                lessons.append((recording, Playlist.from_recording(recording)))
            except ClasspulseError as error:
                self._reporter.on_error(str(error))
        if not lessons:
            return
        try:
            directories = OutputDirectories(output_directory, [lesson[0] for lesson in lessons])
        except OSError as error:
            raise ClasspulseError(f"Cannot create {output_directory}: {error.strerror}") from None
        method = build_method_record(self._settings, self._options, self._adaptation)
        try:
            for recording, playlist in lessons:
                self._update_lesson(recording, playlist, directories, method)
            if warning := write_combined_files(output_directory, self._labels):
                self._reporter.on_warning(warning)
        except OSError as error:
            raise ClasspulseError(
                f"Cannot write to {output_directory}: {error.strerror}. Finished lessons are "
                "kept, and the same command resumes."
            ) from None

    @cached_property
    def _analyzer(self) -> Analyzer:
        from classpulse.recordings.analyzer import Analyzer

        analyzer = Analyzer(self._settings, self._adaptation)
        gc.freeze()  # otherwise each full collection traverses every object that PyTorch imported
        return analyzer

    def _update_lesson(
        self,
        recording: Recording,
        playlist: Playlist,
        directories: OutputDirectories,
        method: MethodRecord,
    ) -> None:
        options = directories.add_existing_outputs(recording, self._options)
        method = method | {"options": options.model_dump()}
        fingerprint = compute_fingerprint(recording, method)
        directory = directories.find_current_results(recording, fingerprint, options)
        if directory and not self._force:
            update_extra_columns(directory, recording, self._labels)
        elif not (directory := self._analyze_lesson(recording, playlist, directories, method)):
            return
        for warning in read_source_record(directory).get("warnings", ()):
            self._reporter.on_warning(f"{recording.files[0]}: {warning}")
        self._reporter.on_result(directory)

    def _analyze_lesson(
        self,
        recording: Recording,
        playlist: Playlist,
        directories: OutputDirectories,
        method: MethodRecord,
    ) -> Path | None:
        """Return the lesson's directory, or None after reporting an error of this lesson alone."""
        analyzer, total = self._analyzer, round(playlist.declared_duration) or None
        try:
            with (
                directories.create_staging_directory() as staging_directory,
                tqdm(desc=recording.name, total=total, unit="s", disable=None) as progress,
            ):
                write_lesson_results(
                    staging_directory,
                    analyzer,
                    recording,
                    playlist,
                    method,
                    on_progress=lambda t: progress.update(round(t) - progress.n),
                )
                return directories.publish_results(staging_directory, recording)
        except ClasspulseError as error:
            self._reporter.on_error(str(error))
        except OSError as error:
            if error.errno in _STORAGE_FULL_ERRORS:
                raise
            self._reporter.on_error(
                f"{recording.files[0]}: cannot write its results: {error.strerror}"
            )
        return None
