"""The results for one room over one time range."""

from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from classpulse.schemas.behaviors import OTHER, RAISING_HAND, SLEEPING, STANDING, USING_PHONE

WITHHELD = "withheld"
STUDENTS_TOO_SMALL = "students_too_small"
CAMERA_CHANGED = "camera_changed"
AREA_MISSING = "area_missing"
UNREADABLE = "unreadable:"  # followed by the behaviour
UNREADABLE_VIEW = "unreadable_view"
STATE_LOST = "state_lost"
IMAGE_FAULT_PREFIX = "image_"
IMAGE_DARK = "image_dark"
IMAGE_COVERED = "image_covered"
IMAGE_WASHED_OUT = "image_washed_out"
IMAGE_FROZEN = "image_frozen"

MIN_READABLE_SHARE = 0.2
"""A behaviour that is readable for less of the measured student time has no share."""


def has_image_fault(flags: Iterable[str]) -> bool:
    """Return whether a span with these `flags` is not covered."""
    return any(flag.startswith(IMAGE_FAULT_PREFIX) for flag in flags)


def _is_none(value: object) -> bool:
    return value is None


def _define_optional_field(description: str) -> Any:
    """Return a field that is omitted from the output when it is None."""
    return Field(default=None, description=description, exclude_if=_is_none)


class Profile(BaseModel):
    """Shares of the instances, in three groups; null where a group is not measured."""

    pa: float | None = Field(description="Participation: the proportion of raising_hand.")
    ma: float | None = Field(description="Movement: the proportion of standing.")
    ot: float | None = Field(description="The proportions of using_phone and sleeping together.")


class Gestures(BaseModel):
    started: dict[str, float] = {}
    seconds: dict[str, float] = {}


class Teacher(BaseModel):
    """All in seconds."""

    seconds: float = Field(default=0, description="Visible and classified.")
    behaviors: dict[str, float] = {}
    facing_class: float = 0
    gesturing: float = 0
    near_students: float = 0
    map: dict[str, float] = Field(default={}, description="By `column_row` of an 8 x 4 grid.")


class Snapshot(BaseModel):
    """A room in its latest second."""

    t: float
    students: int
    counts: dict[str, int | None] | None = Field(
        description="Students in an instance of each behaviour; null if withheld, unreadable or "
        "not measured."
    )


class Interval(BaseModel):
    """Null means unknown (not observed, withheld or not measured), and never 0."""

    version: Literal[1] = Field(default=1, description="Version of this format.")
    room: str
    start: float = Field(description="Seconds: Unix time for a live room, offset for a file.")
    end: float
    coverage: float = Field(description="Share of the interval that was analysed.")
    students: float | None = Field(default=None, description="Mean head count while covered.")
    student_seconds: float = Field(default=0, description="Observed student time.")
    teacher_seconds: float = Field(default=0, description="Time excluded as the teacher's.")
    withheld_seconds: float = Field(
        default=0, description="The part of student_seconds whose behaviour metrics are withheld."
    )
    time_share: dict[str, float | None] | None = Field(
        default=None,
        description="Per behaviour, the share of the student time in which it was readable; null "
        "if that is too little. `other` is the remainder.",
    )
    instances: dict[str, int | None] | None = Field(
        default=None, description="Unbroken segments of each behaviour that overlap the interval."
    )
    started: dict[str, int | None] | None = Field(
        default=None, description="The instances that no earlier interval has counted."
    )
    seconds: dict[str, float | None] | None = Field(
        default=None, description="Student-seconds spent in instances of each behaviour."
    )
    peak: dict[str, int | None] | None = Field(
        default=None, description="Most students showing each behaviour at once."
    )
    unreadable_seconds: dict[str, float] | None = Field(
        default=None, description="Student-seconds in which each behaviour was unreadable."
    )
    proportions: dict[str, float | None] | None = Field(
        default=None, description="Instances over their sum; null where there are none."
    )
    profile: Profile | None = None
    flags: list[str] = Field(default=[], description="Warnings about the quality of the results.")
    stage: str | None = _define_optional_field("The lesson's stage for most of the interval.")
    unmeasured_seconds: dict[str, float] | None = _define_optional_field(
        "Student-seconds in stages in which each behaviour is not measured."
    )
    participation: float | None = _define_optional_field(
        "Points for gestures, per student and minute."
    )
    hand_map: dict[str, float] | None = _define_optional_field(
        "Hands raised, by region of the class in the camera's image."
    )
    activities: dict[str, float] | None = _define_optional_field(
        "Student-seconds in each kind of `other`."
    )
    gestures: Gestures | None = _define_optional_field("Students' gestures.")
    teacher: Teacher | None = _define_optional_field("Only where the teacher option is enabled.")
    parts: list[Interval] | None = _define_optional_field(
        "Where the stage changes inside the interval: the interval split at those seconds."
    )
    timeline: SkipJsonSchema[dict[str, str] | None] = _define_optional_field(
        "Stored only: the counts of each second. See `analytics.timeline`."
    )

    @model_validator(mode="after")
    def _migrate_shares(self) -> Self:
        """Recompute the shares, in which releases up to 0.2.0 counted unreadable time as 0."""
        if self.unreadable_seconds and any(self.unreadable_seconds.values()):
            compute_shares(self)
        return self

    @property
    def reported_seconds(self) -> float:
        """The student time that the behaviour metrics cover."""
        return self.student_seconds - self.withheld_seconds

    def get_measured_seconds(self, behavior: str) -> float:
        return round(self.reported_seconds - (self.unmeasured_seconds or {}).get(behavior, 0), 3)

    def get_readable_seconds(self, behavior: str) -> float:
        """Return the denominator of the behaviour's `time_share`."""
        unreadable_seconds = (self.unreadable_seconds or {}).get(behavior, 0)
        return round(self.get_measured_seconds(behavior) - unreadable_seconds, 3)

    def is_unreadable(self, behavior: str) -> bool:
        """Return whether `behavior` was measured, but readable for too little of that time."""
        min_seconds = MIN_READABLE_SHARE * self.get_measured_seconds(behavior)
        return self.get_readable_seconds(behavior) < min_seconds


def compute_shares(interval: Interval) -> Interval:
    """Set `time_share`, `proportions` and `profile` in place.

    An unreadable behaviour has no share, and its counts become null if they are 0. Other counts
    remain, so that intervals still sum to their totals.
    """
    unreadable = {name for name in interval.seconds or () if interval.is_unreadable(name)}
    for name in unreadable:
        if not (interval.instances or {}).get(name):
            for metric in (interval.instances, interval.started, interval.seconds, interval.peak):
                if metric and not metric.get(name):
                    metric[name] = None
    if interval.seconds is not None and interval.reported_seconds > 0:
        shares: dict[str, float | None] = dict.fromkeys(interval.seconds)
        for name, seconds in interval.seconds.items():
            readable_seconds = interval.get_readable_seconds(name)
            if seconds is not None and readable_seconds > 0 and name not in unreadable:
                shares[name] = min(1.0, seconds / readable_seconds)
        known_shares = [share for share in shares.values() if share is not None]
        shares[OTHER] = max(0.0, 1.0 - sum(known_shares)) if known_shares else None
        interval.time_share = shares
    interval.proportions = interval.profile = None
    counts = (interval.instances or {}) | dict.fromkeys(unreadable)
    if total := sum(filter(None, counts.values())):
        interval.proportions = proportions = {
            name: None if count is None else count / total for name, count in counts.items()
        }
        phone, sleeping = proportions.get(USING_PHONE, 0), proportions.get(SLEEPING, 0)
        interval.profile = Profile(
            pa=proportions.get(RAISING_HAND, 0),
            ma=proportions.get(STANDING, 0),
            ot=None if phone is None or sleeping is None else phone + sleeping,
        )
    return interval
