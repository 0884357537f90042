"""Clips of one person each: in directories by class, or listed in a CSV file."""

from pathlib import Path

from classpulse.inputs.tables import Row, find_table, read_text
from classpulse.inputs.times import parse_offset
from classpulse.schemas.errors import ClasspulseError
from classpulse.training.data.footage import Footage, Person
from classpulse.training.data.formats.common import ReadOptions
from classpulse.video.discovery import find_videos

_SYNONYMS = {"behaviour": "behavior", "label": "behavior", "class": "behavior", "room": "group"}
_SEGMENT_FPS = 10
"""The resolution at which `start` and `end` are stored."""


def read_clip_directories(directory: Path, options: ReadOptions) -> list[Footage]:
    """Read CLASS/clip.mp4, or CLASS/GROUP/clip.mp4 where the room or the person is known."""
    footage = []
    for video in find_videos(directory).videos:
        *parents, _ = video.relative_to(directory).parts
        if not parents:
            raise ClasspulseError(f"{video} has no class: move it to a directory named for one.")
        cells = {"behavior": parents[0], "group": "/".join(parents[1:]) or directory.name}
        footage.append(_build_clip(video, cells, options))
    return footage


def read_clip_list(path: Path, options: ReadOptions) -> list[Footage]:
    """Read columns `file` and `behavior`; optionally `group`, `original_label` and `model_label`.

    With `start` and `end`, a row labels only that segment, and a file may have many rows.
    """
    rows = find_table(read_text(path), str(path), _is_header, _SYNONYMS)
    if rows is None:
        raise ClasspulseError(f"{path} has no header row with the columns `file` and `behavior`.")
    whole_clips, segmented_clips = [], {}
    for row in rows:
        with row.annotate_errors():
            if not row["file"] or not (row["behavior"] or row["model_label"]):
                raise ClasspulseError("a row needs both a file and a behavior.")
            group = row.get_required("group") if "group" in row.cells else path.parent.name
            video = path.parent / row["file"].replace("\\", "/")
            if not video.is_file():
                raise ClasspulseError(f"there is no file {video}.")
            clip = _build_clip(video, row.cells | {"group": group}, options)
            if row["start"] or row["end"]:
                if video not in segmented_clips:
                    update = {"kind": "tubes", "fps": _SEGMENT_FPS, "people": {}}
                    segmented_clips[video] = clip.model_copy(update=update)
                _label_segment(segmented_clips[video], clip.people[0][0], row)
            else:
                whole_clips.append(clip)
    return [*whole_clips, *segmented_clips.values()]


def _is_header(columns: set[str]) -> bool:
    return "file" in columns and bool({"behavior", "model_label"} & columns)


def _label_segment(footage: Footage, person: Person, row: Row) -> None:
    start, end = (
        round(parse_offset(row.get_required(column)) * _SEGMENT_FPS) for column in ("start", "end")
    )
    if end <= start:
        raise ClasspulseError("`end` must be after `start`.")
    person.instance += f"@{start}"
    footage.people |= {frame: [person] for frame in range(start, end)}


def _build_clip(video: Path, cells: dict[str, str], options: ReadOptions) -> Footage:
    behavior, model_label = cells.get("behavior"), cells.get("model_label")
    person = Person(
        behavior=options.resolve_label(behavior) if behavior else None,
        model_label=options.resolve_label(model_label) if model_label else None,
        original=cells.get("original_label") or behavior or "",
        instance=str(video),
    )
    return Footage(kind="clip", path=video, group=cells["group"], people={0: [person]})
