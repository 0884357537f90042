"""Selects a source's reader by its file suffix or directory layout, and lists the classes."""

import re
from collections.abc import Sequence
from pathlib import Path

from classpulse.schemas.behaviors import LABELS, OTHER
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.names import normalize_class_name
from classpulse.training.data.footage import Footage
from classpulse.training.data.formats.clips import read_clip_directories, read_clip_list
from classpulse.training.data.formats.coco import read_coco
from classpulse.training.data.formats.common import ReadOptions
from classpulse.training.data.formats.pyskl import read_pyskl
from classpulse.training.data.formats.tubes import find_tube_files, read_tubes
from classpulse.training.data.formats.yolo import read_yolo
from classpulse.training.simulator.actions import ACTIONS_BY_TASK

MAX_CLASSES = 32
_READERS = {
    ".json": read_coco,
    ".yaml": read_yolo,
    ".yml": read_yolo,
    ".csv": read_clip_list,
    ".tsv": read_clip_list,
    ".pkl": read_pyskl,
}


def read_source(path: Path, options: ReadOptions) -> list[Footage]:
    path = path.resolve()
    if path.is_dir():
        label_files = [file for file in sorted(path.iterdir()) if file.suffix.lower() in _READERS]
        if len(label_files) > 1:
            names = ", ".join(file.name for file in label_files[:5])
            raise ClasspulseError(f"{path} holds several label files ({names}): specify one.")
        path = label_files[0] if label_files else path
    if path.is_dir():
        footage = (read_tubes if find_tube_files(path) else read_clip_directories)(path, options)
    elif path.suffix.lower() in _READERS:
        footage = _READERS[path.suffix.lower()](path, options)
    else:
        raise ClasspulseError(f"{path}: expected a directory or a file of {', '.join(_READERS)}.")
    people = [person for item in footage for person in item.iter_people()]
    if not people:
        raise ClasspulseError(f"{path} holds no labelled example.")
    for person in people:
        if person.behavior == OTHER:
            person.activity = options.activities.get(normalize_class_name(person.original))
    return footage


def list_classes(
    footage: Sequence[Footage], options: ReadOptions, simulated_classes: Sequence[str] = ()
) -> list[str]:
    """Return the classes of the data: built-in ones first, then custom ones, then `other`."""
    people = [person for item in footage for person in item.iter_people()]
    classes = {
        label for person in people for label in (person.behavior, person.model_label) if label
    }
    if unsupported := set(simulated_classes).difference(*ACTIONS_BY_TASK.values()):
        raise ClasspulseError(f"The simulator does not support the class {min(unsupported)}.")
    classes.update(simulated_classes)
    if any(item.rest_are_other for item in footage):
        classes.add(OTHER)
    if missing := [name for name in options.classes if name not in classes]:
        raise ClasspulseError(
            f"No example of {', '.join(missing)}. The labels in the data are "
            f"{', '.join(sorted({person.original for person in people}))}; see --rename."
        )
    behaviors = [name for name in LABELS if name in classes - {OTHER}]
    behaviors += sorted(classes - set(LABELS))
    if not 0 < len(behaviors) < MAX_CLASSES:
        raise ClasspulseError(
            f"The data has {len(behaviors)} behaviours besides `other`; "
            f"1 to {MAX_CLASSES - 1} are required."
        )
    for name in (*behaviors, *options.activities.values()):
        if not re.fullmatch(r"\w{1,40}", name):
            raise ClasspulseError(
                f"The class {name!r} needs a name of up to 40 letters, digits and _: see --rename."
            )
    return [*behaviors, OTHER]
