"""`classpulse timetable`: import a room's timetable."""

import json
import time
from pathlib import Path

import click

from classpulse.cli import options
from classpulse.cli.service.client import Client, pass_client, quote_segment


@click.command()
@click.argument("room")
@click.argument("file", type=options.EXISTING_FILE)
@click.option("--timezone", metavar="ZONE", help="For times without a zone, e.g. Europe/Berlin.")
@options.as_json
@pass_client
def timetable(client: Client, room: str, file: Path, timezone: str | None, as_json: bool) -> None:
    """Import a CSV, .xlsx or iCalendar timetable. The room is then analysed only in lessons."""
    path, params = f"/v1/rooms/{quote_segment(room)}/timetable", {"timezone": timezone}
    planned = client.request_json("PUT", path, params=params, content=file.read_bytes())
    start, end = (time.strftime("%F %R", time.localtime(planned[key])) for key in ("first", "last"))
    summary = f"Planned {planned['lessons']} lessons, from {start} to {end}."
    click.echo(json.dumps(planned) if as_json else summary)
