"""`classpulse export`: a room's history as CSV or JSON."""

import os
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from zoneinfo import available_timezones

import click

from classpulse.cli import options
from classpulse.cli.service.client import Client, pass_client, quote_segment
from classpulse.schemas.atomic_files import replace_atomically
from classpulse.schemas.errors import ClasspulseError


@click.command()
@click.argument("room")
@click.option("--from", "first_date", metavar="DATE", help="The first day, in local time.")
@click.option("--to", "last_date", metavar="DATE", help="The last day, inclusive.")
@click.option("--timezone", help="Of the dates and local times.  [default: this machine's]")
@click.option("--step", type=click.IntRange(1), metavar="S", help="A multiple of the interval.")
@click.option(
    "--out", "output_path", type=click.Path(dir_okay=False, path_type=Path), help="Default: stdout."
)
@options.as_json
@pass_client
def export(
    client: Client,
    room: str,
    first_date: str | None,
    last_date: str | None,
    timezone: str | None,
    step: int | None,
    output_path: Path | None,
    as_json: bool,
) -> None:
    """Export a room's intervals, as CSV unless --json is given."""
    from classpulse.inputs.times import parse_time_zone

    time_zone = parse_time_zone(timezone) if timezone else None
    start = _parse_local_midnight(first_date, time_zone)
    end = _parse_local_midnight(last_date, time_zone, day_offset=1)
    if start is not None and end is not None and end <= start:
        raise ClasspulseError(f"--from {first_date} is after --to {last_date}.")
    params = {
        "start": start,
        "end": end,
        "timezone": timezone or _find_system_time_zone(),
        "step": step,
        "format": "json" if as_json else "csv",
    }
    with client.open_stream("GET", f"/v1/rooms/{quote_segment(room)}/export", params) as response:
        if output_path is None:
            for chunk in response.iter_bytes():
                click.echo(chunk, nl=False)
            return
        try:
            with (
                replace_atomically(output_path) as temporary_path,
                temporary_path.open("wb") as file,
            ):
                file.writelines(response.iter_bytes())
        except OSError as error:
            raise ClasspulseError(f"Cannot write {output_path}: {error.strerror}.") from None


def _find_system_time_zone() -> str | None:
    """Return the IANA name that TZ or /etc/localtime gives, or None."""
    setting = os.environ.get("TZ") or os.path.realpath("/etc/localtime")
    name = setting.removeprefix(":").rpartition("zoneinfo/")[2]
    return name if name in available_timezones() else None


def _parse_local_midnight(
    date_text: str | None, time_zone: tzinfo | None, day_offset: int = 0
) -> float | None:
    """Return the Unix time at which the day `day_offset` days after `date_text` begins."""
    from classpulse.inputs.times import parse_date

    if date_text is None:
        return None
    day = parse_date(date_text) + timedelta(day_offset)
    return datetime(day.year, day.month, day.day, tzinfo=time_zone).timestamp()
