"""The event of a coding, independent of its file format."""

import re
from pathlib import PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote

from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.names import clean_name, normalize_class_name, normalize_name

CODED, UNCODED = "coded", "uncoded"
"""Reserved codes, for the time that the coder did and did not observe."""
CODER_COLUMNS = ("coder", "rater", "observer", "annotator")
_CODER_IN_TIER = re.compile(rf"(?:{'|'.join(CODER_COLUMNS)})[ _-]?[^\W_]+", re.IGNORECASE)
_COUNT = re.compile(r"(\d{1,4})(?:[.,]0+)?")


class Event(NamedTuple):
    behavior: str
    start: float
    end: float
    """Equal to `start` for a point event."""
    student_count: int | None = None
    """None if it is not given, which counts as 1."""
    subject: str = ""
    """BORIS's subject or ELAN's tier."""
    coder: str = ""
    lesson: str = ""
    """From a `lesson` column."""
    document: str = ""
    """BORIS's observation ID, or the stem of an ELAN document in an export of several."""
    media: str = ""
    """The stem of the coded video."""
    source: str = ""
    """The file, and the sheet or document in it. One source has one coder, unless it names them."""


def create_tier_event(tier: str, value: str, start: float, end: float) -> Event:
    """Interpret a value on a tier: a code, or else nothing or a count of the tier's behaviour."""
    check_time_order(start, end)
    coder = _CODER_IN_TIER.search(clean_name(tier))
    subject = _CODER_IN_TIER.sub("", clean_name(tier)).strip(" _-@()") or tier
    count = parse_count(value) if _COUNT.fullmatch(normalize_name(value)) else None
    behavior = normalize_class_name(value if value and count is None else subject)
    return Event(behavior, start, end, count, subject, coder[0] if coder else "")


def check_time_order(start: float, end: float) -> None:
    if not start <= end:
        raise ClasspulseError("the event ends before it starts.")


def parse_count(text: str) -> int:
    if not (match := _COUNT.fullmatch(normalize_name(text))):
        raise ClasspulseError(f"{text!r} is not a number of students.")
    return int(match[1])


def get_file_stem(path: str) -> str:
    """Return the stem of a Windows path, a POSIX path or a file URL."""
    return PureWindowsPath(unquote(path) if path.startswith("file:") else path).stem
