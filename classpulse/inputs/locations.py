"""Matches a room to the location field of a timetable, which may list several locations."""

import re

from classpulse.schemas.names import normalize_name

_SEPARATOR = re.compile(r"[;,|\n]| / ")
_ONLINE = re.compile(r"://|\b(?:teams|zoom|webex|skype|google meet|online)\b")
_DECORATION = re.compile(r"^(?:class)?room | \([^()]*\)$")


def list_physical_locations(text: str) -> frozenset[str]:
    """Return the normalised locations in `text`, without online meetings."""
    parts = map(normalize_name, _SEPARATOR.split(text))
    return frozenset(part for part in parts if part and not _ONLINE.search(part))


def includes_room(text: str, room: str) -> bool:
    """Return whether `text` is `room`, or lists it, as in `Teams Meeting; Room 7b (30 seats)`."""
    name = normalize_name(room)
    parts = map(normalize_name, (text, *text.split(";"), *_SEPARATOR.split(text)))
    return any(name in (part, _DECORATION.sub("", part), f"room {part}") for part in parts)
