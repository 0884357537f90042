"""A parser for tables in delimited text or .xlsx, with titles, notes and empty rows around them."""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from classpulse.inputs.headers import Column, parse_header
from classpulse.inputs.workbooks import XLS_SIGNATURE, ZIP_SIGNATURE, read_sheets
from classpulse.schemas.errors import ClasspulseError, format_validation_error
from classpulse.schemas.names import normalize_name

_SEPARATORS = ",;\t|"
_MAX_HEADER_ROW = 200
_MAX_COLUMNS = 1000
_INVISIBLE_PADDING = "\x00\u200b\u200e\u200f\u2060\ufeff "
_MISSING_VALUES = {"-", "\u2013", "\u2014", "n/a", "#n/a", "na", "nan", "none", "null"}
_RULE_CELL = re.compile(r":?-{3,}:?|")
_UNIT_CELL = re.compile(
    r"[(\[].*[)\]]|-|s|secs?|seconds|ms|msec|min|minutes|fps|deg|[hms]+:[hms:.]+"
)
_TOTAL_ROW = re.compile(r"(?:grand )?(?:totals?|sum):?[\d\s.,:]*")

type Content = bytes | str
type Records = Iterator[tuple[str, list[str]]]
"""The location and the cells of each row."""


def decode_text(data: bytes, name: str) -> str:
    """Decode UTF-8, or UTF-16 as spreadsheets write it."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise ClasspulseError(f"{name} is not UTF-8 text. Save it again as UTF-8.") from None


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ClasspulseError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path), str(path))


@dataclass(frozen=True)
class Row:
    location: str
    """The file and line, for error messages."""
    cells: dict[str, str]
    has_extra_cells: bool = False
    """Whether it has values beyond the header's last column."""
    columns: Mapping[str, Column] = field(default_factory=dict)

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def get_required(self, column: str) -> str:
        if not self[column]:
            raise ClasspulseError(f"the {column} is empty.")
        return self[column]

    def get_optional(self, column: str) -> str:
        """Return the cell, or "" for a placeholder such as `n/a`. Not for free text."""
        return "" if normalize_name(self[column]) in _MISSING_VALUES else self[column]

    @contextmanager
    def annotate_errors(self) -> Iterator[None]:
        """Prefix errors raised in the block with `location`. Reject a row with extra cells."""
        try:
            if self.has_extra_cells:
                raise ClasspulseError(
                    "more values than columns: quote any that holds the separator."
                )
            yield
        except ValidationError as error:
            raise ClasspulseError(f"{self.location}: {format_validation_error(error)}") from None
        except ClasspulseError as error:
            raise type(error)(f"{self.location}: {error}", field=error.field) from None


class Table(NamedTuple):
    sheet: str
    """Empty for delimited text."""
    rows: list[Row]


def split_rows(text: str, name: str, separator: str) -> Records:
    """Yield the location and cells of each row that is neither empty nor a comment."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        yield from _filter_records((f"{name}, line {reader.line_num}", row) for row in reader)
    except csv.Error as error:
        raise ClasspulseError(f"{name}, line {reader.line_num}: {error}.") from None


def split_content(content: Content, name: str) -> Iterator[tuple[str, Records]]:
    """Yield the title and records of each sheet; for text, "" and those of each separator."""
    if isinstance(content, bytes) and content.startswith(XLS_SIGNATURE):
        raise ClasspulseError(f"{name} is an .xls or encrypted workbook. Save it as plain .xlsx.")
    if isinstance(content, bytes) and content.startswith(ZIP_SIGNATURE):
        for title, grid in read_sheets(content, name).items():
            numbered_rows = enumerate(grid, 1)
            records = ((f"{name}, sheet {title}, row {n}", row) for n, row in numbered_rows)
            yield title, _filter_records(records)
        return
    text = decode_text(content, name) if isinstance(content, bytes) else content
    for separator in _SEPARATORS:
        yield "", split_rows(text, name, separator)


def find_tables(
    content: Content, name: str, is_header: Callable[[set[str]], bool], synonyms: Mapping[str, str]
) -> list[Table]:
    """Return the rows below the first header of each sheet, or of the text."""
    tables = []
    for sheet, records in split_content(content, name):
        for _, cells in islice(records, _MAX_HEADER_ROW):
            header = parse_header(cells[:_MAX_COLUMNS], synonyms)
            if is_header({column.name for column in header}):
                body = [record for record in records if record[1] != cells]
                tables.append(Table(sheet, _build_rows(header, body)))
                break
        if tables and not sheet:
            break
    return tables


def find_table(
    content: Content, name: str, is_header: Callable[[set[str]], bool], synonyms: Mapping[str, str]
) -> list[Row] | None:
    """Return the rows of the only table, or None if there is no header."""
    tables = find_tables(content, name, is_header, synonyms)
    filled_tables = [table for table in tables if table.rows] or tables[:1]
    if len(filled_tables) > 1:
        sheets = " and ".join(table.sheet for table in filled_tables[:2])
        raise ClasspulseError(f"{name} has this table on the sheets {sheets}: keep only one.")
    return filled_tables[0].rows if tables else None


def read_table(
    content: Content,
    name: str,
    required_columns: Collection[str],
    synonyms: Mapping[str, str],
    is_header: Callable[[set[str]], bool] | None = None,
) -> list[Row]:
    """Return the rows. `is_header` replaces the test that all `required_columns` are present."""
    rows = find_table(content, name, is_header or set(required_columns).issubset, synonyms)
    if rows is None:
        raise ClasspulseError(
            f"{name} has no header row with the columns {', '.join(required_columns)}."
        )
    if not rows:
        raise ClasspulseError(f"{name} has no rows under its header.")
    return rows


def _filter_records(records: Records) -> Records:
    """Strip the cells. Omit empty rows, comments, and Markdown's fences and rules."""
    for location, row in records:
        cells = [cell.strip().strip(_INVISIBLE_PADDING) for cell in row]
        if all(map(_RULE_CELL.fullmatch, cells)):
            continue
        if any(cells[1:]) or not cells[0].startswith(("#", "```")):
            yield location, cells


def _build_rows(header: list[Column], body: list[tuple[str, list[str]]]) -> list[Row]:
    """Apply a row of units below the header, and omit a last row of totals."""
    units = [normalize_name(cell) for cell in body[0][1]] if body else []
    if units and all(map(_UNIT_CELL.fullmatch, filter(None, units))):
        for index, unit in enumerate(units[: len(header)]):
            header[index] = header[index]._replace(unit=unit.strip("()[]-") or header[index].unit)
        body = body[1:]
    if body and _TOTAL_ROW.fullmatch(normalize_name(" ".join(body[-1][1]))):
        body = body[:-1]
    columns = {column.name: column for column in header if column.name}
    rows = []
    for location, values in body:
        padded = zip(header, values + [""] * len(header), strict=False)
        cells = {column.name: value for column, value in padded if column.name}
        rows.append(Row(location, cells, any(values[len(header) :]), columns))
    return rows
