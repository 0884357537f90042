"""`classpulse tokens`: add, list and revoke."""

import json
import sys
from difflib import get_close_matches

import click

from classpulse.cli import options
from classpulse.cli.service.client import Client, pass_client, quote_segment
from classpulse.cli.service.output import print_json, print_table
from classpulse.schemas.names import clean_name


@click.group()
def tokens() -> None:
    """Issue, list and revoke tokens."""


def _question_unknown_rooms(client: Client, rooms: tuple[str, ...]) -> None:
    """Ask at a terminal; only warn in a script, which may add the room's camera afterwards."""
    items = client.request_json("GET", "/v1/rooms")["items"]
    known_rooms = {clean_name(item["room"]) for item in items}
    unknown_rooms = [room for room in rooms if clean_name(room) not in known_rooms]
    for room in unknown_rooms:
        matches = get_close_matches(room.lower(), known_rooms, n=1, cutoff=0.5)
        hint = f" Did you mean {matches[0]!r}?" if matches else ""
        click.echo(f"Warning: there is no room {room!r} yet.{hint}", err=True)
    if unknown_rooms and sys.stdin.isatty():
        click.confirm("Issue the token anyway?", abort=True, err=True)


@tokens.command()
@click.argument("name")
@click.option(
    "--role", default="reader", show_default=True, type=click.Choice(["reader", "teacher", "admin"])
)
@click.option(
    "--room", "rooms", multiple=True, help="Limit the token to this room. May be repeated."
)
@options.as_json
@pass_client
def add(client: Client, name: str, role: str, rooms: tuple[str, ...], as_json: bool) -> None:
    """Print a new token. It cannot be shown again."""
    if rooms:
        _question_unknown_rooms(client, rooms)
    body = {"name": name, "role": role, "rooms": rooms or None}
    issued = client.request_json("POST", "/v1/tokens", json=body)
    click.echo(json.dumps(issued) if as_json else issued["token"])


@tokens.command("list")
@options.as_json
@pass_client
def list_(client: Client, as_json: bool) -> None:
    """List the name, role and rooms of each token."""
    items = client.request_json("GET", "/v1/tokens")["items"]
    if as_json:
        print_json(items)
        return
    rows = [[item["name"], item["role"], ", ".join(item["rooms"] or ["all"])] for item in items]
    print_table(["name", "role", "rooms"], rows)


@tokens.command()
@click.argument("name")
@pass_client
def revoke(client: Client, name: str) -> None:
    """Revoke a token immediately."""
    client.request_json("DELETE", f"/v1/tokens/{quote_segment(name)}")
    click.echo(f"Revoked {name}.")
