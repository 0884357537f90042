"""The `classpulse` command. Each subcommand imports its heavy libraries only when it runs."""

from importlib import import_module
from typing import Any

import click

from classpulse import __version__
from classpulse.schemas.errors import ClasspulseError

COMMANDS = {
    **dict.fromkeys(("analyze", "review", "adapt", "agree"), "offline"),
    **dict.fromkeys(("up", "doctor", "cameras", "rooms", "watch", "export"), "service"),
    **dict.fromkeys(("timetable", "teaching", "tokens", "undo", "backup", "restore"), "service"),
    **dict.fromkeys(("extract", "train", "evaluate"), "offline"),
}
"""Subpackage of each subcommand, in the order of `--help`."""


class _LazyGroup(click.Group):
    """Imports the subcommand `name` on demand, from the module `name.py` of its subpackage."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"{__name__}.{COMMANDS[cmd_name]}.{cmd_name}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ClasspulseError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_LazyGroup)
@click.version_option(__version__, prog_name="classpulse")
def main() -> None:
    """Class-level counts of raised hands, phone use, sleeping and standing from cameras."""
