"""Continuous footage with one file of `frame id x y w h` rows (action tubes) per behaviour."""

from collections import defaultdict
from pathlib import Path

import av

from classpulse.schemas.errors import ClasspulseError
from classpulse.training.data.footage import Footage, Person, list_images
from classpulse.training.data.formats.common import ReadOptions, parse_box, read_numeric_rows
from classpulse.video.discovery import find_videos
from classpulse.video.files import VideoFile

_FALLBACK_FPS = 25


def find_tube_files(directory: Path) -> list[Path]:
    return sorted(
        path
        for path in directory.rglob("*")
        if path.suffix.lower() == ".txt" and path.stem.lower() not in ("readme", "license")
    )


def read_tubes(directory: Path, options: ReadOptions) -> list[Footage]:
    """Read one directory per recording: a video or a directory of frames, and BEHAVIOUR.txt files.

    Frame numbers start at 1, or at 0 if any row has 0. A person in no tube is `other`.
    """
    recordings = defaultdict(list)
    for path in find_tube_files(directory):
        recordings[path.parent].append(path)
    return [_read_recording(parent, paths, options) for parent, paths in recordings.items()]


def _read_recording(directory: Path, tube_paths: list[Path], options: ReadOptions) -> Footage:
    rows = [
        (path, location, row)
        for path in tube_paths
        for location, row in read_numeric_rows(path, ("frame", "id", "x", "y", "w", "h"))
    ]
    first_frame = min([1, *(row[0] for *_, row in rows)])
    people = defaultdict(list)
    for path, location, (frame, tube_id, x, y, width, height, *_) in rows:
        if frame < 0 or not frame.is_integer():
            raise ClasspulseError(f"{location}: {frame:g} is not a frame number.")
        people[int(frame - first_frame)].append(
            Person(
                box=parse_box(x, y, width, height, location),
                behavior=options.resolve_label(path.stem),
                original=path.stem,
                instance=f"{path}#{tube_id:g}",
            )
        )
    source, fps = _find_frame_source(directory, options)
    return Footage(
        kind="tubes", path=source, group=directory.name, people=people, fps=fps, rest_are_other=True
    )


def _find_frame_source(directory: Path, options: ReadOptions) -> tuple[Path, float]:
    """Return the recording's video or directory of frames, and its frame rate."""
    sources = find_videos(directory).videos or [
        path for path in (directory, *directory.iterdir()) if path.is_dir() and list_images(path)
    ]
    if len(sources) != 1:
        raise ClasspulseError(
            f"{directory} has tube files, so it needs exactly one video or directory of frames; "
            f"it has {len(sources)}."
        )
    (source,) = sources
    if source.is_file():
        VideoFile(source)  # raises a ClasspulseError with the cause if it is not a video
        with av.open(source) as container:
            return source, float(container.streams.video[0].average_rate or _FALLBACK_FPS)
    if options.fps is None:
        raise ClasspulseError(f"{source} is a directory of frames: give their rate with --fps.")
    return source, options.fps
