"""Combines the publishers' labels with the model labels beside this file, for `extract`."""

import csv
import json
from pathlib import Path
from typing import Any

import cv2

from classpulse.schemas.behaviors import OTHER, RAISING_HAND, STANDING
from classpulse.video.files import VideoFile

ROOMS_THAT_LABEL_STANDING = {"school-white", "school-yellow"}
MAX_SEATED_ASPECT = 1.35
"""A box less than this many times as high as it is wide is model-labelled as seated."""
ROOMS_WITH_HANDS_AS_OTHER = {"staged-hall", "staged-white"}
FRAME_SAMPLING_FPS = 5


def read_recipe_file(name: str) -> Any:
    return json.loads(Path(__file__).with_name(f"{name}.json").read_bytes())


def write_stills(data_directory: Path, path: Path) -> None:
    """Write the published labels unchanged, with the model labels in fields of their own."""
    coco = json.loads((data_directory / "stills/labels.json").read_bytes())
    model_labels = read_recipe_file("model-labelled-stills")
    label_by_id = {
        annotation_id: label
        for label, annotation_ids in model_labels["annotations"].items()
        for annotation_id in annotation_ids
    }
    rooms = {image["id"]: image["room"] for image in coco["images"]}
    other_id = next(category["id"] for category in coco["categories"] if category["name"] == OTHER)
    for annotation in coco["annotations"]:
        room, (*_, width, height) = rooms[annotation["image_id"]], annotation["bbox"]
        if annotation["category_id"] != other_id or room in ROOMS_THAT_LABEL_STANDING:
            continue
        annotation["maybe"] = [STANDING]
        if annotation["id"] in label_by_id:
            annotation["model_label"] = label_by_id[annotation["id"]]
            continue
        if room in ROOMS_WITH_HANDS_AS_OTHER:
            annotation["doubt"] = [RAISING_HAND]
        if height < MAX_SEATED_ASPECT * width:
            annotation["model_label"] = OTHER
    for image in coco["images"]:
        boxes = model_labels["boxes"].get(image["file_name"], [])
        coco["annotations"] += [_build_annotation(image["id"], *box) for box in boxes]
        image["file_name"] = str(data_directory / "stills/images" / image["file_name"])
    path.write_text(json.dumps(coco), "utf-8")


def write_video_frames(data_directory: Path, path: Path) -> None:
    """Save the model-labelled frames of the training videos, and list them in a COCO file."""
    images, annotations = [], []
    path.with_suffix("").mkdir(exist_ok=True)
    for name, boxes_by_time in read_recipe_file("model-labelled-frames")["videos"].items():
        room = "video-" + Path(name).stem.removesuffix("p").rstrip("-0123456789")
        boxes_by_index = {
            round(float(t) * FRAME_SAMPLING_FPS): boxes for t, boxes in boxes_by_time.items()
        }
        for frame in VideoFile(data_directory / "videos" / name).read_frames(FRAME_SAMPLING_FPS):
            index = round(frame.t * FRAME_SAMPLING_FPS)
            boxes = boxes_by_index.pop(index, [])
            if any(label != "object" for *_, label in boxes):
                image_path = path.with_suffix("") / f"{room}-{index}.png"
                cv2.imwrite(str(image_path), frame.image)
                annotations += [_build_annotation(len(images), *box) for box in boxes]
                images.append({"id": len(images), "file_name": str(image_path), "room": room})
    coco = {"images": images, "categories": [], "annotations": annotations}
    path.write_text(json.dumps(coco), "utf-8")


def write_teacher_clips(data_directory: Path, path: Path) -> None:
    """Every teacher in these clips is standing."""
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["file", "model_label", "group"])
        for clip in sorted((data_directory / "teachers").glob("*.mp4")):
            if "long" not in clip.stem:  # nine times the others' length, and the same teacher
                table.writerow([clip, STANDING, f"teacher-{clip.stem.split('_')[0]}"])


def _build_annotation(
    image_id: int, x: int, y: int, width: int, height: int, label: str
) -> dict[str, Any]:
    fields = {"not_a_person": True} if label == "object" else {"model_label": label}
    return {"image_id": image_id, "bbox": [x, y, width, height], **fields}
