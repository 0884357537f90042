"""Parsers for a manual coding of lessons: a table, an ELAN document or a BORIS project."""

from pathlib import Path

from classpulse.inputs.coding.boris import parse_boris_project
from classpulse.inputs.coding.elan import parse_elan_document, parse_elan_export
from classpulse.inputs.coding.event_tables import parse_event_tables
from classpulse.inputs.coding.events import Event
from classpulse.inputs.tables import decode_text, read_bytes
from classpulse.schemas.errors import ClasspulseError

__all__ = ["Event", "read_coding"]


def read_coding(path: Path, time_unit: str = "") -> list[Event]:
    """Return the events in `path`. `time_unit` applies to numbers whose column names no unit."""
    data, name = read_bytes(path), str(path)
    if path.suffix.lower() == ".eaf":
        events = list(parse_elan_document(data, name))
    elif path.suffix.lower() == ".boris":
        events = parse_boris_project(decode_text(data, name), name)
    else:
        table_events = parse_event_tables(data, name, time_unit)
        events = parse_elan_export(data, name, time_unit) if table_events is None else table_events
    if not events:
        raise ClasspulseError(f"{path} holds no events: it needs the columns behavior, start, end.")
    return events
