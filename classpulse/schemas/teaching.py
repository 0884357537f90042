"""The teaching file: a school's stages, lesson templates and teaching strategies."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from classpulse.schemas.api.lessons import Mark
from classpulse.schemas.behaviors import LABELS
from classpulse.schemas.errors import ClasspulseError, format_validation_error
from classpulse.schemas.names import clean_name, normalize_class_name

DEFAULT_TEACHING_PATH = Path(__file__).with_name("teaching.toml")
UNMARKED = "unmarked"

Component = Literal["pa", "ma", "ot"]
Minutes = Annotated[int, Field(ge=1, le=120)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Stage(_Table):
    label: str
    pinned: bool = Field(default=True, description="Whether the dashboard always has its button.")
    not_measured: list[str] = []
    participation_weight: float = Field(default=1, ge=0)


class Strategy(_Table):
    observation: str
    advice: str
    weights: dict[Component, float] = Field(min_length=1)
    threshold: float = Field(gt=0)
    minutes: Minutes = 3
    compared_with_minutes: Minutes | None = None
    least_relative_change: float = Field(default=0, ge=0)
    least_students: float = Field(default=3, ge=0)
    cool_down_minutes: Minutes = 15
    during: list[str] | None = None


class Participation(_Table):
    per_gesture: float = Field(default=1, ge=0)
    per_second: float = Field(default=0.1, ge=0)


class Teaching(_Table):
    version: Literal[1] = 1
    least_coverage: float = Field(default=0.7, ge=0, le=1)
    false_alarms: dict[Component, float] = {}
    participation: Participation = Participation()
    stages: dict[str, Stage]
    templates: dict[str, Annotated[list[tuple[str, Minutes]], Field(min_length=1)]] = {}
    strategies: dict[str, Strategy] = {}

    @model_validator(mode="after")
    def _check_stages_exist(self) -> Self:
        referenced = [stage for steps in self.templates.values() for stage, _ in steps]
        referenced += [
            stage for strategy in self.strategies.values() for stage in strategy.during or ()
        ]
        if unknown := set(referenced) - {*self.stages, UNMARKED}:
            raise ValueError(f"there is no stage {min(unknown)}")
        return self

    def resolve_stage(self, text: str | None) -> str | None:
        """Return the key of the stage whose key or label is `text`, or None for unmarked.

        Any other name is returned as given. Such a stage measures every behaviour.
        """
        text = clean_name(text or "")
        if not text or normalize_class_name(text) == UNMARKED:
            return None
        for name, stage in self.stages.items():
            if normalize_class_name(text) in (
                normalize_class_name(name),
                normalize_class_name(stage.label),
            ):
                return name
        try:
            return Mark(stage=text, start=0).stage
        except ValidationError:
            raise ClasspulseError(
                "A stage's name must be one line of at most 100 characters, other than . and .."
            ) from None

    def get_stage_label(self, stage: str | None) -> str:
        return self.stages[stage].label if stage in self.stages else stage or "Unmarked"

    def get_unmeasured_behaviors(self, stage: str | None) -> list[str]:
        return self.stages[stage].not_measured if stage in self.stages else []

    def expand_template(self, template: str, start: float) -> tuple[list[Mark], float]:
        """Return the marks and the end time of `template`, for a lesson that begins at `start`."""
        templates = {normalize_class_name(name): steps for name, steps in self.templates.items()}
        if normalize_class_name(template) not in templates:
            raise ClasspulseError(
                f"{template!r} is not a template. There are {', '.join(templates)}."
            )
        marks = []
        for stage, minutes in templates[normalize_class_name(template)]:
            marks.append(Mark(stage=self.resolve_stage(stage), start=start))
            start += 60 * minutes
        return marks, start


def load_teaching(path: Path | None, labels: list[str] | None = None) -> Teaching:
    """Load `path`, or the default file. Given the model's `labels`, reject unknown behaviours."""
    try:
        text = (path or DEFAULT_TEACHING_PATH).read_text("utf-8-sig")
        teaching = Teaching.model_validate(tomllib.loads(text))
    except ValidationError as error:
        raise ClasspulseError(f"{path}: {format_validation_error(error)}") from None
    except (OSError, ValueError) as error:
        raise ClasspulseError(f"Cannot read {path}: {error}") from None
    for name, stage in teaching.stages.items() if path and labels else ():
        if unknown := set(stage.not_measured) - {*LABELS, *(labels or ())}:
            raise ClasspulseError(
                f"{path}: stages.{name} names {min(unknown)}, which is not a behaviour."
            )
    return teaching
