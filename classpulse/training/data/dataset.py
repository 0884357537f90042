"""The directory that `extract` writes and that `train` and `evaluate` read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from classpulse.schemas.errors import ClasspulseError
from classpulse.training.data.footage import Footage, Split

MANIFEST_FILE = "dataset.json"
WINDOWS_FILE = "windows.msgpack"
MOTION_FILE = "motion.npy"


class Dataset(BaseModel):
    """The content of `MANIFEST_FILE`."""

    version: Literal[1] = 1
    labels: list[str]
    activities: list[str] = []
    detector: str | None
    """SHA-256 of the detector that computed the tiles' feature maps; None without tiles."""
    seed: int
    tiles: int
    patches: int = 0
    """Without any, the model gets no crop classifier."""
    footage: list[Footage]

    @classmethod
    def read(cls, directory: Path) -> Self:
        try:
            return cls.model_validate_json((directory / MANIFEST_FILE).read_bytes())
        except OSError, ValidationError:
            raise ClasspulseError(
                f"{directory} is not the finished output of `classpulse extract` of this release."
            ) from None


@dataclass(frozen=True)
class HeldOut:
    """The rooms or instances that one fold excludes from training."""

    split: Split = "room"
    units: frozenset[str] = frozenset()

    def has_example(self, group: str, instance: str) -> bool:
        return (group if self.split == "room" else instance) in self.units
