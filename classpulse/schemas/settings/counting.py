"""Settings of the stage from predictions to intervals."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field


class CountingOptions(BaseModel):
    interval_seconds: int = Field(default=30, ge=1, le=3600, description="Length of an interval.")
    min_students: int = Field(
        default=5,
        ge=0,
        description="The service withholds behaviour metrics when fewer students are present.",
    )
    min_instance_seconds: dict[str, Annotated[float, Field(ge=1, le=30)]] = Field(
        default={},
        description="Per behaviour, the minimum duration of an instance, overriding the built-in "
        "length. Longer gives fewer false instances and later intervals.",
    )
    instance_confidence: float = Field(
        default=0.7,
        ge=0.5,
        le=0.95,
        description="Mean score that a segment of the minimum length needs; a weaker one must last "
        "longer. Higher gives fewer false instances and misses more real ones.",
    )
    teaching: Path | None = Field(
        default=None, description="A TOML file of stages, templates and strategies."
    )
