"""Streaming exports of a room's or a lesson's intervals."""

import math
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse

from classpulse.analytics.reporting.export import ColumnLayout, iter_interval_json
from classpulse.inputs.times import parse_time_zone
from classpulse.models.card import read_labels
from classpulse.schemas.api.intervals import Interval
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.settings import Settings
from classpulse.serve_app.auth import ReaderAccess
from classpulse.serve_app.room_queries import RoomQueries
from classpulse.serve_app.routes.export_rows import ExportTable, iter_steps
from classpulse.serve_app.routes.parameters import OptionalTimestamp

MAX_EXPORT_DAYS = 400
MAX_STEP_DAYS = 31
COLUMN_SAMPLE_SIZE = 1000
"""The number of intervals that are read before the first byte, to choose the CSV's columns."""
_DAY_SECONDS = 86400
_STEP_QUERY = Query(
    ge=1, le=MAX_STEP_DAYS * _DAY_SECONDS, description="Seconds: a multiple of the interval."
)
_TIME_ZONE_QUERY = Query(
    max_length=64, description="Of the CSV's local times. Default: the timetable's, or UTC."
)


class _ExportOptions:
    def __init__(
        self,
        step: Annotated[int | None, _STEP_QUERY] = None,
        format: Literal["csv", "json"] = "csv",
        timezone: Annotated[str | None, _TIME_ZONE_QUERY] = None,
    ) -> None:
        self.step, self.format, self.timezone = step, format, timezone


ExportOptions = Annotated[_ExportOptions, Depends()]


def create_export_router(queries: RoomQueries, settings: Settings) -> APIRouter:
    router = APIRouter(prefix="/v1", default_response_class=StreamingResponse)
    store, labels = queries.store, read_labels(settings)

    def build_response(
        room: str,
        intervals: Iterable[Interval],
        sample: Sequence[Interval],
        options: _ExportOptions,
    ) -> StreamingResponse:
        """`sample` is a subset of `intervals` that includes the first and the last."""
        headers = {"Content-Disposition": f'attachment; filename="intervals.{options.format}"'}
        if options.format == "json":
            return StreamingResponse(
                iter_interval_json(intervals), 200, headers, "application/json"
            )
        room_options = dict(store.rooms.get_options([room])[room])
        zone_name = options.timezone or room_options.get("timetable_timezone") or "UTC"
        start, end = (sample[0].start, sample[-1].end) if sample else (0, 0)
        table = ExportTable(
            ColumnLayout(sample, labels).names,
            labels,
            store.lessons.list_overlapping(room, start, end),
            queries.teaching,
            parse_time_zone(zone_name),
        )
        return StreamingResponse(table.iter_csv(intervals), 200, headers, "text/csv")

    @router.get("/rooms/{room:path}/export")
    def export_intervals(
        room: str,
        _: ReaderAccess,
        options: ExportOptions,
        start: OptionalTimestamp = None,
        end: OptionalTimestamp = None,
    ) -> StreamingResponse:
        """Export up to 400 days. Steps are aligned to `start` if given, otherwise to the epoch."""
        queries.require_room(room)
        start, end = start or 0, math.inf if end is None else end
        if end <= start:
            message = "The end (To) must come after the start (From)."
            error = {"loc": ("query", "end"), "msg": message, "type": "value_error"}
            raise RequestValidationError([error])
        sample = store.history.sample_intervals(room, COLUMN_SAMPLE_SIZE, start, end)
        if sample and sample[-1].start - sample[0].start > MAX_EXPORT_DAYS * _DAY_SECONDS:
            raise ClasspulseError(f"The range exceeds {MAX_EXPORT_DAYS} days: give start and end.")
        intervals = queries.iter_intervals(room, start, end)
        if options.step and sample:
            length = _check_step(options.step, sample)
            intervals = iter_steps(intervals, options.step, math.ceil(start / length) * length)
        return build_response(room, intervals, sample, options)

    @router.get("/lessons/{id}/export")
    def export_lesson(id: str, access: ReaderAccess, options: ExportOptions) -> StreamingResponse:
        """Export the lesson's intervals, clipped to it. Steps begin with its first interval."""
        lesson = queries.get_accessible_lesson(id, access)
        sample = queries.list_lesson_intervals(lesson)
        intervals: Iterable[Interval] = sample
        if options.step and sample:
            first_and_last = store.history.sample_intervals(
                lesson.room, 2, lesson.start, lesson.end
            )
            length = _check_step(options.step, first_and_last)
            intervals = iter_steps(sample, options.step, sample[0].start // length * length)
        return build_response(lesson.room, intervals, sample, options)

    return router


def _check_step(step: int, intervals: Sequence[Interval]) -> int:
    """Return the least common multiple of the interval lengths, which must divide `step`."""
    # The lengths differ if `interval_seconds` changed within the range.
    boundaries = [*intervals[:1], *intervals[-1:]]
    length = math.lcm(*(max(1, round(item.end - item.start)) for item in boundaries))
    if step % length:
        raise ClasspulseError(f"The step must be a multiple of the interval, {length} s.")
    return length
