"""`classpulse teaching`: print the default teaching file."""

import click


@click.command()
def teaching() -> None:
    """Print the default stages, lesson templates and strategies, as a file to edit."""
    from classpulse.schemas.teaching import DEFAULT_TEACHING_PATH

    click.echo(DEFAULT_TEACHING_PATH.read_bytes(), nl=False)
