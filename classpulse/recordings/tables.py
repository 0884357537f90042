"""The tables of one or several lessons."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from classpulse.analytics.counting.instances import Instance
from classpulse.analytics.intervals import merge_intervals
from classpulse.analytics.reporting.export import ColumnLayout, iter_csv_chunks
from classpulse.analytics.stages import merge_by_stage
from classpulse.schemas.api.intervals import Interval

FORMAT_VERSION = 1
_INSTANCE_COLUMNS = ("version", "lesson", "behavior", "start", "end", "seconds")


@dataclass(frozen=True)
class LessonResults:
    name: str
    intervals: list[Interval]
    instances: list[Instance]
    extra_columns: Mapping[str, str] = field(default_factory=dict)
    """The manifest's other columns."""


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: list[list[Any]]

    def to_dicts(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def iter_csv(self) -> Iterator[str]:
        return iter_csv_chunks(self.columns, self.rows)


class LessonTables:
    """Every table has the key column `lesson`, and ends with the manifest's other columns."""

    def __init__(self, lessons: Sequence[LessonResults], labels: Sequence[str] = ()) -> None:
        self._lessons = lessons
        self._extra_keys = list(
            dict.fromkeys(key for lesson in lessons for key in lesson.extra_columns)
        )
        all_intervals = (interval for lesson in lessons for interval in lesson.intervals)
        self._layout = ColumnLayout(all_intervals, labels)
        used_names = {*self._layout.names, *_INSTANCE_COLUMNS}
        self._extra_names = []
        for key in self._extra_keys:
            name = key
            while name in used_names:  # such as `room`
                name = f"manifest_{name}"
            used_names.add(name)
            self._extra_names.append(name)

    def build_interval_table(self) -> Table:
        return self._build_table(lambda intervals: intervals)

    def build_lesson_table(self) -> Table:
        return self._build_table(lambda intervals: [merge_intervals(intervals)])

    def build_stage_table(self) -> Table:
        return self._build_table(
            lambda intervals: [
                total.model_copy(update={"stage": stage})
                for stage, total in merge_by_stage(intervals).items()
            ]
        )

    def build_instance_table(self) -> Table:
        rows = [
            [
                *(FORMAT_VERSION, lesson.name, item.behavior, item.start, item.end, item.seconds),
                *self._get_extra_cells(lesson),
            ]
            for lesson in self._lessons
            for item in lesson.instances
        ]
        return Table([*_INSTANCE_COLUMNS, *self._extra_names], rows)

    def _build_table(self, select_rows: Callable[[list[Interval]], list[Interval]]) -> Table:
        rows = [
            [*self._layout.build_row(interval), lesson.name, *self._get_extra_cells(lesson)]
            for lesson in self._lessons
            if lesson.intervals
            for interval in select_rows(lesson.intervals)
        ]
        return Table([*self._layout.names, "lesson", *self._extra_names], rows)

    def _get_extra_cells(self, lesson: LessonResults) -> list[str | None]:
        return [lesson.extra_columns.get(key) for key in self._extra_keys]
