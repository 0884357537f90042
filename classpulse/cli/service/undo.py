"""`classpulse undo`: revert a recent change."""

import click

from classpulse.cli.service.client import Client, pass_client, quote_segment


@click.command()
@click.argument("undo_id", metavar="ID")
@pass_client
def undo(client: Client, undo_id: str) -> None:
    """Revert a change of the last 10 minutes, by the ID that it printed or sent as Undo-Id."""
    client.request_json("POST", f"/v1/undo/{quote_segment(undo_id)}")
    click.echo("Undone.")
