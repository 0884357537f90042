"""`classpulse watch`: print one room's live counts."""

import json
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import click

from classpulse.cli import options
from classpulse.cli.service.client import Client, UnreachableError, pass_client, quote_segment
from classpulse.cli.service.output import format_room_counts

_RECONNECT_TIMEOUT_SECONDS = 120
_RECONNECT_DELAY_SECONDS = 1


@click.command()
@click.argument("room")
@click.option("--count", type=click.IntRange(1), help="Stop after this many updates.")
@options.as_json
@pass_client
def watch(client: Client, room: str, count: int | None, as_json: bool) -> None:
    """Print a room's counts each second, and its suggestions, until Ctrl-C."""
    printed_suggestions = set()
    with suppress(KeyboardInterrupt):
        for event_json in islice(_stream_events(client, room), count):
            if as_json:
                click.echo(event_json)
                continue
            event = json.loads(event_json)
            local_time = time.strftime("%X", time.localtime(event["t"]))
            click.echo(f"{local_time}  {format_room_counts(event)}")
            for suggestion in event["suggestions"]:
                key = (suggestion["strategy"], suggestion["end"])
                if key not in printed_suggestions:
                    printed_suggestions.add(key)
                    click.echo(f"  {suggestion['observation']}. {suggestion['advice']}")
                    click.echo(f"  {suggestion['evidence']}")


def _stream_events(client: Client, room: str) -> Iterator[str]:
    """Yield each event's JSON, reconnecting for up to `_RECONNECT_TIMEOUT_SECONDS`.

    A failure of the first connection raises immediately.
    """
    last_received_time = -math.inf
    while True:
        try:
            with client.open_stream("GET", f"/v1/rooms/{quote_segment(room)}/events") as response:
                for line in response.iter_lines():
                    last_received_time = time.monotonic()
                    if line.startswith("data: "):
                        yield line.removeprefix("data: ")
        except UnreachableError:
            if time.monotonic() - last_received_time > _RECONNECT_TIMEOUT_SECONDS:
                raise
        time.sleep(_RECONNECT_DELAY_SECONDS)
