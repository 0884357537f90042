"""review/labels.csv: one row per answer."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from classpulse.analytics.reporting.export import iter_csv_chunks
from classpulse.inputs.tables import read_text
from classpulse.recordings.results import write_chunks
from classpulse.schemas.atomic_files import replace_atomically
from classpulse.schemas.errors import ClasspulseError, format_validation_error

NOT_A_STUDENT_ANSWER, CANNOT_TELL_ANSWER = "not_a_student", "cannot_tell"
MAX_UNTRACKED_COUNT = 999

type ItemKind = Literal["person", "frame"]


class Label(BaseModel):
    version: Annotated[int, Field(ge=1, le=1)] = 1
    lesson: str
    kind: ItemKind
    time: float = Field(allow_inf_nan=False)
    """The start of the second, on the untrimmed video's clock."""
    x1: int
    y1: int
    x2: int
    y2: int
    """The person's box in pixels, or the whole frame."""
    answer: str
    """A label of the model, or one of the two constants. For a frame, the untracked students."""
    reviewer: str
    answered_at: str
    index: int
    """The position in the lesson's queue of `kind`."""
    analysis: str
    """Identifies the results that the item was drawn from. Only their estimates use it."""
    video: str
    """Identifies the lesson's files. Any analysis of them can be adapted to the answer."""

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.x1, self.y1, self.x2, self.y2


def read_labels_file(path: Path) -> list[Label]:
    if not path.exists():
        return []
    reader = csv.DictReader(io.StringIO(read_text(path), newline=""))
    try:
        return [Label.model_validate(row) for row in reader]
    except (ValidationError, csv.Error) as error:
        cause = format_validation_error(error) if isinstance(error, ValidationError) else error
        raise ClasspulseError(f"{path}, line {reader.line_num}: {cause}") from None


def write_labels_file(path: Path, labels: Sequence[Label]) -> None:
    rows = (list(vars(label).values()) for label in labels)
    with replace_atomically(path) as temporary_path:
        write_chunks(temporary_path, iter_csv_chunks(list(Label.model_fields), rows))
