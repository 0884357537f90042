"""Renders a lesson's report as one self-contained HTML page."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from classpulse import __version__
from classpulse.analytics.counting.companion_counter import TEACHER_MAP_SIZE
from classpulse.analytics.intervals import coarsen_intervals, iter_parts, merge_intervals
from classpulse.analytics.reporting import summary
from classpulse.analytics.reporting.assets import load_report_assets
from classpulse.analytics.stages import merge_by_stage
from classpulse.analytics.suggestions import generate_suggestions
from classpulse.schemas.api.intervals import Interval
from classpulse.schemas.api.lessons import Lesson, LessonDetail
from classpulse.schemas.pipeline.skeleton import SIMULATED
from classpulse.schemas.teaching import Teaching

MAX_CHART_STEPS = 720
MAX_TABLE_ROWS = 30
_CHART_FIELDS = {
    "coverage",
    "students",
    "student_seconds",
    "withheld_seconds",
    "unmeasured_seconds",
    "time_share",
}


def build_lesson_detail(
    lesson: Lesson, intervals: Sequence[Interval], teaching: Teaching
) -> LessonDetail:
    """`intervals`: the lesson's, after `apply_stages`."""
    return LessonDetail(
        **vars(lesson),
        whole=merge_intervals(intervals) if intervals else None,
        stages=merge_by_stage(intervals),
        suggestions=generate_suggestions(intervals, teaching),
    )


def render_report(
    lesson: Lesson,
    intervals: Sequence[Interval],
    teaching: Teaching,
    *,
    when: str = "",
    notes: Sequence[str] = (),
    recall_note: str = "",
) -> str:
    """`when` is the formatted date. `notes` are extra caveats, such as damage to the recording.

    `recall_note` goes in the section `accuracy`, which a review replaces in the written file.
    """
    detail = build_lesson_detail(lesson, intervals, teaching)
    return _load_template().render(
        lesson=detail,
        whole=detail.whole,
        when=when,
        recall_note=recall_note,
        teaching=teaching,
        version=__version__,
        headline=summary.build_headline(detail, intervals, teaching),
        assets=load_report_assets(),
        timeline=_build_timeline(lesson, intervals, teaching),
        stage_times=_format_stage_times(lesson),
        rows=_downsample_intervals(intervals, MAX_TABLE_ROWS),
        teacher_map_size=TEACHER_MAP_SIZE,
        simulated=detail.whole is not None and SIMULATED in detail.whole.flags,
        caveats=[*notes, *summary.list_caveats(detail, intervals, teaching)],
    )


def _build_timeline(
    lesson: Lesson, intervals: Sequence[Interval], teaching: Teaching
) -> dict[str, Any]:
    """Return the `Timeline` of web/src/charts/intervals.ts, in seconds from the lesson's start."""

    def get_offsets(start: float, end: float) -> dict[str, float]:
        return {"start": round(start - lesson.start, 3), "end": round(end - lesson.start, 3)}

    return {
        "axis": "offset",
        "range": [0, max(lesson.end - lesson.start, 1)],
        "bands": [
            get_offsets(start, end) | {"label": teaching.get_stage_label(stage)}
            for start, end, stage in lesson.get_stage_segments()
        ],
        "intervals": [
            step.model_dump(include=_CHART_FIELDS) | get_offsets(step.start, step.end)
            for step in iter_parts(_downsample_intervals(intervals, MAX_CHART_STEPS))
        ],
    }


def _format_stage_times(lesson: Lesson) -> dict[str, str]:
    """Return each stage's time ranges, from the lesson's start."""
    ranges: dict[str, list[str]] = {}
    for start, end, stage in lesson.get_stage_segments():
        offsets = (summary.format_duration(time - lesson.start) for time in (start, end))
        ranges.setdefault(stage, []).append("\N{EN DASH}".join(offsets))
    return {stage: ", ".join(texts) for stage, texts in ranges.items()}


def _downsample_intervals(intervals: Sequence[Interval], max_count: int) -> Sequence[Interval]:
    if len(intervals) <= max_count:
        return intervals
    length = max(interval.end - interval.start for interval in intervals)
    return coarsen_intervals(
        intervals, length * math.ceil(len(intervals) / max_count), intervals[0].start
    )


@cache
def _load_template() -> Template:
    environment = Environment(
        loader=PackageLoader("classpulse.analytics.reporting", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        duration=summary.format_duration, percent=summary.format_percent, label=summary.format_label
    )
    environment.policies["json.dumps_kwargs"] = {}  # sorted keys would reorder the chart's panels
    return environment.get_template("report.html")
