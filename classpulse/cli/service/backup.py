"""`classpulse backup`: write cameras, history, lessons, tokens and the audit log to one file."""

from collections import Counter
from pathlib import Path

import click

from classpulse.cli import options
from classpulse.schemas.errors import ClasspulseError


def format_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{kind} {count}" for kind, count in counts.items()) or "nothing"


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@options.data_dir
@options.config
def backup(file: Path, data_dir: Path | None, config: Path | None) -> None:
    """Write a backup, whether or not the service is running."""
    from classpulse.cluster.local.store_connection import open_store
    from classpulse.schemas.settings import load_settings
    from classpulse.store.backup import write_backup

    with open_store(load_settings(config, data_dir=data_dir)) as store:
        try:
            counts = write_backup(store, file)
        except OSError as error:
            raise ClasspulseError(f"Cannot write {file}: {error.strerror}.") from None
    click.echo(f"Wrote {file}: {format_counts(counts)}.")
    if counts["cameras"]:
        click.echo("The cameras' addresses need the secret_key, which is not in it: keep that too.")
