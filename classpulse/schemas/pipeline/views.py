"""The area and the zones of a camera's view."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Fraction = Annotated[float, Field(ge=0, le=1)]
Polygon = Annotated[list[tuple[Fraction, Fraction]], Field(min_length=3, max_length=64)]


class View(BaseModel):
    """Zones are x, y fractions of the upright frame, independent of the resolution."""

    model_config = ConfigDict(extra="forbid")

    area: str = Field(
        default="main",
        min_length=1,
        max_length=100,
        description="Cameras of a room with the same area are alternative views; areas add up.",
    )
    teacher_zone: Polygon | None = Field(
        default=None, description="A person whose box center is inside is not a student."
    )
    ignore_zones: list[Polygon] = Field(
        default=[], max_length=16, description="Regions in which nobody is counted."
    )
