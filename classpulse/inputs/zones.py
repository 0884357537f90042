"""Parser for zones: `0 0 0.3 1` is a rectangle, more vertices a polygon, `|` separates zones."""

import re

from classpulse.inputs.headers import build_synonyms
from classpulse.inputs.tables import Row
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.names import clean_name
from classpulse.schemas.pipeline.views import View

VIEW_SYNONYMS = build_synonyms(teacher_zone="", ignore_zones="ignore_zone ignored_zones")


def read_view(row: Row) -> View:
    teacher_zones = _parse_polygons(row.get_optional("teacher_zone"))
    if len(teacher_zones) > 1:
        raise ClasspulseError("there can be one teacher_zone only.")
    return View(
        area=clean_name(row["area"]) or View().area,
        teacher_zone=teacher_zones[0] if teacher_zones else None,
        ignore_zones=_parse_polygons(row.get_optional("ignore_zones")),
    )


def _parse_polygons(cell: str) -> list[list[tuple[float, float]]]:
    polygons = []
    for part in filter(str.strip, cell.split("|")):
        tokens = re.sub(r"[\[\]()]|,\s", " ", part).split() if "." not in part else None
        try:
            # If the zone has no decimal point, a comma inside a token is a decimal comma.
            tokens = tokens or re.split(r"[\s,;\[\]()]+", part.strip(" []()"))
            numbers = [float(token.replace(",", ".")) for token in tokens]
        except ValueError:
            numbers = []
        if len(numbers) == 4:
            left, top, right, bottom = numbers
            numbers = [left, top, right, top, right, bottom, left, bottom]
        if len(numbers) < 6 or len(numbers) % 2:
            raise ClasspulseError(
                f"{part!r} is not a zone: write x y x y, as fractions of the frame."
            )
        polygons.append(list(zip(numbers[::2], numbers[1::2], strict=True)))
    return polygons
