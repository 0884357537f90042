"""Options and parameter types that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.names import normalize_class_name

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
EXISTING_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)

config = click.option("--config", type=EXISTING_FILE, help="Settings, as a TOML file.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
data_dir = click.option(
    "--data-dir",
    type=click.Path(path_type=Path),
    help="Directory for cameras, history and secrets.",
)


_VIDEO_OPTIONS = (
    ("--frame-rate", "FPS", "Frames per second, for a file without timing."),
    ("--pixel-aspect", "RATIO", "Width over height of a stored pixel: 2 for half-width video."),
    ("--rotation", "DEGREES", "Turn clockwise by 0, 90, 180 or 270. Default: inferred."),
    ("--video-track", "N", "The video track that shows the room, from 1. Default: inferred."),
)


def add_video_options[F: Callable[..., Any]](command: F) -> F:
    """Add one option per field of `VideoOptions`."""
    for name, metavar, help_text in reversed(_VIDEO_OPTIONS):
        option = click.option(name, metavar=metavar, callback=_parse_video_option, help=help_text)
        command = option(command)
    return command


def _parse_video_option(_context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    from classpulse.schemas.pipeline.video_options import VideoOptions

    try:
        return getattr(VideoOptions.parse_fields({str(option.name): text}), str(option.name))
    except ClasspulseError as error:
        raise click.BadParameter(str(error)) from None


def create_rename_option(name: str, help_text: str) -> Any:
    """Return a repeatable OLD=NEW option whose value is a dictionary of class names."""
    return click.option(
        name, multiple=True, metavar="OLD=NEW", callback=_parse_renames, help=help_text
    )


def _parse_renames(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> dict[str, str]:
    pairs = [[normalize_class_name(name) for name in value.split("=")] for value in values]
    if any(len(pair) != 2 or not all(pair) for pair in pairs):
        raise click.BadParameter("write it as OLD=NEW")
    return {pair[0]: pair[1] for pair in pairs}
