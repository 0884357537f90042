"""The analysed lessons of an output directory, each reduced to its queues of items to review."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import numpy as np

from classpulse.recordings import file_names
from classpulse.recordings.output_directories import find_lesson_directories, read_source_record
from classpulse.recordings.person_scores import PersonScores
from classpulse.review.labels import ItemKind, Label
from classpulse.review.sampling import Design, assign_strata, draw_design
from classpulse.schemas.errors import ClasspulseError

MAX_FRAME_COUNT = 10
"""Whole frames per lesson."""


@dataclass(frozen=True)
class SampledLesson:
    directory: Path
    source: dict[str, Any]
    analysis_id: str
    video_id: str
    labels: list[str]
    file_offsets: np.ndarray
    design: Design
    person_spans: np.ndarray
    """(Q,) SPAN_DTYPE records, in the order of the design's queue."""
    person_boxes: np.ndarray
    frame_spans: np.ndarray
    """A simple random sample of the covered seconds."""
    frame_boxes: list[np.ndarray]

    @property
    def name(self) -> str:
        return self.directory.name

    @property
    def extra_columns(self) -> dict[str, str]:
        return self.source["lesson"].get("extra_columns", {})

    @classmethod
    def read(cls, directory: Path) -> Self:
        source, scores = read_source_record(directory), read_scores(directory)
        video_id = _build_id(*source["files"].values())
        analysis_id = _build_id(video_id, source.get("listed_as") or "", scores.compute_digest())
        seed = int(analysis_id[1:9], 16)
        strata = assign_strata(scores.counted, scores.margins, scores.readable)
        durations = scores.spans["duration"][scores.span_indices]
        design = draw_design(strata, durations, scores.readable, seed)
        frames = np.random.RandomState(seed).permutation(len(scores.spans))[:MAX_FRAME_COUNT]
        return cls(
            directory=directory,
            source=source,
            analysis_id=analysis_id,
            video_id=video_id,
            labels=scores.labels.tolist(),
            file_offsets=scores.file_offsets,
            design=design,
            person_spans=scores.spans[scores.span_indices[design.rows]],
            person_boxes=scores.boxes[design.rows],
            frame_spans=scores.spans[frames],
            frame_boxes=[scores.boxes[scores.span_indices == index] for index in frames],
        )


@dataclass(frozen=True)
class Item:
    """One question: a student-second, or a whole frame."""

    lesson: SampledLesson
    kind: ItemKind
    index: int

    @property
    def id(self) -> str:
        return f"{self.lesson.analysis_id}-{self.kind}-{self.index}"

    @property
    def span(self) -> Any:
        lesson = self.lesson
        return (lesson.person_spans if self.kind == "person" else lesson.frame_spans)[self.index]

    @property
    def boxes(self) -> np.ndarray:
        """(N, 4) in pixels: the person, or all the students of the frame."""
        if self.kind == "person":
            return self.lesson.person_boxes[self.index][None]
        return self.lesson.frame_boxes[self.index]

    def build_label(self, answer: str, reviewer: str) -> Label:
        box = self.boxes[0] if self.kind == "person" else (0, 0, *self.span["size"])
        x1, y1, x2, y2 = map(int, box)
        return Label(
            lesson=self.lesson.name,
            kind=self.kind,
            time=float(self.span["start"]),
            x1=x1,
            y1=y1,
            x2=x2,
            y2=y2,
            answer=answer,
            reviewer=reviewer,
            answered_at=datetime.now(UTC).isoformat(timespec="seconds"),
            index=self.index,
            analysis=self.lesson.analysis_id,
            video=self.lesson.video_id,
        )


def read_scores(directory: Path) -> PersonScores:
    return PersonScores.read(directory / file_names.SCORES_NPZ)


def read_sampled_lessons(output_directory: Path) -> list[SampledLesson]:
    if read_source_record(output_directory):
        raise ClasspulseError(f"{output_directory} is one lesson. Give the directory above it.")
    directories = find_lesson_directories(output_directory) if output_directory.is_dir() else []
    if not directories:
        raise ClasspulseError(f"{output_directory} holds no results of `classpulse analyze`.")
    if outdated := [path for path in directories if not (path / file_names.SCORES_NPZ).exists()]:
        raise ClasspulseError(
            f"{outdated[0]} has no {file_names.SCORES_NPZ}, which 0.2.0 and earlier did not write. "
            f"Run the `classpulse analyze ... --out {output_directory}` command that made it again."
        )
    lessons = [SampledLesson.read(directory) for directory in directories]
    first_by_id: dict[str, SampledLesson] = {}
    for lesson in lessons:
        if lesson.labels != lessons[0].labels:
            raise ClasspulseError(
                f"{lessons[0].name} and {lesson.name} were analysed with different behaviours. "
                "Analyse them with one model."
            )
        if (first := first_by_id.setdefault(lesson.analysis_id, lesson)) is not lesson:
            raise ClasspulseError(
                f"{first.directory} and {lesson.directory} are results of identical videos, "
                "which the study would count twice. Remove one of these directories."
            )
    return lessons


def _build_id(*parts: str) -> str:
    """The leading letter keeps a spreadsheet from reading it as a number."""
    return "h" + hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]
