"""The state of a review: its lessons, the answers so far and the items that come next."""

import heapq
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, repeat
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from classpulse.recordings.file_names import REVIEW_DIRECTORY
from classpulse.review import estimation
from classpulse.review.labels import (
    CANNOT_TELL_ANSWER,
    MAX_UNTRACKED_COUNT,
    NOT_A_STUDENT_ANSWER,
    Label,
    read_labels_file,
    write_labels_file,
)
from classpulse.review.lessons import MAX_FRAME_COUNT, Item, read_sampled_lessons
from classpulse.schemas.errors import ClasspulseError, ConflictError, NotFoundError

LABELS_CSV = "labels.csv"
PEOPLE_PER_FRAME = 50
"""A whole frame follows this many student-seconds, up to MAX_FRAME_COUNT frames in the study."""


class ReviewSession:
    """Not thread-safe. Every change is written to labels.csv before it takes effect."""

    def __init__(self, output_directory: Path) -> None:
        self.output_directory = output_directory
        self.directory = output_directory / REVIEW_DIRECTORY
        self.lessons = read_sampled_lessons(output_directory)
        self.class_names = self.lessons[0].labels
        self.behaviors = self.class_names[:-1]
        self.answer_codes = {name: index for index, name in enumerate(self.class_names)} | {
            NOT_A_STUDENT_ANSWER: estimation.NOT_A_STUDENT,
            CANNOT_TELL_ANSWER: estimation.CANNOT_TELL,
        }
        self._lesson_by_id = {lesson.analysis_id: lesson for lesson in self.lessons}
        self.labels = read_labels_file(self.directory / LABELS_CSV)
        """All answers, also those on earlier analyses of the lessons."""
        for item, label in self.list_answers():
            self._check_answer(item, label.answer)

    @contextmanager
    def lock_labels(self) -> Iterator[None]:
        """Exclude other processes from answering, because each rewrites labels.csv."""
        lock = FileLock(self.directory / ".lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise ClasspulseError(f"{self.output_directory} is already being reviewed.") from None
        except OSError as error:
            raise ClasspulseError(f"Cannot write to {self.directory}: {error.strerror}") from None
        try:
            self.labels = read_labels_file(self.directory / LABELS_CSV)
            yield
        finally:
            lock.release()

    def get_item(self, item_id: str) -> Item:
        match item_id.split("-"):
            case [analysis_id, "person" | "frame" as kind, index] if index.isdecimal():
                if lesson := self._lesson_by_id.get(analysis_id):
                    spans = lesson.person_spans if kind == "person" else lesson.frame_spans
                    if int(index) < len(spans):
                        return Item(lesson, "person" if kind == "person" else "frame", int(index))
        raise NotFoundError(f"The sample has no item {item_id}.")

    def list_answers(self) -> list[tuple[Item, Label]]:
        """Return the answers on the current analyses, oldest first."""
        return [
            (self.get_item(f"{label.analysis}-{label.kind}-{label.index}"), label)
            for label in self.labels
            if label.analysis in self._lesson_by_id
        ]

    def list_next_items(self, count: int) -> list[Item]:
        answered_items = [item for item, _ in self.list_answers()]
        answered_ids = {item.id for item in answered_items}
        frame_count = sum(item.kind == "frame" for item in answered_items)
        person_count = len(answered_items) - frame_count
        people = (item for item in self._iter_people() if item.id not in answered_ids)
        unanswered_frames = (item for item in self._iter_frames() if item.id not in answered_ids)
        frames = islice(unanswered_frames, max(MAX_FRAME_COUNT - frame_count, 0))
        items: list[Item] = []
        while len(items) < count:
            is_frame_due = person_count >= (frame_count + 0.5) * PEOPLE_PER_FRAME
            first, second = (frames, people) if is_frame_due else (people, frames)
            if not (item := next(first, None) or next(second, None)):
                break
            items.append(item)
            frame_count += item.kind == "frame"
            person_count += item.kind == "person"
        return items

    def add_answer(self, item_id: str, answer: str, reviewer: str) -> None:
        """Only the next item can be answered: skipping would change inclusion probabilities."""
        item = self.get_item(item_id)
        if [item.id] != [next_item.id for next_item in self.list_next_items(1)]:
            raise ConflictError("That is not the next item. Is the review open in another tab?")
        self._check_answer(item, answer)
        self.save_labels([*self.labels, item.build_label(answer, reviewer)])

    def remove_last_answer(self) -> None:
        if not (answers := self.list_answers()):
            raise ConflictError("There is no answer to undo.")
        self.save_labels([label for label in self.labels if label is not answers[-1][1]])

    def build_answered_designs(self) -> list[estimation.AnsweredDesign]:
        """Return one per lesson."""
        codes = {
            lesson.analysis_id: np.full(len(lesson.design.rows), estimation.UNANSWERED)
            for lesson in self.lessons
        }
        for item, label in self.list_answers():
            if item.kind == "person":
                codes[label.analysis][item.index] = self.answer_codes[label.answer]
        designs = [lesson.design for lesson in self.lessons]
        return estimation.attach_answers(designs, list(codes.values()))

    def _iter_people(self) -> Iterator[Item]:
        queues = [
            zip(lesson.design.keys, repeat(number), range(len(lesson.design.keys)))
            for number, lesson in enumerate(self.lessons)
        ]
        for _, number, index in heapq.merge(*queues):
            yield Item(self.lessons[number], "person", index)

    def _iter_frames(self) -> Iterator[Item]:
        """Visit the lessons in turn, in the pseudo-random order of their IDs."""
        lessons = sorted(self.lessons, key=lambda lesson: lesson.analysis_id)
        for index in range(MAX_FRAME_COUNT):
            yield from (
                Item(one, "frame", index) for one in lessons if index < len(one.frame_spans)
            )

    def _check_answer(self, item: Item, answer: str) -> None:
        if item.kind == "person":
            is_valid, expected = answer in self.answer_codes, ", ".join(self.answer_codes)
        else:
            is_count = answer.isdecimal() and int(answer) <= MAX_UNTRACKED_COUNT
            is_valid = is_count or answer == CANNOT_TELL_ANSWER
            expected = f"0 to {MAX_UNTRACKED_COUNT}, {CANNOT_TELL_ANSWER}"
        if not is_valid:
            raise ClasspulseError(f"{answer!r} is not an answer for {item.id}. Use {expected}.")

    def save_labels(self, labels: list[Label]) -> None:
        path = self.directory / LABELS_CSV
        try:
            self.directory.mkdir(exist_ok=True)
            write_labels_file(path, labels)
        except OSError as error:
            raise ClasspulseError(f"Cannot write {path}: {error.strerror}") from None
        self.labels = labels
