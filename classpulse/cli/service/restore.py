"""`classpulse restore`: merge a backup into the store."""

from pathlib import Path

import click

from classpulse.cli import options
from classpulse.cli.service.backup import format_counts


@click.command()
@click.argument("file", type=options.EXISTING_FILE)
@click.option("--old-key", type=options.EXISTING_FILE, help="File with the backup's secret_key.")
@options.data_dir
@options.config
def restore(file: Path, old_key: Path | None, data_dir: Path | None, config: Path | None) -> None:
    """Merge a backup into the service. For each setting or deletion, the later decision wins."""
    from pydantic import SecretStr

    from classpulse.cluster.local.store_connection import open_store
    from classpulse.inputs.tables import read_text
    from classpulse.schemas.settings import load_settings
    from classpulse.store.cameras import Cameras
    from classpulse.store.restore import restore_backup

    secret_key = old_key and SecretStr(read_text(old_key).strip())
    with open_store(load_settings(config, data_dir=data_dir), create=True) as store:
        source_cameras = Cameras(store.redis, secret_key, 0) if secret_key else store.cameras
        with store.audit.record_change("restore", "history.restore", file.name):
            counts = restore_backup(store, file, source_cameras)
    undecryptable_count = counts.pop("locked", 0)
    deleted_count, overlapping_count = counts.pop("deleted", 0), counts.pop("overlapping", 0)
    click.echo(f"Added: {format_counts(counts)}.")
    if deleted_count:
        click.echo(f"Removed {deleted_count} records that were deleted before this backup.")
    if overlapping_count:
        click.echo(f"Warning: skipped {overlapping_count} lessons that overlap others.", err=True)
    if undecryptable_count:
        click.echo(
            f"Warning: {undecryptable_count} cameras were stored under another secret_key. Run "
            "this again with --old-key, or give each its url again.",
            err=True,
        )
