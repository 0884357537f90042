"""Finding the videos in a directory by their content."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from classpulse.schemas.errors import ClasspulseError
from classpulse.video.containers import is_still_image, open_container
from classpulse.video.tracks import list_decodable_tracks

_VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".mxf"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".vob", ".ogv", ".dav", ".dv"),
    *(".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"),
}
"""A file with one of these is listed even if it is unreadable, so that the cause is reported."""
_PLAYLIST_FORMATS = {"concat", "dash", "hls"}
"""Their segments are files of their own."""


class DirectoryListing(NamedTuple):
    videos: list[Path]
    other_files: list[Path]


def find_videos(
    directory: Path, is_excluded: Callable[[Path], bool] = lambda path: False
) -> DirectoryListing:
    """Classify the files under `directory`, in sorted order. Hidden files are not videos."""
    listing = DirectoryListing([], [])
    for path in sorted(directory.rglob("*")):
        if not path.is_dir() and not is_excluded(path):
            is_hidden = any(part.startswith(".") for part in path.relative_to(directory).parts)
            is_video = not is_hidden and _is_video(path)
            (listing.videos if is_video else listing.other_files).append(path)
    return listing


def _is_video(path: Path) -> bool:
    if path.suffix.lower() in _VIDEO_SUFFIXES:
        return True
    try:
        with open_container(path) as container:
            streams = list_decodable_tracks(container).values()
            return container.format.name not in _PLAYLIST_FORMATS and any(
                # Formats that are guessed from the suffix alone find no size in other data.
                stream.codec_context.width and not is_still_image(path, container, stream)
                for stream in streams
            )
    except ClasspulseError:
        return False
