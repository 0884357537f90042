"""Parsers for user-supplied offsets, times of day, dates and time zones."""

import re
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo, available_timezones

from dateutil import parser

from classpulse.schemas.api.lessons import MAX_LESSON_SECONDS
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.names import normalize_name

_SECONDS_PER_UNIT = {
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds", "ss.msec"), 1.0),
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600.0),
}
_COLON_FORM = re.compile(r"(?:(\d{1,2}):)?(\d{1,3}):([0-5]?\d(?:[.,]\d+)?)(?: ?s| min)?")
_DECIMAL = re.compile(r"(?:\d{1,15}(?:\.\d*)?|\.\d+)(?:e[+-]?\d{1,2})?")
_QUANTITY = re.compile(r"(\d+(?:[.,]\d+)?) ?([a-z]+) ?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_MAX_LENGTH = 50
_CLOCK = re.compile(
    r"(?P<hour>\d{1,2})(?:[:.h]?(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.0+)?)?)?"
    r" ?(?:(?P<half>[ap])\.? ?m|(?P<suffix>h|hrs|uhr))?"
)
_RANGE_SEPARATOR = re.compile(r"[-~\u2013\u2014]| to ")
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SERIAL_EPOCH = date(1899, 12, 30)
"""Day 0 of spreadsheets' serial dates."""


def parse_offset(text: str, unit: str = "", decimal_separator: str | None = None) -> float:
    """Return seconds from `90`, `90,5`, `1:30` (minutes and seconds), `0:01:30.5` or `1m 30s`.

    `unit` applies to a bare number. `decimal_separator` decides `1,200`; None rejects it.
    """
    value = normalize_name(text) if len(text) <= _MAX_LENGTH else ""
    if match := _COLON_FORM.fullmatch(value):
        seconds = 3600 * int(match[1] or 0) + 60 * int(match[2]) + float(match[3].replace(",", "."))
        return 60 * seconds if unit in ("h:mm", "hh:mm") and not match[1] else seconds
    if _DECIMAL.fullmatch(number := _normalize_number(value, decimal_separator)):
        if unit not in _SECONDS_PER_UNIT and not unit.endswith((":ss", ":ss.ms")):
            raise ClasspulseError(f"{text!r} has the unit {unit!r}: use s, ms or min.")
        return round(float(number) * _SECONDS_PER_UNIT.get(unit, 1), 6)
    quantities = _QUANTITY.findall(value)
    has_known_units = all(suffix in _SECONDS_PER_UNIT for _, suffix in quantities)
    if quantities and has_known_units and not _QUANTITY.sub("", value):
        return sum(parse_offset(number, suffix, decimal_separator) for number, suffix in quantities)
    raise ClasspulseError(f"{text!r} is not a time: write seconds, MM:SS or H:MM:SS.")


def _normalize_number(value: str, decimal_separator: str | None) -> str:
    """Remove thousands separators, and replace a decimal comma."""
    if match := _AMBIGUOUS.fullmatch(value):
        if match[1] == "," and decimal_separator is None:
            raise ClasspulseError(
                f"{value!r} could be {value.replace(',', '')} or {value.replace(',', '.')}: "
                "write one of those."
            )
        is_grouped = match[1] != (decimal_separator or ".")
        return value.replace(match[1], "" if is_grouped else ".")
    if match := _GROUPED.fullmatch(value):
        value = value.replace(match[1], "")
    return value.replace(",", ".")


def detect_decimal_separator(values: Iterable[tuple[str, str]]) -> str | None:
    """Return the separator that all unambiguous (value, unit) pairs imply, or None."""
    separators = set()
    for value, unit in values:
        if match := _AMBIGUOUS.fullmatch(value):
            seconds_if_grouped = int(value.replace(match[1], "")) * _SECONDS_PER_UNIT.get(unit, 1)
            if seconds_if_grouped > MAX_LESSON_SECONDS:
                separators.add(match[1])
        elif match := re.fullmatch(r"([\d.,:' ]*)([.,])\d+", value):
            is_grouping = match[2] in match[1]
            separators.add(".,".replace(match[2], "") if is_grouping else match[2])
    return separators.pop() if len(separators) == 1 else None


def parse_time_of_day(text: str) -> time:
    match = _CLOCK.fullmatch(normalize_name(text).replace("noon", "12 pm"))
    if match and (match["minute"] or match["half"] or match["suffix"]):
        hour, minute, second = (int(part or 0) for part in match.group("hour", "minute", "second"))
        half = match["half"]
        if hour < (13 if half else 24) and minute < 60 and second < 60:
            return time(hour % 12 + 12 * (half == "p") if half else hour, minute, second)
    raise ClasspulseError(f"{text!r} is not a time of day: write 14:30 or 2:30 pm.")


def parse_time_range(text: str) -> tuple[time, time]:
    """Parse `9:00-9:45`. In `1:00-1:45 pm`, the suffix applies to both times."""
    parts = [part.strip() for part in _RANGE_SEPARATOR.split(normalize_name(text))]
    if len(parts) != 2:
        raise ClasspulseError(f"{text!r} is not a range of times: write 9:00-9:45.")
    end = parse_time_of_day(parts[1])
    if parts[1].endswith("m") and re.fullmatch(r"(?:0?[1-9]|1[0-2])(?:[:.]\d\d)?", parts[0]):
        morning, afternoon = (parse_time_of_day(parts[0] + half) for half in ("am", "pm"))
        return afternoon if afternoon < end else morning, end
    return parse_time_of_day(parts[0]), end


def parse_weekdays(text: str) -> list[int]:
    """Return 0 for Monday to 6 for Sunday, from `Mon`, `Mon, Wed` or `Mon-Fri`; [] otherwise."""
    weekdays: set[int] = set()
    for item in re.split(r"[,;/&+|]| and ", normalize_name(text).removeprefix("every ")):
        bounds = [_find_weekday(name) for name in _RANGE_SEPARATOR.split(item)]
        first, last = bounds[0], bounds[-1]
        if first is None or last is None:
            return []
        if len(bounds) == 2:
            weekdays.update((first + step) % 7 for step in range((last - first) % 7 + 1))
        elif None in bounds:
            return []
        else:
            weekdays.update(bound for bound in bounds if bound is not None)
    return sorted(weekdays)


def _find_weekday(text: str) -> int | None:
    name = text.strip(" .").removesuffix("s")
    matches = (index for index, day in enumerate(_DAYS) if len(name) > 1 and day.startswith(name))
    return next(matches, None)


def detect_day_first(dates: list[str]) -> bool | None:
    """Return whether `dates` put the day before the month; None if ambiguous or inconsistent."""
    orders = set()
    for text in dates:
        if match := re.match(r"\D*(\d{1,2})([./-]) ?(\d{1,2})\D", text):
            first, second = int(match[1]), int(match[3])
            if first > 12 or second > 12 or match[2] == ".":
                orders.add(second <= 12)
    return orders.pop() if len(orders) == 1 else None


def parse_date(text: str, day_first: bool | None = None) -> date:
    normalized = re.sub("[年月]", "-", normalize_name(text)).replace("日", "")
    if re.fullmatch(r"[3-6]\d{4}(?:\.0+)?", normalized):
        return _SERIAL_EPOCH + timedelta(days=float(normalized))
    if re.match(r"\D*\d{4}", normalized):
        day_first = False
    try:
        # Parsing with two defaults detects a missing part, and with two orders an ambiguity.
        candidates = {
            parser.parse(normalized, default=default, dayfirst=order, ignoretz=True).date()
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
            for order in ((False, True) if day_first is None else (day_first,))
        }
    except ValueError, OverflowError:
        raise ClasspulseError(f"{text!r} is not a date: write it as 2027-01-31.") from None
    if len(candidates) > 1:
        raise ClasspulseError(f"{text!r} could be several dates: write it as 2027-01-31.")
    return candidates.pop()


def parse_time_zone(text: str) -> ZoneInfo:
    try:
        return ZoneInfo(text)
    except KeyError, ValueError, OSError:
        for name in available_timezones():
            if name.casefold() == text.casefold():
                return ZoneInfo(name)
    raise ClasspulseError(f"{text!r} is not a time zone: write one such as Europe/Berlin.")
