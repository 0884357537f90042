"""Stills with boxes in a COCO file."""

from collections import defaultdict
from pathlib import Path

from pydantic import BaseModel, ValidationError

from classpulse.inputs.tables import read_text
from classpulse.schemas.errors import ClasspulseError
from classpulse.training.data.footage import Footage, Person
from classpulse.training.data.formats.common import ReadOptions, parse_box


class _Image(BaseModel, coerce_numbers_to_str=True):
    id: str
    file_name: str
    room: str | None = None


class _Category(BaseModel, coerce_numbers_to_str=True):
    id: str
    name: str


class _Annotation(BaseModel, coerce_numbers_to_str=True):
    image_id: str
    category_id: str | None = None
    bbox: tuple[float, float, float, float]
    iscrowd: bool = False
    original_label: str | None = None
    maybe: list[str] = []
    doubt: list[str] = []
    model_label: str | None = None
    not_a_person: bool = False


class _File(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def read_coco(path: Path, options: ReadOptions) -> list[Footage]:
    try:
        coco = _File.model_validate_json(read_text(path))
    except ValidationError as error:
        first_error = error.errors()[0]
        field = ".".join(map(str, first_error["loc"]))
        raise ClasspulseError(f"{path} is not a COCO file: {field} {first_error['msg']}") from None
    category_names = {category.id: category.name for category in coco.categories}
    image_paths = {image.id: _find_image(path, image.file_name) for image in coco.images}
    people, non_people = defaultdict(list), defaultdict(list)
    for index, annotation in enumerate(coco.annotations):
        location = f"{path}, annotation {index}"
        if annotation.not_a_person:
            non_people[annotation.image_id].append(parse_box(*annotation.bbox, location))
            continue
        name, model_label = category_names.get(annotation.category_id or ""), annotation.model_label
        if annotation.image_id not in image_paths or not (name or model_label):
            raise ClasspulseError(f"{location}: its image_id or category_id is not in the file.")
        if not annotation.iscrowd:
            people[annotation.image_id].append(
                Person(
                    box=parse_box(*annotation.bbox, location),
                    behavior=name and options.resolve_label(name),
                    maybe=[options.resolve_label(label) for label in annotation.maybe],
                    doubt=[options.resolve_label(label) for label in annotation.doubt],
                    model_label=model_label and options.resolve_label(model_label),
                    original=annotation.original_label or name or "",
                    instance=str(image_paths[annotation.image_id]),
                )
            )
    return [
        Footage(
            kind="still",
            path=image_paths[image.id],
            group=image.room or path.parent.name,
            people={0: people[image.id]},
            non_people=non_people[image.id],
            rest_are_other=options.rest_are_other,
        )
        for image in coco.images
    ]


def _find_image(label_path: Path, file_name: str) -> Path:
    parent = label_path.parent
    for directory in (parent, parent / "images", parent.parent / "images"):
        if (directory / file_name).is_file():
            return directory / file_name
    raise ClasspulseError(
        f"{label_path} refers to {file_name}, which is neither in its directory nor in images/."
    )
