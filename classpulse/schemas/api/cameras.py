"""Request and response models for cameras."""

from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
)
from pydantic.json_schema import SkipJsonSchema

from classpulse.schemas.api.certificates import FirstPin, Pin
from classpulse.schemas.api.revisions import REVISION_DESCRIPTION
from classpulse.schemas.names import clean_name
from classpulse.schemas.pipeline.adaptation import Adaptation
from classpulse.schemas.pipeline.video_options import VideoOptions
from classpulse.schemas.pipeline.views import Polygon, View


def _validate_name(name: str) -> str:
    """Reject a name that cannot be a segment of a URL path."""
    if name in {".", ".."} or name != name.strip():
        raise ValueError("a name cannot be . or .., nor begin or end with a space")
    return name


Name = Annotated[
    str,
    Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f\x7f]*$"),
    AfterValidator(_validate_name),
]
CLEAN_NAME = BeforeValidator(lambda value: clean_name(value) if isinstance(value, str) else value)
NewName = Annotated[Name, CLEAN_NAME]
"""For requests. Stored models use `Name`, because earlier releases stored names as given."""
Url = Annotated[SecretStr, Field(min_length=1, max_length=2000)]
Credential = Annotated[SecretStr, Field(max_length=200)]
State = Literal["connecting", "streaming", "retrying", "paused", "unusable", "timetable_expired"]


MIN_ZONE_AREA = 1e-4
"""A fraction of the frame. Rounding gives corners that lie on one line up to half of this."""


def _check_zone_area(zone: Polygon) -> None:
    edges = pairwise([*zone, zone[0]])
    area = abs(sum(x1 * y2 - x2 * y1 for (x1, y1), (x2, y2) in edges)) / 2  # shoelace formula
    if area < MIN_ZONE_AREA:
        raise ValueError("the zone has no area: its corners repeat, cross or lie on one line")


class _SharedFields(VideoOptions, View):
    certificate_pin: Pin | None = Field(
        default=None,
        description="The SHA-256 that its TLS certificate must have, or `ca` if a trusted CA must "
        "have issued it. While it is null, the next connection sets it.",
    )
    adaptation: Adaptation | None = Field(
        default=None, description="A file from `classpulse adapt`. It overrides the room's."
    )


class _EditableFields(_SharedFields):
    paused: bool = Field(default=False, description="A paused camera is not connected to.")
    username: Credential | None = Field(default=None, description="Overrides the one in the URL.")
    password: Credential | None = Field(default=None, description="Overrides the one in the URL.")

    # Only requests are checked, because earlier releases stored zones without area.
    @field_validator("teacher_zone", "ignore_zones")
    @classmethod
    def _check_zone_areas(cls, value: Any, info: ValidationInfo) -> Any:
        for zone in filter(None, [value] if info.field_name == "teacher_zone" else value):
            _check_zone_area(zone)
        return value


class NewCamera(_EditableFields):
    id: NewName
    room: NewName
    url: Url = Field(
        description="rtsp(s)://, http(s):// for MJPEG, `simulated`, or a file in `media_dir`."
    )


class CameraChange(_EditableFields):
    """A partial update: omitted fields keep their values."""

    room: NewName | None = None
    url: Url | None = None


class Source(BaseModel):
    """A camera's video source. It is stored encrypted, and never returned by the API."""

    kind: Literal["rtsp", "http", "file", "simulated"]
    address: str = Field(default="", repr=False)
    """A URL without its credentials, or an absolute path."""
    username: str | None = None
    password: str | None = Field(default=None, repr=False)
    students: int = Field(default=24, ge=1, le=100)
    """`students` and `seed` apply to simulated sources only."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    video_options: VideoOptions = Field(default=VideoOptions(), exclude=True)
    """This and `certificate_pin` are stored in the `CameraSpec`, and copied from it."""
    certificate_pin: str | None = Field(default=None, exclude=True)

    @property
    def is_network(self) -> bool:
        return self.kind in ("rtsp", "http")


class CameraSpec(_SharedFields):
    """A camera's configuration, without secrets."""

    id: Name
    room: Name
    url: str = Field(description="Without its password.")
    paused: bool = False
    simulated: bool = False

    @property
    def view(self) -> View:
        return View(**self.model_dump(include=set(View.model_fields)))

    @property
    def video_options(self) -> VideoOptions:
        return VideoOptions(**self.model_dump(include=set(VideoOptions.model_fields)))


class CameraStatus(BaseModel):
    state: State = "connecting"
    reason: str | None = Field(default=None, description="Why it is not streaming.")
    first_pin: SkipJsonSchema[FirstPin | None] = Field(default=None, exclude=True)


class FrameCounts(BaseModel):
    """Totals since the camera was added."""

    received: int = Field(default=0, description="Frames that the camera sent.")
    analysed: int = Field(default=0, description="Frames that perception processed.")
    dropped: int = Field(default=0, description="Decoded frames replaced by a newer one.")
    skipped: int = Field(default=0, description="Frames discarded undecoded, up to a key frame.")


class Camera(CameraStatus, CameraSpec):
    frames: FrameCounts
    revision: str = Field(description=REVISION_DESCRIPTION)


class CameraTestResult(BaseModel):
    ok: bool = Field(description="Whether the camera sent video.")
    reason: str | None = Field(default=None, description="Why it did not.")


class CameraList(BaseModel):
    items: list[Camera]
