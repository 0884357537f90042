"""Exports a review's labels, and the frames that they are on, for `classpulse extract`."""

import json
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2

from classpulse.review.clips import read_span_frames
from classpulse.review.matching import match_labels
from classpulse.review.session import ReviewSession
from classpulse.schemas.atomic_files import replace_atomically
from classpulse.schemas.errors import ClasspulseError

COCO_JSON = "labels.json"


def export_coco(session: ReviewSession, directory: Path) -> int:
    """Create `directory` with COCO_JSON and images/. Return the number of annotations."""
    if directory.exists() and any(directory.iterdir()):
        raise ClasspulseError(f"{directory} is not empty.")
    try:
        with replace_atomically(directory) as temporary_directory:
            (temporary_directory / "images").mkdir(parents=True)
            coco = _write_images(session, temporary_directory / "images")
            (temporary_directory / COCO_JSON).write_text(json.dumps(coco), "utf-8")
    except OSError as error:
        raise ClasspulseError(f"Cannot write {directory}: {error.strerror}") from None
    return len(coco["annotations"])


def _write_images(session: ReviewSession, image_directory: Path) -> dict[str, Any]:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for _, group in groupby(
        match_labels(session), lambda row: (row.lesson.name, row.span["start"])
    ):
        rows, image_id = list(group), len(images) + 1
        lesson, span = rows[0].lesson, rows[0].span
        image = read_span_frames(lesson, span)[-1].image
        file_name = f"{image_id:05}.jpg"
        (image_directory / file_name).write_bytes(cv2.imencode(".jpg", image)[1].tobytes())
        images.append(
            {
                "id": image_id,
                "file_name": file_name,
                "width": image.shape[1],
                "height": image.shape[0],
                "room": lesson.extra_columns.get("room") or lesson.name,
            }
        )
        for row in rows:
            x1, y1, x2, y2 = row.box.tolist()
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": session.class_names.index(row.label.answer) + 1,
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "area": (x2 - x1) * (y2 - y1),
                    "iscrowd": 0,
                }
            )
    if not annotations:
        raise ClasspulseError("The review has no answer on a student to export.")
    categories = [{"id": index, "name": name} for index, name in enumerate(session.class_names, 1)]
    return {"images": images, "annotations": annotations, "categories": categories}
