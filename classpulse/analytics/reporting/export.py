"""Serialises intervals as flat rows, CSV and JSON."""

import csv
import io
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched, chain
from typing import Any

from classpulse.analytics.counting.details import Details, flatten_details
from classpulse.schemas.api.intervals import Interval, Profile, Teacher
from classpulse.schemas.behaviors import OTHER

_SCALAR_FIELDS = (
    *("version", "room", "start", "end", "coverage", "students"),
    *("student_seconds", "teacher_seconds", "withheld_seconds"),
)
_BEHAVIOR_FIELDS = ("instances", "started", "seconds", "peak", "unreadable_seconds", "proportions")
_PROFILE_FIELDS = tuple(Profile.model_fields)
_FORMULA_PREFIXES = ("=", "+", "-", "@")
_ROWS_PER_CHUNK = 500
_ROWS_PER_COMPRESSED_BATCH = 2000


class ColumnLayout:
    """One column per metric of `intervals`, such as `time_share_sleeping`.

    The behaviours in `labels` get columns even if no interval has metrics for them.
    """

    def __init__(
        self,
        intervals: Iterable[Interval],
        labels: Sequence[str] = (),
        extra_columns: Mapping[str, Mapping[str, str]] | None = None,
    ) -> None:
        behaviors, companion_columns = dict.fromkeys(labels), set[str]()
        for interval in intervals:
            behaviors.update(dict.fromkeys(interval.instances or ()))
            companion_columns.update(_flatten_companion_fields(interval))
        behaviors.pop(OTHER, None)
        self._nested_fields = [
            ("time_share", (*behaviors, OTHER)),
            *((field, tuple(behaviors)) for field in _BEHAVIOR_FIELDS),
        ]
        self._behaviors, self._companion_columns = tuple(behaviors), sorted(companion_columns)
        self.names = [
            *_SCALAR_FIELDS,
            *(f"{field}_{name}" for field, names in self._nested_fields for name in names),
            *(f"profile_{name}" for name in _PROFILE_FIELDS),
            *("flags", "stage", "participation"),
            *(f"unmeasured_seconds_{name}" for name in behaviors),
            *self._companion_columns,
        ]
        self._extra_columns = extra_columns or {}
        extra_names = dict.fromkeys(chain.from_iterable(self._extra_columns.values()))
        self._extra_names = [name for name in extra_names if name not in self.names]
        self.names += self._extra_names

    def build_row(self, interval: Interval) -> list[Any]:
        fields, profile = vars(interval), interval.profile
        row = [fields[name] for name in _SCALAR_FIELDS]
        for field, names in self._nested_fields:
            row += map((fields[field] or {}).get, names)
        row += vars(profile).values() if profile else [None] * len(_PROFILE_FIELDS)
        row += (" ".join(interval.flags), interval.stage, interval.participation)
        row += map((interval.unmeasured_seconds or {}).get, self._behaviors)
        if self._companion_columns:
            row += map(_flatten_companion_fields(interval).get, self._companion_columns)
        if self._extra_names:
            row += map(self._extra_columns.get(interval.room, {}).get, self._extra_names)
        return row


def to_flat_rows(intervals: Sequence[Interval], labels: Sequence[str] = ()) -> list[dict[str, Any]]:
    layout = ColumnLayout(intervals, labels)
    return [dict(zip(layout.names, layout.build_row(item), strict=True)) for item in intervals]


def iter_csv_chunks(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    """Yield the header, then batches of rows. None is blank, and formulas are escaped."""
    for batch in chain([[header]], batched(rows, _ROWS_PER_CHUNK, strict=False)):
        buffer = io.StringIO()
        csv.writer(buffer).writerows(
            [
                _escape_formula(cell) if type(cell) is str else round(cell, 6) if cell else cell
                for cell in row
            ]
            for row in batch
        )
        yield buffer.getvalue()


def iter_interval_csv(
    intervals: Iterable[Interval],
    labels: Sequence[str] = (),
    extra_columns: Mapping[str, Mapping[str, str]] | None = None,
) -> Iterator[str]:
    """The header depends on every interval, so the rows are first buffered in compressed form.

    `extra_columns` holds, by room, the values of further columns.
    """
    buffered: list[tuple[list[str], bytes]] = []
    header = dict.fromkeys(ColumnLayout([], labels, extra_columns).names)
    for batch in batched(intervals, _ROWS_PER_COMPRESSED_BATCH, strict=False):
        layout = ColumnLayout(batch, labels, extra_columns)
        _, *chunks = iter_csv_chunks(layout.names, map(layout.build_row, batch))
        header = dict.fromkeys([*(header if buffered else ()), *layout.names])
        buffered.append((layout.names, zlib.compress("".join(chunks).encode(errors="replace"), 1)))
    yield from iter_csv_chunks(list(header), [])
    for names, compressed in buffered:
        chunks = [zlib.decompress(compressed).decode()]
        if names != list(header):
            rows = csv.DictReader(io.StringIO(chunks[0], newline=""), names)
            _, *chunks = iter_csv_chunks(names, ([row.get(key) for key in header] for row in rows))
        yield from chunks


def iter_interval_json(intervals: Iterable[Interval]) -> Iterator[str]:
    """Yield the chunks of one JSON array."""
    separator = ""
    yield "["
    for batch in batched(intervals, _ROWS_PER_CHUNK, strict=False):
        yield separator + ",\n".join(interval.model_dump_json() for interval in batch)
        separator = ",\n"
    yield "]\n"


def _flatten_companion_fields(interval: Interval) -> Details:
    """Omit maps. `teacher.seconds` is renamed, as its column would clash with `teacher_seconds`."""
    tree: dict[str, Any] = {"activities": interval.activities} if interval.activities else {}
    if interval.gestures:
        tree["gestures"] = vars(interval.gestures)
    if teacher := interval.teacher:
        fields = {name: getattr(teacher, name) for name in Teacher.model_fields if name != "map"}
        tree["teacher"] = {"described_seconds": fields.pop("seconds"), **fields}
    return flatten_details(tree, "_") if tree else {}


def _escape_formula(cell: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate."""
    return "'" + cell if cell.lstrip().startswith(_FORMULA_PREFIXES) else cell
