"""Maps the cells of a header row to column names and units."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from classpulse.schemas.names import clean_name, normalize_class_name

_UNIT_SUFFIX = re.compile(
    r"(.+?)(?:_?[(\[](.*)[)\]]"
    r"|_(?:in_)?(s|secs?|seconds|ms|msec|milliseconds|min|mins|minutes|hh:mm:ss\.ms|ss\.msec))"
)


class Column(NamedTuple):
    name: str
    label: str
    """The header as written."""
    unit: str = ""


def build_synonyms(**alternatives: str) -> dict[str, str]:
    """Map each keyword, and each of its space-separated alternatives, to that keyword."""
    return {word: name for name, words in alternatives.items() for word in (name, *words.split())}


def parse_header(cells: list[str], synonyms: Mapping[str, str]) -> list[Column]:
    """Return one column per cell, with unique names; a cell without text has the name "".

    Of synonymous columns, the one with the canonical name gets that name, and else the first.
    """
    names = {word.replace("_", ""): name for word, name in synonyms.items()}
    columns = [_parse_column(clean_name(cell), names) for cell in cells]
    own_names = [normalize_class_name(column.label) for column in columns]
    used_names: set[str] = set()
    for index in sorted(range(len(cells)), key=lambda i: columns[i].name != own_names[i]):
        if columns[index].name in used_names:
            name = own_names[index]
            name = f"{name}_{index + 1}" if name in used_names else name
            columns[index] = columns[index]._replace(name=name)
        if columns[index].name:
            used_names.add(columns[index].name)
    return columns


def _parse_column(label: str, names: Mapping[str, str]) -> Column:
    text = normalize_class_name(label)
    stem = text.strip("#*:_")
    if name := names.get(stem.replace("_", "")):
        return Column(name, label)
    if (match := _UNIT_SUFFIX.fullmatch(stem)) and (name := names.get(match[1].replace("_", ""))):
        return Column(name, label, match[2] or match[3] or "")
    return Column(text, label)
