"""Explicit properties of a video source, for what its tags omit or misstate."""

from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from classpulse.schemas.errors import ClasspulseError

MIN_FRAME_RATE, MAX_FRAME_RATE = 1 / 60, 240
MAX_PIXEL_ASPECT = 4


def _parse_ratio(value: Any) -> Any:
    """Convert text such as "2:1", "30000/1001" or "12,5" to a float."""
    if isinstance(value, str):
        numerator, separator, denominator = value.replace(":", "/").replace(",", ".").partition("/")
        with suppress(ValueError, ZeroDivisionError):
            return float(numerator) / float(denominator if separator else 1)
    return value


def _parse_degrees(value: Any) -> Any:
    with suppress(ValueError):
        return float(str(value).removesuffix("°")) % 360
    return value


type FrameRate = Annotated[
    float, Field(ge=MIN_FRAME_RATE, le=MAX_FRAME_RATE), BeforeValidator(_parse_ratio)
]
type PixelAspect = Annotated[
    float, Field(ge=1 / MAX_PIXEL_ASPECT, le=MAX_PIXEL_ASPECT), BeforeValidator(_parse_ratio)
]
type Rotation = Annotated[Literal[0, 90, 180, 270], BeforeValidator(_parse_degrees)]


class VideoOptions(BaseModel):
    """A field that is None is read from the source, or inferred from its frames."""

    model_config = ConfigDict(extra="forbid")

    frame_rate: FrameRate | None = Field(
        default=None,
        description="Frames per second. Replaces a file's timestamps; a stream needs none.",
    )
    pixel_aspect: PixelAspect | None = Field(
        default=None,
        description="Width over height of a stored pixel: 2 for half-width video. Replaces a tag.",
    )
    rotation: Rotation | None = Field(
        default=None, description="Clockwise degrees that make the video upright, after its tag."
    )
    video_track: int | None = Field(
        default=None, ge=1, description="Which video track shows the room; 1 is the first."
    )

    @classmethod
    def parse_fields(cls, fields: dict[str, Any]) -> Self:
        """Validate `fields`. Raises ClasspulseError that names the invalid one."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            detail = error.errors()[0]
            raise ClasspulseError(f"{detail['loc'][0]}: {detail['msg']}.") from None
