"""Agreement between the results of `classpulse analyze` and users' codings of the lessons."""

import math
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from classpulse.inputs.coding import Event, read_coding
from classpulse.inputs.coding.events import CODED, UNCODED
from classpulse.inputs.times import parse_offset
from classpulse.recordings.output_directories import read_source_record
from classpulse.recordings.results import read_intervals
from classpulse.review.agreement import (
    Spans,
)
from classpulse.review.agreement_comparison import Codings, Comparison
from classpulse.review.agreement_matching import group_events_by_coder, group_events_by_lesson
from classpulse.review.agreement_results import CodedTime, StudyAgreement
from classpulse.review.agreement_spans import LessonCoding
from classpulse.schemas.api.intervals import Interval
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.names import normalize_class_name

MIN_BIN_SECONDS, MAX_BIN_SECONDS = 0.5, 3600
_MAX_LISTED_CODES = 20
_TEACHER = "teacher"


def measure_agreement(
    results: str | os.PathLike[str],
    *codings: str | os.PathLike[str],
    rename: Mapping[str, str] | None = None,
    bin_seconds: float = 5,
    coded: str | Sequence[str] = (),
    time_unit: str | None = None,
    coder_tiers: bool = False,
) -> StudyAgreement:
    """Compare the output directory `results`, or one lesson's, with the files `codings`.

    The keywords are the options of `classpulse agree`.
    """
    if not codings or not Path(results).is_dir():
        raise ClasspulseError(f"Give a directory of results, then codings; got {results}.")
    if not MIN_BIN_SECONDS <= bin_seconds <= MAX_BIN_SECONDS:
        raise ClasspulseError(f"bin_seconds must be from {MIN_BIN_SECONDS} to {MAX_BIN_SECONDS}.")
    events = [
        event._replace(coder=event.subject or event.coder) if coder_tiers else event
        for path in dict.fromkeys(map(Path, codings))
        for event in read_coding(path, time_unit or "")
    ]
    events_by_directory, skipped_lessons = group_events_by_lesson(Path(results), events)
    intervals = {directory.name: read_intervals(directory) for directory in events_by_directory}
    labels = {
        name for items in intervals.values() for item in items for name in item.instances or ()
    }
    renames = {
        normalize_class_name(old): normalize_class_name(new) for old, new in (rename or {}).items()
    }
    warnings = [f"{name} is not in {results}, and was not compared." for name in skipped_lessons]
    lesson_codings: Codings = {}
    codes_by_coder: dict[str, set[str]] = {}
    for directory, events_by_coder in group_events_by_coder(events_by_directory).items():
        lesson_intervals = intervals[directory.name]
        default_spans = _parse_coded_spans(coded, lesson_intervals)
        for coder, raw_events in events_by_coder.items():
            coder_events = [_resolve_code(event, renames, labels) for event in raw_events]
            warnings += _check_times(directory, lesson_intervals, coder_events, time_unit)
            coding = LessonCoding(coder_events, default_spans)
            lesson_codings.setdefault(directory.name, {})[coder] = coding
            codes_by_coder.setdefault(coder, set()).update(event.behavior for event in coder_events)

    codes = {code for codes in codes_by_coder.values() for code in codes} - {CODED, UNCODED}
    if not codes & labels:
        raise ClasspulseError(
            f"None of the codes ({', '.join(sorted(codes)[:_MAX_LISTED_CODES])}) is a behaviour of "
            f"the run ({', '.join(sorted(labels))}): use --rename CODE=BEHAVIOUR."
        )
    warnings += [
        f"{coder} never uses {behavior}, so it is not compared for them."
        for coder, used_codes in codes_by_coder.items()
        for behavior in sorted(codes & labels - used_codes)
    ]
    comparison = Comparison(
        lesson_codings,
        {coder: used & labels for coder, used in codes_by_coder.items()},
        bin_seconds,
    )
    for directory in events_by_directory:
        comparison.add_run(directory, intervals[directory.name])
    return StudyAgreement(
        bin=bin_seconds,
        behaviors=comparison.compare_run(list(codes_by_coder)),
        coders={coder: comparison.compare_run([coder]) for coder in codes_by_coder},
        coder_pairs=comparison.compare_coders(),
        coded_time=[
            CodedTime(
                lesson=lesson,
                coder=coder,
                spans=list(coding.get_coded_spans()),
                is_inferred=coding.is_inferred,
            )
            for lesson, by_coder in lesson_codings.items()
            for coder, coding in by_coder.items()
        ],
        unused_codes=sorted(codes - labels),
        warnings=warnings,
    )


def _resolve_code(event: Event, renames: Mapping[str, str], labels: Collection[str]) -> Event:
    """Apply `renames`. A tier named after a behaviour stands for its unknown codes."""
    subject = normalize_class_name(event.subject)
    behavior, tier = (renames.get(code, code) for code in (event.behavior, subject))
    if behavior in labels and subject == _TEACHER:  # the run counts students only
        return event._replace(behavior=f"{_TEACHER}_{behavior}")
    known_codes = {*labels, CODED, UNCODED}
    uses_tier = behavior not in known_codes and tier in known_codes
    return event._replace(behavior=tier if uses_tier else behavior)


def _parse_coded_spans(coded: str | Sequence[str], intervals: Sequence[Interval]) -> Spans:
    spans = []
    for text in [coded] if isinstance(coded, str) else coded:
        if text == "all":
            spans += [(item.start, item.end) for item in intervals]
            continue
        bounds = [parse_offset(part) for part in text.split("-")] if "-" in text else []
        if len(bounds) != 2 or bounds[0] >= bounds[1]:
            raise ClasspulseError(f"--coded {text!r}: write `all`, or a range such as 5:00-15:00.")
        spans.append((bounds[0], bounds[1]))
    return spans


def _check_times(
    directory: Path, intervals: Sequence[Interval], events: Sequence[Event], time_unit: str | None
) -> Iterable[str]:
    """Reject times that cannot be seconds of this video. Warn of events outside the results."""
    start, end = (intervals[0].start, intervals[-1].end) if intervals else (0, math.inf)
    last_event = max(events, key=lambda event: event.end)
    is_trimmed = read_source_record(directory).get("lesson", {}).get("end") is not None
    if not time_unit and last_event.end > (10 if is_trimmed else 2) * end + 60:
        raise ClasspulseError(
            f"{last_event.source} has an event until {last_event.end:.0f} s, but {directory.name} "
            f"ends at {end:.0f} s. Times are from the start of the video. If they are "
            "milliseconds, add --time-unit ms; if seconds, --time-unit s."
        )
    outside_count = sum(event.start >= end or event.end < start for event in events)
    message = f"{directory.name}: {outside_count} coded events lie outside the analysed time."
    return [message] if outside_count else []
