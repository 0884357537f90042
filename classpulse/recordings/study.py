"""The tables and files that combine all lessons of an output directory."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from classpulse.recordings import file_names
from classpulse.recordings.output_directories import find_lesson_directories, read_source_record
from classpulse.recordings.provenance import MethodRecord
from classpulse.recordings.results import read_lesson_results, write_chunks
from classpulse.recordings.tables import FORMAT_VERSION, LessonTables
from classpulse.schemas.atomic_files import replace_atomically


def read_study_tables(directories: Sequence[Path], labels: Sequence[str] = ()) -> LessonTables:
    """Each lesson is named after its directory, which is unique."""
    lessons = [read_lesson_results(directory, directory.name) for directory in directories]
    return LessonTables(lessons, labels)


def write_combined_files(output_directory: Path, labels: Sequence[str]) -> str | None:
    """Write COMBINED_FILES. Return a warning if a file of the user's has one of their names."""
    foreign_names = find_foreign_names(output_directory)
    warning = None
    if foreign_names:
        warning = f"{output_directory / foreign_names[0]} was not written by classpulse, so "
        if foreign_names != [file_names.STAGES_CSV]:  # a usual name for a table of stage times
            return warning + "no tables were combined"
        warning += "the table per stage was not written"
    directories = find_lesson_directories(output_directory)
    tables = read_study_tables(directories, labels)
    names = [name for name in file_names.COMBINED_FILES if name not in foreign_names]
    contents: dict[str, Iterable[str]] = {
        file_names.RUN_JSON: [json.dumps(_build_run_record(directories, names), indent=1), "\n"],
        file_names.INTERVALS_CSV: tables.build_interval_table().iter_csv(),
        file_names.LESSONS_CSV: tables.build_lesson_table().iter_csv(),
        file_names.INSTANCES_CSV: tables.build_instance_table().iter_csv(),
        file_names.STAGES_CSV: tables.build_stage_table().iter_csv(),
    }
    for name in names:
        with replace_atomically(output_directory / name) as temporary_path:
            write_chunks(temporary_path, contents[name])
    return warning


def find_foreign_names(output_directory: Path) -> list[str]:
    """Return the names in COMBINED_FILES that exist, but that classpulse did not write."""
    names = file_names.COMBINED_FILES
    written_names: Sequence[str] = ()
    with suppress(OSError, ValueError, TypeError, AttributeError):
        record = json.loads((output_directory / file_names.RUN_JSON).read_bytes())
        if "made_by" in record:  # 0.2.0 lists no outputs, and wrote no table per stage
            written_names = record.get("outputs") or list(set(names) - {file_names.STAGES_CSV})
    return [n for n in names if n not in written_names and (output_directory / n).exists()]


def _build_run_record(directories: Sequence[Path], outputs: Sequence[str]) -> dict[str, Any]:
    """Return run.json: each source record, with `method` as an index into the distinct methods."""
    sources = {directory.name: read_source_record(directory) for directory in directories}
    methods: list[MethodRecord] = []
    for source in sources.values():
        if method := source.pop("method", None):
            if method not in methods:
                methods.append(method)
            source["method"] = methods.index(method)
    return {
        "version": FORMAT_VERSION,
        "made_by": "classpulse",
        "methods": methods,
        "lessons": sources,
        "outputs": outputs,
    }
