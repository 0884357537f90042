"""Parser for a study's manifest: each lesson's files, trim times, zones and stages."""

from pathlib import Path

from pydantic import BaseModel

from classpulse.inputs.headers import build_synonyms
from classpulse.inputs.offsets import OffsetParser
from classpulse.inputs.stages import read_stages
from classpulse.inputs.tables import Row, read_bytes, read_table
from classpulse.inputs.video_columns import VIDEO_SYNONYMS, read_video_options
from classpulse.inputs.zones import VIEW_SYNONYMS, read_view
from classpulse.schemas.api.lessons import Mark
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.names import clean_name
from classpulse.schemas.pipeline.video_options import VideoOptions
from classpulse.schemas.pipeline.views import View
from classpulse.schemas.teaching import Teaching

_OPTIONAL_SYNONYMS = {
    **build_synonyms(
        start="trim_start start_time", end="trim_end end_time", stages="stages_file stage_file"
    ),
    **VIEW_SYNONYMS,
    **VIDEO_SYNONYMS,
}
_SYNONYMS = _OPTIONAL_SYNONYMS | build_synonyms(
    lesson="name id lesson_id lesson_name",
    files="file video videos path file_name file_path video_file video_path recording",
)


class Recording(BaseModel):
    """One lesson. Times are offsets into the concatenation of its files."""

    name: str
    files: list[Path]
    start: float = 0
    end: float | None = None
    view: View = View()
    marks: list[Mark] = []
    video_options: VideoOptions = VideoOptions()
    extra_columns: dict[str, str] = {}
    """The manifest's other columns, such as `school`, in order and by their original headers."""
    is_listed: bool = False
    """Whether it comes from a manifest; otherwise it is named after its file."""


def read_manifest(path: Path, teaching: Teaching) -> list[Recording]:
    """Return one recording per lesson. Rows with the same lesson list its files, in order."""
    rows = read_table(read_bytes(path), str(path), ("lesson", "files"), _SYNONYMS)
    lessons: dict[str, list[Row]] = {}
    for row in rows:
        with row.annotate_errors():
            row.get_required("files")
            lessons.setdefault(clean_name(row.get_required("lesson")), []).append(row)
    offsets = OffsetParser(rows, ("start", "end"))
    return [
        _build_recording(name, lesson_rows, path.parent, offsets, teaching)
        for name, lesson_rows in lessons.items()
    ]


def _build_recording(
    name: str, rows: list[Row], directory: Path, offsets: OffsetParser, teaching: Teaching
) -> Recording:
    merged = _merge_optional_cells(name, rows)
    with merged.annotate_errors():
        file_names = [file for row in rows for file in row["files"].split("|") if file.strip()]
        files = [_resolve_path(directory, file) for file in file_names]
        if not files:
            raise ClasspulseError(f"lesson {name} lists no file.")
        if len(set(files)) < len(files):
            raise ClasspulseError(f"lesson {name} lists a file twice.")
        start = offsets.parse_optional(merged, "start") or 0
        end = offsets.parse_optional(merged, "end")
        if end is not None and end <= start:
            raise ClasspulseError("the lesson ends before it starts.")
        stages = merged["stages"]
        return Recording(
            name=name,
            files=files,
            start=start,
            end=end,
            view=read_view(merged),
            marks=read_stages(_resolve_path(directory, stages), teaching) if stages else [],
            video_options=read_video_options(merged),
            extra_columns=_collect_extra_columns(rows),
            is_listed=True,
        )


def _resolve_path(directory: Path, text: str) -> Path:
    return directory / text.strip().strip('"').replace("\\", "/")


def _merge_optional_cells(name: str, rows: list[Row]) -> Row:
    cells: dict[str, str] = {}
    for row in rows:
        for column in filter(row.get_optional, dict.fromkeys(_OPTIONAL_SYNONYMS.values())):
            if cells.setdefault(column, row[column]) != row[column]:
                raise ClasspulseError(
                    f"{row.location}: lesson {name} already has another {column}."
                )
    return Row(rows[0].location, cells, columns=rows[0].columns)


def _collect_extra_columns(rows: list[Row]) -> dict[str, str]:
    """Return the unknown columns by header. A lesson's differing values are joined with `|`."""
    extra_columns: dict[str, str] = {}
    for column in rows[0].columns.values():
        if column.name not in _SYNONYMS.values():
            values = dict.fromkeys(clean_name(row[column.name]) for row in rows)
            header = column.name if column.label in extra_columns else column.label
            extra_columns[header] = "|".join(filter(None, values))
    return extra_columns
