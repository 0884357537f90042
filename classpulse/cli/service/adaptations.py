"""The `adapt` subcommand of `cameras` and of `rooms`."""

from pathlib import Path

import click

from classpulse.cli import options
from classpulse.cli.service.client import Client, pass_client, quote_segment


def create_adapt_command(noun: str, method: str, path_template: str) -> click.Command:
    """`path_template` has `{}` for the name of the camera or room."""

    @click.command("adapt", help=f"Give the {noun} a FILE from `classpulse adapt`, or remove it.")
    @click.argument("name", metavar=noun.upper())
    @click.argument("file", type=options.EXISTING_FILE, required=False)
    @click.option("--remove", is_flag=True, help="Use the model without an adaptation.")
    @pass_client
    def adapt(client: Client, name: str, file: Path | None, remove: bool) -> None:
        from classpulse.schemas.pipeline.adaptation import Adaptation

        if bool(file) == remove:
            raise click.UsageError("Give either FILE or --remove.")
        body = {"adaptation": Adaptation.read(file).model_dump() if file else None}
        client.request_json(method, path_template.format(quote_segment(name)), json=body)
        click.echo(f"Removed the adaptation of {name}." if remove else f"Adapted {name}.")

    return adapt
