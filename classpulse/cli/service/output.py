"""Terminal output that the service commands share."""

import json
from typing import Any

import click

_UNLIMITED_WIDTH = 100_000
"""Console width that keeps each table row on one line, so that IDs and URLs can be copied."""


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=1))


def print_table(header: list[str], rows: list[list[Any]]) -> None:
    """Print left-aligned columns. None is shown as `-`, and rich markup is not interpreted."""
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*("-" if cell is None else str(cell) for cell in row))
    console = Console(width=_UNLIMITED_WIDTH, markup=False, emoji=False, highlight=False)
    with console.capture() as capture:
        console.print(table)
    # rich pads the last column, which would wrap short rows in a narrow terminal.
    for line in capture.get().splitlines():
        click.echo(line.rstrip())


def format_room_counts(room: dict[str, Any]) -> str:
    """Summarize the current counts of a `Room` response in one line."""
    snapshot = room["now"]
    if snapshot is None:
        return "not seen"
    suffix = " (simulated)" if room["simulated"] else ""
    if snapshot["counts"] is None:
        return f"{snapshot['students']} students, too few for figures{suffix}"
    counts = (
        f"{behavior.replace('_', ' ')} {'not measured' if count is None else count}"
        for behavior, count in snapshot["counts"].items()
    )
    return f"{snapshot['students']} students{suffix}: {', '.join(counts)}"
