"""`classpulse review`: label a sample of the results, to correct them and give them error bars."""

import getpass
import secrets
import signal
import socket
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from classpulse.schemas.errors import ClasspulseError

if TYPE_CHECKING:
    from classpulse.review.results import Review
    from classpulse.review.session import ReviewSession

_DIRECTORY = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("results", type=_DIRECTORY)
@click.option("--reviewer", help="The name stored with each answer. Default: your login name.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any free port.")
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@click.option("--summary", is_flag=True, help="Write and print the results, without the page.")
@click.option(
    "--coco", metavar="DIR", type=_DIRECTORY, help="Export labels and whole frames. Shows faces."
)
def review(
    results: Path,
    reviewer: str | None,
    port: int,
    no_browser: bool,
    summary: bool,
    coco: Path | None,
) -> None:
    """Check a sample of `analyze`'s RESULTS, for corrected shares with error bars."""
    from classpulse.review.coco import COCO_JSON, export_coco
    from classpulse.review.outputs import write_outputs
    from classpulse.review.session import ReviewSession

    session = ReviewSession(results)
    if coco:
        click.echo(f"Wrote {export_coco(session, coco)} labels to {coco / COCO_JSON}.")
        return
    if not summary:
        _serve_page(session, reviewer or getpass.getuser(), port, open_browser=not no_browser)
    _print_review(write_outputs(session), session.directory)


def _serve_page(session: ReviewSession, reviewer: str, port: int, *, open_browser: bool) -> None:
    import uvicorn

    from classpulse.review.clips import open_video
    from classpulse.review.server import HOST, create_app

    for lesson in session.lessons:  # report a missing video before any answer is given
        for file_index in range(len(lesson.file_offsets)):
            open_video(lesson, file_index)
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise ClasspulseError(f"Cannot listen on port {port}: {error.strerror}") from None
    with listener, session.lock_labels():
        token = secrets.token_urlsafe(24)
        config = uvicorn.Config(create_app(session, reviewer, token), log_level="warning")
        url = f"http://{HOST}:{listener.getsockname()[1]}/#token={token}"
        click.echo(f"Review at {url}\nEvery answer is saved. Press Ctrl+C to finish.")
        if open_browser:
            webbrowser.open(url)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):  # uvicorn raises the signal again after it has stopped
            uvicorn.Server(config).run([listener])


def _print_review(review: Review, directory: Path) -> None:
    from classpulse.review.results import STUDY_SCOPE

    if not review.answers:
        click.echo("These results have no answers yet.")
        return
    for row in review.estimates:
        if row["scope"] == STUDY_SCOPE:
            cells = (_format_estimate(row, name) for name in ("corrected", "precision", "recall"))
            click.echo(f"{row['behavior']}: counted {row['time_share']:.1%}, {', '.join(cells)}")
    click.echo(f"\n{review.methods}\n")
    if review.ignore_zones:
        click.echo(f"{len(review.ignore_zones)} ignored zones are suggested in ignore_zones.csv.")
    click.echo(f"The tables are in {click.format_filename(directory)}. The reports are updated.")


def _format_estimate(row: dict[str, Any], name: str) -> str:
    if row[name] is None:
        return f"{name} unknown"
    return f"{name} {row[name]:.1%} ({row[f'{name}_low']:.1%} to {row[f'{name}_high']:.1%})"
