"""`classpulse doctor`: diagnose the installation and suggest fixes."""

import json
from pathlib import Path

import click

from classpulse.cli import options


@click.command()
@click.argument("camera_url", metavar="[URL]", required=False)
@click.option("--username", help="The camera's user name. Prompts for the password.")
@options.data_dir
@options.config
@options.as_json
def doctor(
    camera_url: str | None,
    username: str | None,
    data_dir: Path | None,
    config: Path | None,
    as_json: bool,
) -> None:
    """Check the weights, Redis, Ray, the GPU and, given its URL, a camera."""
    from classpulse.cluster.diagnostics import run_checks
    from classpulse.schemas.settings import load_settings

    settings = load_settings(config, data_dir=data_dir)
    password = click.prompt("Password", hide_input=True, err=True) if username else None
    results = []
    for result in run_checks(settings, (camera_url, username, password) if camera_url else None):
        results.append(result)
        if not as_json:
            click.echo(f"{'ok' if result.ok else 'FAULT':<6}{result.part:<9}{result.message}")
    if as_json:
        click.echo(json.dumps([result.to_json() for result in results], indent=1))
    if not all(result.ok for result in results):
        raise SystemExit(1)
