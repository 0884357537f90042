"""Lessons, their stage marks, and teaching suggestions."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, computed_field, model_validator

from classpulse.schemas.api.cameras import CLEAN_NAME, Name
from classpulse.schemas.api.intervals import Interval
from classpulse.schemas.api.revisions import REVISION_DESCRIPTION, compute_revision

MAX_LESSON_SECONDS = 12 * 3600
DEFAULT_LESSON_SECONDS = 3 * 3600
"""The duration of a lesson that is started without an end, unless it is stopped."""
MAX_MARKS = 200

Timestamp = Annotated[float, Field(ge=0, le=4e9, description="Seconds, on the intervals' clock.")]
Title = Annotated[str, Field(max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$"), CLEAN_NAME]


class Mark(BaseModel):
    """A stage runs from its mark to the next."""

    model_config = ConfigDict(extra="forbid")

    stage: Name | None = Field(description="Null leaves the time unmarked.")
    start: Timestamp


class Lesson(BaseModel):
    version: Literal[1] = 1
    id: str = ""
    room: str
    title: str = ""
    start: float
    end: float = Field(description="When a running lesson will end unless it is stopped.")
    marks: list[Mark] = []
    from_timetable: bool = False

    @computed_field(description=REVISION_DESCRIPTION)  # type: ignore[prop-decorator]
    @property
    def revision(self) -> str:
        marks = [(mark.stage, mark.start) for mark in self.marks]
        times = (float(self.start), float(self.end))
        return compute_revision(ascii((self.id, self.title, times, marks, self.from_timetable)))

    def get_stage_segments(self) -> list[tuple[float, float, str]]:
        """Return the start, end and stage of each marked segment, clipped to the lesson."""
        ends = [*(mark.start for mark in self.marks[1:]), self.end]
        segments = (
            (max(mark.start, self.start), min(end, self.end), mark.stage)
            for mark, end in zip(self.marks, ends, strict=False)
        )
        return [(start, end, stage) for start, end, stage in segments if stage and start < end]

    def get_stage_at(self, t: float) -> str | None:
        segments = self.get_stage_segments()
        return next((stage for start, end, stage in segments if start <= t < end), None)


class LessonChange(BaseModel):
    """A partial update: omitted fields keep their values."""

    model_config = ConfigDict(extra="forbid")

    title: Title | None = None
    start: Timestamp | None = None
    end: Timestamp | None = None
    marks: list[Mark] | None = Field(default=None, max_length=MAX_MARKS)
    template: Name | None = Field(default=None, description="Replaces the marks.")

    @model_validator(mode="after")
    def _check_marks_or_template(self) -> Self:
        if self.template and self.marks is not None:
            raise ValueError("give marks or a template, not both")
        return self


class Tap(BaseModel):
    model_config = ConfigDict(extra="forbid")

    at: float | None = Field(
        default=None,
        allow_inf_nan=False,
        description="Unix time of the tap, at most 12 hours ago. Default, and latest: now.",
    )


class StageNow(Tap):
    stage: Name | None


class Suggestion(BaseModel):
    strategy: str
    start: float = Field(description="Of the time range that triggered it.")
    end: float
    observation: str
    advice: str
    evidence: str = Field(description="The numbers below, in words.")
    rates: dict[str, float] = Field(description="pa, ma and ot in the time range, per student.")
    rates_before: dict[str, float] | None
    score: float
    threshold: float
    students: float


class LessonSummary(Lesson):
    whole: Interval | None = Field(description="All intervals merged; null if there are none.")


class LessonDetail(LessonSummary):
    stages: dict[str, Interval] = Field(description="The intervals of each stage, merged.")
    suggestions: list[Suggestion]


class LessonList(BaseModel):
    items: list[LessonSummary] = Field(description="In the requested `order`.")
    next: str | None = Field(description="The `cursor` of the next page; null on the last one.")


class Timetable(BaseModel):
    lessons: int = Field(description="The number of lessons scheduled.")
    first: float
    last: float
