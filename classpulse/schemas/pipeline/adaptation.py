"""The adaptation file: per-behaviour linear heads that `classpulse adapt` fitted to a review."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, ValidationError

from classpulse.schemas.errors import ClasspulseError

_MAX_FILE_BYTES = 100_000
_Weight = Annotated[float, Field(ge=-1e4, le=1e4)]
_Label = Annotated[str, Field(max_length=100)]


class AdaptedHead(BaseModel, frozen=True, extra="forbid"):
    """Replaces one behaviour's logit with `weights @ inputs + bias`."""

    weights: list[_Weight] = Field(max_length=128)
    bias: _Weight
    f1_before: float = Field(ge=0, le=1, description="On the review's answers.")
    f1_after: float = Field(ge=0, le=1, description="Cross-validated on the same answers.")


class Adaptation(BaseModel, frozen=True, extra="forbid"):
    """The content of a file that `classpulse adapt` wrote. It has no per-person data."""

    format: Literal["classpulse adaptation"]
    version: Literal[1]
    name: str = Field(max_length=100)
    model: str = Field(pattern="^[0-9a-f]{64}$", description="SHA-256 of the model that it fits.")
    answer_count: int = Field(ge=0)
    heads: dict[_Label, AdaptedHead] = Field(min_length=1, max_length=32)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                return cls.model_validate_json(file.read(_MAX_FILE_BYTES))
        except OSError as error:
            raise ClasspulseError(f"Cannot read {path}: {error.strerror}") from None
        except ValidationError:
            raise ClasspulseError(
                f"{path} was not made by `classpulse adapt`, or was made by a later release."
            ) from None
