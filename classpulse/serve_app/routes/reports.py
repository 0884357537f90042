"""Routes that read lessons: totals, per-stage details and HTML reports."""

import math
import time
from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from classpulse.analytics.reporting.report import build_lesson_detail, render_report
from classpulse.inputs.times import parse_time_zone
from classpulse.schemas.api.lessons import (
    MAX_LESSON_SECONDS,
    Lesson,
    LessonDetail,
    LessonList,
    Mark,
)
from classpulse.schemas.errors import ClasspulseError, attribute_errors_to
from classpulse.serve_app.auth import ReaderAccess
from classpulse.serve_app.lesson_totals import LessonTotals
from classpulse.serve_app.room_queries import RoomQueries
from classpulse.serve_app.routes.parameters import CURSOR_DESCRIPTION, OptionalTimestamp

MAX_LESSONS = 200
_PENDING_INTERVAL_SECONDS = 120
"""For this long after a lesson ends, a missing final interval is reported as still pending."""

TimeZoneName = Annotated[str, Query(max_length=64, description="For the date under the title.")]
LessonCursor = Annotated[
    str | None, Query(pattern=r"^[0-9]{1,12}\.[0-9]{1,20}$", description=CURSOR_DESCRIPTION)
]
CalendarTimestamp = Annotated[float, Query(ge=0, le=4e9, description="Unix time in seconds.")]


def create_report_router(queries: RoomQueries, recall_note: str) -> APIRouter:
    router = APIRouter(prefix="/v1")
    lessons, totals = queries.store.lessons, LessonTotals(queries)

    def render_response(lesson: Lesson, time_zone_name: str) -> HTMLResponse:
        with attribute_errors_to("timezone"):
            local_start = datetime.fromtimestamp(lesson.start, parse_time_zone(time_zone_name))
        date_text = f"{local_start:%A %d %B %Y, %H:%M %Z}"
        lesson.end = max(min(lesson.end, time.time()), lesson.start + 1)
        intervals = queries.list_lesson_intervals(lesson)
        is_incomplete = not intervals or intervals[-1].end < lesson.end
        notes = []
        if is_incomplete and time.time() - lesson.end < _PENDING_INTERVAL_SECONDS:
            notes.append("The lesson's last moments are still being counted: open this again soon.")
        report = render_report(
            lesson,
            intervals,
            queries.teaching,
            when=date_text,
            notes=notes,
            recall_note=recall_note,
        )
        return HTMLResponse(report)

    @router.get("/rooms/{room:path}/lessons")
    def list_lessons(
        room: str,
        _: ReaderAccess,
        start: OptionalTimestamp = None,
        end: OptionalTimestamp = None,
        limit: Annotated[int, Query(ge=1, le=MAX_LESSONS)] = 50,
        cursor: LessonCursor = None,
        order: Literal["newest", "oldest"] = "newest",
    ) -> LessonList:
        """The lessons that overlap `start` to `end` (default: now), with their totals."""
        queries.require_room(room)
        start, end = start or 0, time.time() if end is None else end
        if running := lessons.get_running_lessons([room], start).get(room):
            start = running.start
        if cursor and order == "newest":
            end = min(end, math.nextafter(float(cursor), math.inf))
        elif cursor:
            start = max(start, float(cursor))
        page = lessons.list_starting(room, start, end, limit + 1, newest_first=order == "newest")
        next_cursor = f"{page[limit].start:.20f}" if len(page) > limit else None
        return LessonList(items=totals.summarize_lessons(room, page[:limit]), next=next_cursor)

    @router.get("/lessons/{id}")
    def get_lesson(id: str, access: ReaderAccess) -> LessonDetail:
        lesson = queries.get_accessible_lesson(id, access)
        return build_lesson_detail(lesson, queries.list_lesson_intervals(lesson), queries.teaching)

    @router.get("/lessons/{id}/report", response_class=HTMLResponse)
    def get_lesson_report(
        id: str, access: ReaderAccess, timezone: TimeZoneName = "UTC"
    ) -> HTMLResponse:
        return render_response(queries.get_accessible_lesson(id, access), timezone)

    @router.get("/rooms/{room:path}/report", response_class=HTMLResponse)
    def get_room_report(
        room: str,
        start: CalendarTimestamp,
        end: CalendarTimestamp,
        _: ReaderAccess,
        timezone: TimeZoneName = "UTC",
    ) -> HTMLResponse:
        """The report for any time range of up to 12 hours, with or without lessons."""
        queries.require_room(room)
        if not 0 < end - start <= MAX_LESSON_SECONDS:
            raise ClasspulseError(
                "The end must come after the start, and within 12 hours.", field="end"
            )
        time_range = Lesson(room=room, start=start, end=end)
        for lesson in lessons.list_overlapping(room, start, end):
            for segment_start, segment_end, stage in lesson.get_stage_segments():
                time_range.marks += [
                    Mark(stage=stage, start=segment_start),
                    Mark(stage=None, start=segment_end),
                ]
        return render_response(time_range, timezone)

    return router
