"""`classpulse up`: the live service on this machine."""

import shlex
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import click

from classpulse.cli import options

if TYPE_CHECKING:
    from classpulse.serve_app.service import Service

# Names, not values: `--help` imports this module, and Windows has no SIGHUP.
_STOP_SIGNAL_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")
_REDIS_CHECK_PERIOD_SECONDS = 1


@click.command()
@click.option("--port", type=int, help="Port of the HTTP API.  [default: 8000]")
@options.data_dir
@options.config
@click.option("--source", help="A camera for this run: a video file, a camera URL, or `simulated`.")
def up(config: Path | None, **arguments: Any) -> None:
    """Run the live service until Ctrl-C."""
    from classpulse.schemas.settings import load_settings
    from classpulse.serve_app.service import run_service

    settings = load_settings(config, **arguments)
    _set_stop_handler(_raise_interrupt)
    click.echo("Starting...")
    with suppress(KeyboardInterrupt), run_service(settings) as service:
        _set_stop_handler(_raise_interrupt)  # Ray replaced the handler while starting.
        click.echo(_format_startup_message(service))
        while True:
            time.sleep(_REDIS_CHECK_PERIOD_SECONDS)
            if service.redis:
                service.redis.restart_if_exited()
    click.echo("Stopped.")


def _set_stop_handler(handler: Any) -> None:
    for name in _STOP_SIGNAL_NAMES:
        signal.signal(getattr(signal, name), handler)


def _raise_interrupt(*_: Any) -> None:
    """Ignore further stop signals, so that they cannot interrupt the shutdown."""
    _set_stop_handler(signal.SIG_IGN)
    raise KeyboardInterrupt


def _format_startup_message(service: Service) -> str:
    settings = service.settings
    address = settings.local_url
    lines = [f"classpulse is up at {address}"]
    curl = "curl"
    if settings.require_token and settings.token:
        token_expression = "$CLASSPULSE_TOKEN"
        if service.token_file:
            lines.append(f"The token is in {service.token_file}")
            token_expression = f"$(cat {shlex.quote(str(service.token_file))})"
        if sys.stdout.isatty():  # Never write the token to a log.
            lines.append(
                f"Open the dashboard: {address}/#token={quote(settings.token.get_secret_value())}"
            )
        curl += f' -H "Authorization: Bearer {token_expression}"'
    if camera := service.startup_camera:
        description = camera.url
        if camera.simulated:
            description = "a SIMULATED class (no camera, no real people)"
        lines += [
            f'\nRoom "{camera.room}" shows {description}.',
            f"An interval ends every {settings.interval_seconds} s. Read them:",
            f"  {curl} {address}/v1/rooms/{quote(camera.room, safe='')}/intervals",
        ]
    lines += [
        "\nAdd a camera in the dashboard, or:",
        f"  {curl} -H 'Content-Type: application/json' {address}/v1/cameras \\",
        """    -d '{"id": "front", "room": "7b", "url": "rtsp://USER:PASSWORD@HOST/PATH"}'""",
        "\nFor a report on a recording: classpulse analyze lesson.mp4 --out results",
        "\nCtrl-C stops it.",
    ]
    return "\n".join(lines)
