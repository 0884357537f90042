"""`classpulse analyze`: write intervals and a report for each recorded lesson."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal, NoReturn

import click

from classpulse.cli import options


@click.command()
@click.argument("videos", metavar="[VIDEO or DIRECTORY]...", nargs=-1)
@click.option(
    "--out",
    "output_directory",
    required=True,
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Output directory: one subdirectory per lesson, and combined tables.",
)
@click.option(
    "--manifest", type=options.EXISTING_FILE, help="A CSV of lessons, with files, trims and zones."
)
@click.option("--stages", type=options.EXISTING_FILE, help="A CSV of the video's stages.")
@click.option("--tracks", is_flag=True, help="Also write tracks.jsonl: each person, each second.")
@click.option("--teacher", is_flag=True, help="Also describe the teacher's behaviour.")
@click.option("--annotate", is_flag=True, help="Also write a video of skeletons and labels.")
@click.option("--over-video", is_flag=True, help="Annotate the source frames. Shows faces.")
@click.option("--interval", type=int, metavar="S", help="Seconds per interval. Default: 30.")
@click.option("--model", type=options.EXISTING_FILE, help="Weights made by `train`.")
@click.option(
    "--adaptation", "adaptation_path", type=options.EXISTING_FILE, help="A file made by `adapt`."
)
@click.option("--exact", is_flag=True, help="Skip no part of any analysed frame. Slower.")
@click.option("--force", is_flag=True, help="Also analyse lessons whose results are up to date.")
@options.add_video_options
@options.config
def analyze(
    videos: tuple[str, ...],
    output_directory: Path,
    manifest: Path | None,
    stages: Path | None,
    interval: int | None,
    model: Path | None,
    adaptation_path: Path | None,
    exact: bool,
    force: bool,
    config: Path | None,
    **flags: Any,
) -> None:
    """Count behaviours in recorded lessons. Run it again to resume."""
    if not videos and not manifest:
        raise click.UsageError("Give a video, a directory of videos, or --manifest.")
    from classpulse.inputs.stages import read_stages
    from classpulse.models.adaptation import load_adaptation
    from classpulse.models.card import read_labels
    from classpulse.recordings.batch import BatchRun
    from classpulse.recordings.provenance import OutputOptions
    from classpulse.recordings.selection import Reporter, collect_recordings
    from classpulse.review.outputs import refresh_outputs
    from classpulse.schemas.pipeline.video_options import VideoOptions
    from classpulse.schemas.settings import load_settings
    from classpulse.schemas.teaching import load_teaching

    errors = []

    def report_error(message: str) -> None:
        errors.append(message)
        _print_message("Error", message)

    reporter = Reporter(
        report_error,
        partial(_print_message, "Warning"),
        partial(_print_message, "Note"),
        lambda directory: click.echo(click.format_filename(directory)),
    )
    video_options = VideoOptions(**{name: flags.pop(name) for name in VideoOptions.model_fields})
    settings = load_settings(config, interval_seconds=interval, model=model, exact=exact or None)
    teaching = load_teaching(settings.teaching, read_labels(settings))
    recordings = collect_recordings(videos, manifest, video_options, teaching, reporter)
    if stages and (manifest or len(recordings) > 1):
        raise click.UsageError("--stages is for one video. For several, use a manifest's column.")
    if stages and recordings:
        recordings[0].marks = read_stages(stages, teaching)
    adaptation = load_adaptation(adaptation_path, settings)
    run = BatchRun(settings, OutputOptions(**flags), reporter, force=force, adaptation=adaptation)
    with exit_on_termination():
        run.analyze_recordings(recordings, output_directory)
        refresh_outputs(output_directory)
    if errors:
        raise SystemExit(1)


@contextmanager
def exit_on_termination() -> Iterator[None]:
    """Raise SystemExit on SIGTERM and SIGHUP, so that unfinished results are deleted."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        numbers = []

    def set_handlers(handler: Any) -> None:
        for number in numbers:
            signal.signal(number, handler)

    def raise_exit(number: int, _: object) -> NoReturn:
        set_handlers(signal.SIG_IGN)  # a second signal would interrupt the deletion
        raise SystemExit(128 + number)

    set_handlers(raise_exit)
    try:
        yield
    finally:
        set_handlers(signal.SIG_DFL)


def _print_message(severity: Literal["Error", "Warning", "Note"], message: str) -> None:
    click.echo(f"{severity}: {click.format_filename(message)}", err=True)
