"""Request and response models for rooms."""

from pydantic import BaseModel, ConfigDict, Field

from classpulse.schemas.api.cameras import State
from classpulse.schemas.api.intervals import Interval, Snapshot
from classpulse.schemas.api.lessons import Lesson, Suggestion
from classpulse.schemas.pipeline.adaptation import Adaptation


class RoomChoices(BaseModel):
    model_config = ConfigDict(extra="forbid")

    teacher: bool = Field(
        default=False, description="Whether the teacher's behaviour is classified."
    )
    adaptation: Adaptation | None = Field(
        default=None, description="A file from `classpulse adapt`, for cameras without their own."
    )


class RoomOptions(RoomChoices):
    timetable_until: float | None = Field(
        default=None, description="With a timetable, the end of its last lesson."
    )
    timetable_timezone: str | None = Field(
        default=None, description="With a timetable, the IANA name of its time zone."
    )


class Room(RoomOptions):
    room: str
    cameras: list[str]
    states: list[State] = Field(description="Of the cameras, in the same order.")
    simulated: bool
    latest: Interval | None = Field(description="The newest interval, however old.")
    now: Snapshot | None = Field(description="Null unless observed in the last few seconds.")
    lesson: Lesson | None = Field(description="The running lesson.")


class RoomList(BaseModel):
    items: list[Room]


class RoomEvent(Room):
    t: float
    suggestions: list[Suggestion] = Field(description="Of the running lesson.")


class IntervalPage(BaseModel):
    items: list[Interval] = Field(description="Oldest first.")
    next: str | None = Field(description="The `cursor` of the next page; null on the last one.")


class Deleted(BaseModel):
    intervals: int
    lessons: int
