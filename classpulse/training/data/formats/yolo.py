"""Stills with boxes in YOLO's layout: data.yaml, images/ and labels/."""

from pathlib import Path

import yaml

from classpulse.inputs.tables import read_text
from classpulse.schemas.errors import ClasspulseError
from classpulse.training.data.footage import IMAGE_SUFFIXES, Footage, Person, read_image
from classpulse.training.data.formats.common import ReadOptions, parse_box, read_numeric_rows

_MAX_FRACTION = 1.01  # tolerates rounding


def read_yolo(path: Path, options: ReadOptions) -> list[Footage]:
    """Read every image in an images/ directory below `path.parent`. Its directory is its room."""
    try:
        entries = yaml.safe_load(read_text(path))["names"]
        pairs = entries.items() if isinstance(entries, dict) else enumerate(entries)
        class_names = {int(class_id): str(name) for class_id, name in pairs if name is not None}
    except yaml.YAMLError, KeyError, TypeError, ValueError:
        raise ClasspulseError(f"{path} is not YAML with a list of class `names`.") from None
    footage = []
    for image_path in sorted(path.parent.rglob("*")):
        parts = image_path.relative_to(path.parent).parts
        if image_path.suffix.lower() not in IMAGE_SUFFIXES or "images" not in parts:
            continue
        label_parts = ("labels" if part == "images" else part for part in parts)
        label_path = path.parent.joinpath(*label_parts).with_suffix(".txt")
        room = "/".join(part for part in parts[:-1] if part != "images") or path.parent.name
        footage.append(
            Footage(
                kind="still",
                path=image_path,
                group=room,
                people={0: _read_people(label_path, image_path, class_names, options)},
                rest_are_other=options.rest_are_other,
            )
        )
    return footage


def _read_people(
    label_path: Path, image_path: Path, class_names: dict[int, str], options: ReadOptions
) -> list[Person]:
    if not label_path.is_file():
        return []
    image_height, image_width = read_image(image_path).shape[:2]
    people = []
    for location, row in read_numeric_rows(label_path, ("class", "x", "y", "width", "height")):
        class_id, x, y, width, height = row[:5]
        if len(row) > 6 and len(row) % 2:
            raise ClasspulseError(f"{location}: this is a polygon or a pose. Export plain boxes.")
        if class_id not in class_names:
            raise ClasspulseError(f"{location}: class {class_id:g} is not among the `names`.")
        if max(x, y, width, height) > _MAX_FRACTION:
            raise ClasspulseError(f"{location}: YOLO boxes are fractions of the image, not pixels.")
        left, top = (x - width / 2) * image_width, (y - height / 2) * image_height
        people.append(
            Person(
                box=parse_box(left, top, width * image_width, height * image_height, location),
                behavior=options.resolve_label(class_names[int(class_id)]),
                original=class_names[int(class_id)],
                instance=str(image_path),
            )
        )
    return people
