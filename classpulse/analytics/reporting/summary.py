"""Builds the report's prose: the headline, the caveats and formatted values."""

from collections.abc import Sequence

from classpulse.analytics.intervals import iter_parts
from classpulse.analytics.labels import format_label as format_label
from classpulse.analytics.suggestions import (
    OFF_TASK_BEHAVIORS,
    compute_rates,
    find_unreadable_off_task,
)
from classpulse.schemas.api.intervals import (
    AREA_MISSING,
    CAMERA_CHANGED,
    IMAGE_COVERED,
    IMAGE_DARK,
    IMAGE_FROZEN,
    IMAGE_WASHED_OUT,
    STATE_LOST,
    STUDENTS_TOO_SMALL,
    UNREADABLE,
    UNREADABLE_VIEW,
    WITHHELD,
    Interval,
)
from classpulse.schemas.api.lessons import LessonDetail
from classpulse.schemas.behaviors import OTHER, RAISING_HAND, SLEEPING, USING_PHONE
from classpulse.schemas.pipeline.skeleton import (
    CAMERA_MOVING,
    LOOPED_FILE,
    SCENE_CUT,
    SIMULATED,
    TOO_MANY_PEOPLE,
)
from classpulse.schemas.teaching import UNMARKED, Teaching

FLAG_DESCRIPTIONS = {
    LOOPED_FILE: "The source was a video file played in a loop, not a live camera",
    SCENE_CUT: "The video cuts to another view, so people had to be found afresh",
    CAMERA_MOVING: "The camera moves or zooms, so people had to be found afresh",
    STUDENTS_TOO_SMALL: "Many students are too small in the image to be read well",
    WITHHELD: "Behaviour figures are withheld for each second with very few students present",
    CAMERA_CHANGED: "Another camera took over the counting",
    AREA_MISSING: "Part of the room was not seen",
    TOO_MANY_PEOPLE: "There were more people than can be followed, so some were left out",
    IMAGE_DARK: "The image was black or too dark, so that time was not analysed",
    IMAGE_COVERED: "The camera was covered, so that time was not analysed",
    IMAGE_WASHED_OUT: "The image was washed out, so that time was not analysed",
    IMAGE_FROZEN: "The image was frozen, so that time was not analysed",
    UNREADABLE_VIEW: "Postures cannot be read from this camera angle",
    STATE_LOST: "The service lost counts that it had not yet stored",
}
_OFF_TASK_NAMES = {USING_PHONE: "phones", SLEEPING: "heads on desks"}
MIN_HEADLINE_COVERAGE = 0.5
MIN_UNQUALIFIED_COVERAGE = 0.9  # below this, a headline without a finding states the coverage
MIN_NOTABLE_OFF_TASK_SHARE = 0.1
MIN_NOTABLE_HAND_RATIO = 2
MIN_NOTABLE_HAND_PEAK = 3


def build_headline(lesson: LessonDetail, intervals: Sequence[Interval], teaching: Teaching) -> str:
    """Return the highest-priority observation that applies to the lesson."""
    whole = lesson.whole
    if whole is None or whole.students is None:
        return "Nothing could be analysed, so there are no figures."
    length = whole.end - whole.start
    coverage = whole.coverage * length / max(length, lesson.end - lesson.start)
    if coverage < MIN_HEADLINE_COVERAGE:
        return f"Only {coverage:.0%} of this lesson was seen, so read the figures with care."
    if not whole.student_seconds:
        return f"No students were seen{_format_scope(coverage)}."
    if whole.time_share is None:
        return "So few students were present that their behaviour is not shown."
    if all(share is None for share in whole.time_share.values()):
        return "Students were seen, but none of their behaviour could be measured."
    if lesson.suggestions:
        strongest = max(lesson.suggestions, key=lambda item: item.score / item.threshold)
        offset = format_duration(strongest.start - lesson.start)
        return f"{strongest.observation}, from {offset} into the lesson."
    if comparison := _compare_stages(lesson, teaching):
        return comparison
    busiest = max(iter_parts(intervals), key=_get_hand_peak)
    if (peak := _get_hand_peak(busiest)) >= MIN_NOTABLE_HAND_PEAK:
        offset = format_duration(busiest.start - lesson.start)
        return f"The most hands at once, {peak}, went up about {offset} into the lesson."
    return _describe_no_finding(whole, coverage * whole.reported_seconds / whole.student_seconds)


def list_caveats(
    lesson: LessonDetail, intervals: Sequence[Interval], teaching: Teaching
) -> list[str]:
    """Return one sentence for each reason why time or a behaviour was not counted."""
    whole, caveats = lesson.whole, []
    if whole is None:
        return []
    length = whole.end - whole.start
    if (uncovered_seconds := (1 - whole.coverage) * length) >= 1:
        caveats.append(
            f"{format_duration(uncovered_seconds)} of {format_duration(length)} was not analysed. "
            "That time is left out of every figure; it does not count as an empty room."
        )
    if max(whole.start - lesson.start, lesson.end - whole.end) >= 1:
        first, last = (format_duration(time - lesson.start) for time in (whole.start, whole.end))
        lesson_length = format_duration(lesson.end - lesson.start)
        caveats.append(f"The figures are for {first} to {last} of the lesson's {lesson_length}.")
    for stage in dict.fromkeys(stage for *_, stage in lesson.get_stage_segments()):
        if unmeasured := teaching.get_unmeasured_behaviors(stage):
            names = ", ".join(format_label(name).lower() for name in unmeasured)
            stage_label = teaching.get_stage_label(stage).lower()
            caveats.append(f"Not measured during {stage_label}: {names}.")
    for name, seconds in (whole.unreadable_seconds or {}).items():
        if seconds:
            share = format_percent(seconds / whole.get_measured_seconds(name))
            consequence = (
                "That leaves too little for a share."
                if whole.is_unreadable(name)
                else "Its share is of the remaining time, and its instances are a lower bound."
            )
            caveats.append(
                f"{format_label(name)} could not be read for {share} of student time, as happens "
                f"when a student is too small in the image. {consequence}"
            )
    for flag in whole.flags:
        if flag != SIMULATED and not flag.startswith(UNREADABLE):
            count = sum(flag in interval.flags for interval in intervals)
            description = FLAG_DESCRIPTIONS.get(flag, format_label(flag))
            caveats.append(f"{description} ({count} of {len(intervals)} intervals).")
    if whole.teacher_seconds:
        duration = format_duration(whole.teacher_seconds)
        caveats.append(f"{duration} was left out as the teacher's time.")
    return caveats


def format_duration(seconds: float) -> str:
    """Return M:SS or H:MM:SS. A negative value counts as 0."""
    minutes, remainder = divmod(round(max(seconds, 0)), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{remainder:02}" if hours else f"{minutes}:{remainder:02}"


def format_percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def _format_scope(coverage: float) -> str:
    is_complete = coverage >= MIN_UNQUALIFIED_COVERAGE
    return "" if is_complete else f" in the {coverage:.0%} of this lesson that has figures"


def _describe_no_finding(whole: Interval, coverage: float) -> str:
    """Claim the absence of a change only for the time and the behaviours that have figures."""
    shares = {name: share for name, share in (whole.time_share or {}).items() if name != OTHER}
    known = ", ".join(format_label(n).lower() for n, share in shares.items() if share is not None)
    unknown = ", ".join(format_label(n).lower() for n, share in shares.items() if share is None)
    scope = _format_scope(coverage)
    if unknown or scope:
        suffix = f" There is no figure for {unknown}." if unknown else ""
        return f"No lasting change was seen{scope} for {known}.{suffix}"
    return "Nothing stood out: no lasting change in hands, phones, sleeping or standing was seen."


def _compare_stages(lesson: LessonDetail, teaching: Teaching) -> str | None:
    omitted = {stage: find_unreadable_off_task([item]) for stage, item in lesson.stages.items()}
    stage_rates = {
        stage: compute_rates(interval, omitted[stage]) for stage, interval in lesson.stages.items()
    }
    shares = {stage: rates["ot"] for stage, rates in stage_rates.items() if "ot" in rates}
    if shares and max(shares.values()) >= MIN_NOTABLE_OFF_TASK_SHARE:
        stage = max(shares, key=shares.__getitem__)
        suffix = "" if stage == UNMARKED else f" during {teaching.get_stage_label(stage).lower()}"
        names = [_OFF_TASK_NAMES[name] for name in OFF_TASK_BEHAVIORS if name not in omitted[stage]]
        subject = " and ".join(names).capitalize()
        return f"{subject} took {shares[stage]:.0%} of student time{suffix}."
    hand_rates = {
        stage: rates["pa"]
        for stage, rates in stage_rates.items()
        if "pa" in rates and stage != UNMARKED
    }
    if len(hand_rates) > 1:
        min_stage, *_, max_stage = sorted(hand_rates, key=hand_rates.__getitem__)
        baseline = max(hand_rates[min_stage], teaching.false_alarms.get("pa", 0))
        if hand_rates[max_stage] >= MIN_NOTABLE_HAND_RATIO * baseline > 0:
            max_label = teaching.get_stage_label(max_stage).lower()
            min_label = teaching.get_stage_label(min_stage).lower()
            return f"Hands went up most often during {max_label}, and least during {min_label}."
    return None


def _get_hand_peak(interval: Interval) -> int:
    return (interval.peak or {}).get(RAISING_HAND) or 0
