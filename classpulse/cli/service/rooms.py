"""`classpulse rooms`: list the rooms and their current counts, or remove one."""

from typing import Any

import click
from click.core import ParameterSource

from classpulse.cli import options
from classpulse.cli.service.adaptations import create_adapt_command
from classpulse.cli.service.client import Client, pass_client, quote_segment
from classpulse.cli.service.output import format_room_counts, print_json, print_table


@click.group(invoke_without_command=True)
@options.as_json
@pass_client
def rooms(client: Client, as_json: bool) -> None:
    """List the rooms, with their cameras, lesson and current counts; or remove one."""
    context = click.get_current_context()
    if context.invoked_subcommand is None:
        _print_rooms(client.request_json("GET", "/v1/rooms")["items"], as_json)
    elif ParameterSource.COMMANDLINE in map(context.get_parameter_source, context.params):
        # An ignored --url would remove the room from another service.
        raise click.UsageError(f"Give the options after `{context.invoked_subcommand}`.")


def _print_rooms(items: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        print_json(items)
        return
    rows = [
        [
            room["room"],
            f"{room['states'].count('streaming')}/{len(room['states'])}",
            room["lesson"] and (room["lesson"]["title"] or "running"),
            format_room_counts(room),
        ]
        for room in items
    ]
    print_table(["room", "streaming", "lesson", "now"], rows)


@rooms.command()
@click.argument("room")
@click.confirmation_option("--yes", prompt="Delete the room's timetable, lessons and history?")
@pass_client
def remove(client: Client, room: str) -> None:
    """Remove a room that has no camera, with its timetable, lessons and history."""
    with client.open_stream("POST", f"/v1/rooms/{quote_segment(room)}/remove") as response:
        undo_id = response.headers["Undo-Id"]
    click.echo(f"Removed {room}. To undo it within 10 minutes: classpulse undo {undo_id}")


rooms.add_command(create_adapt_command("room", "PUT", "/v1/rooms/{}/options"))
