"""`classpulse cameras`: add, change, list, move, remove and import."""

import json
from pathlib import Path
from typing import Any

import click

from classpulse.cli import options
from classpulse.cli.service.adaptations import create_adapt_command
from classpulse.cli.service.client import Client, UnreachableError, pass_client, quote_segment
from classpulse.cli.service.output import print_json, print_table
from classpulse.schemas.errors import ClasspulseError

_COLUMNS = ["id", "room", "state", "url", "reason"]


@click.group()
def cameras() -> None:
    """Add, change, list, move, remove and import cameras."""


def _print_cameras(items: list[dict[str, Any]]) -> None:
    print_table(_COLUMNS, [[camera[column] for column in _COLUMNS] for camera in items])


def _print_camera(camera: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(camera)
    else:
        _print_cameras([camera])


@cameras.command()
@click.argument("camera_id", metavar="ID")
@click.argument("camera_url", metavar="URL")
@click.option("--room", required=True)
@click.option("--username", help="Prompts for the password, which keeps it off the command line.")
@click.option("--area", help="The part of the room that it covers, if other cameras cover others.")
@options.add_video_options
@options.as_json
@pass_client
def add(client: Client, camera_id: str, camera_url: str, as_json: bool, **fields: Any) -> None:
    """Add one camera."""
    if fields["username"]:
        fields["password"] = click.prompt("Password", hide_input=True, err=True)
    body = {"id": camera_id, "url": camera_url}
    body |= {name: value for name, value in fields.items() if value not in (None, "")}
    camera = client.request_json("POST", "/v1/cameras", json=body)
    _print_camera(camera, as_json)


@cameras.command()
@click.argument("camera_id", metavar="ID")
@options.add_video_options
@click.option("--reset-video", is_flag=True, help="First clear the four options above.")
@click.option("--reset-pin", is_flag=True, help="Trust the TLS certificate that it presents next.")
@options.as_json
@pass_client
def change(
    client: Client, camera_id: str, reset_video: bool, reset_pin: bool, as_json: bool, **fields: Any
) -> None:
    """Change one camera's video options, or reset its pinned certificate."""
    body = {name: value for name, value in fields.items() if value is not None or reset_video}
    body |= {"certificate_pin": None} if reset_pin else {}
    camera = client.request_json("PATCH", f"/v1/cameras/{quote_segment(camera_id)}", json=body)
    _print_camera(camera, as_json)


@cameras.command("list")
@options.as_json
@pass_client
def list_(client: Client, as_json: bool) -> None:
    """List each camera's state and its reason."""
    items = client.request_json("GET", "/v1/cameras")["items"]
    if as_json:
        print_json(items)
    else:
        _print_cameras(items)


@cameras.command()
@click.argument("camera_id", metavar="ID")
@options.as_json
@pass_client
def remove(client: Client, camera_id: str, as_json: bool) -> None:
    """Remove one camera. Its room's history is kept."""
    client.request_json("DELETE", f"/v1/cameras/{quote_segment(camera_id)}")
    click.echo(json.dumps({"removed": camera_id}) if as_json else f"Removed {camera_id}.")


@cameras.command()
@click.argument("camera_id", metavar="ID")
@click.option("--room", required=True, help="Its new room.")
@click.option("--area", default="main", show_default=True, help="The part of that room it covers.")
@options.as_json
@pass_client
def move(client: Client, camera_id: str, room: str, area: str, as_json: bool) -> None:
    """Move one camera to another room. The old room's history stays there."""
    body = {"room": room, "area": area}
    camera = client.request_json("PATCH", f"/v1/cameras/{quote_segment(camera_id)}", json=body)
    if as_json:
        print_json(camera)
    else:
        _print_cameras([camera])


@cameras.command("import")
@click.argument("table", type=options.EXISTING_FILE)
@options.as_json
@pass_client
def import_(client: Client, table: Path, as_json: bool) -> None:
    """Add cameras from a CSV with the columns id, room and url. Invalid rows are skipped."""
    from classpulse.inputs.camera_list import build_camera_request, read_camera_rows

    added_ids, errors = [], []
    for row in read_camera_rows(table):
        try:
            with row.annotate_errors():
                camera = client.request_json("POST", "/v1/cameras", json=build_camera_request(row))
            added_ids.append(camera["id"])
        except UnreachableError:
            raise
        except ClasspulseError as error:
            errors.append(str(error))
            if not as_json:
                click.echo(f"Error: {error}", err=True)
    if as_json:
        print_json({"added": added_ids, "errors": errors})
    else:
        click.echo(f"Added {len(added_ids)} cameras; {len(errors)} rows were refused.")
    if errors:
        raise SystemExit(1)


cameras.add_command(create_adapt_command("camera", "PATCH", "/v1/cameras/{}"))
