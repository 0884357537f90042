"""Options and parsers that the readers of all formats share."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from classpulse.inputs.tables import read_text
from classpulse.schemas.behaviors import OTHER
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.names import normalize_class_name

_MAX_COORDINATE = 1e5
_MAX_NUMBER = 1e9


@dataclass(frozen=True)
class ReadOptions:
    renames: dict[str, str] = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    """If given, every other label becomes `other`."""
    rest_are_other: bool = False
    fps: float | None = None
    """The frame rate of footage that declares none: directories of frames, and skeletons."""
    activities: dict[str, str] = field(default_factory=dict)
    """Original label -> subclass of `other`."""

    def resolve_label(self, original_label: str) -> str:
        name = normalize_class_name(original_label)
        name = self.renames.get(name, name)
        return name if not self.classes or name in self.classes else OTHER


def parse_box(
    x: float, y: float, width: float, height: float, location: str
) -> tuple[float, float, float, float]:
    """Validate a box and return it as x1 y1 x2 y2. `location` prefixes the error message."""
    has_valid_size = 0 < width < _MAX_COORDINATE and 0 < height < _MAX_COORDINATE
    if not (has_valid_size and abs(x) + abs(y) < _MAX_COORDINATE):
        raise ClasspulseError(f"{location}: invalid box of {width:g} x {height:g} at {x:g}, {y:g}.")
    return x, y, x + width, y + height


def read_numeric_rows(path: Path, columns: tuple[str, ...]) -> list[tuple[str, list[float]]]:
    """Return each row's location, for error messages, and its numbers. Headers are skipped."""
    rows: list[tuple[str, list[float]]] = []
    header_errors = []
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        text = line.replace('"', "").strip(" \t,;|")
        if not text or text.startswith("#"):
            continue
        # Between other separators, a comma can only be a decimal comma.
        cells = [cell.strip(",") for cell in re.split(r"[\s;|]+", text)]
        if len(cells) < len(columns):
            cells = re.split(r"\s*,\s*", text)
        location = f"{path}, line {line_number}"
        error_message = f"{location}: expected `{' '.join(columns)}`, got {line.strip()[:80]!r}."
        if not rows and text[0].isalpha():
            header_errors.append(error_message)
            continue
        try:
            numbers = [float(cell.replace(",", ".")) for cell in cells]
        except ValueError:
            raise ClasspulseError(error_message) from None
        if len(numbers) < len(columns) or not all(abs(value) < _MAX_NUMBER for value in numbers):
            raise ClasspulseError(error_message)
        rows.append((location, numbers))
    if len(header_errors) > 1 and not rows:
        raise ClasspulseError(header_errors[0])
    return rows
