"""Rebuild the shipped teacher and gesture weights, and compare each with STAGCN.

    python -m recipe.companions DATA WORK [teacher] [gestures] [hands]

DATA and WORK are as for rebuild.py. `hands` ships nothing: it shows that the gesture network
learns 21-joint hands. The teachers' labels are a model's, so their F1 is agreement with those.
"""

import csv
import json
import pickle
import sys
from itertools import groupby
from pathlib import Path

import numpy as np

from classpulse.models.card import DEFAULT_MODEL_PATH, read_card
from classpulse.models.recognizer import Recognizer
from classpulse.training.data.dataset import MANIFEST_FILE
from recipe.rebuild import run_classpulse

EFFORT = 0.25
HAND_FPS = 30
"""The hand recordings declare no frame rate. At this usual webcam rate, each lasts a second."""


def write_teachers(data_directory: Path, path: Path) -> Path:
    labels = json.loads(Path(__file__).with_name("model-labelled-teachers.json").read_bytes())
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["file", "group", "behavior", "start", "end"])
        for teacher, clips in labels["teachers"].items():
            for clip, letters in clips.items():
                for letter, indices in groupby(range(len(letters)), letters.__getitem__):
                    if behavior := labels["letters"].get(letter):
                        seconds, video = list(indices), data_directory / "teachers" / f"{clip}.mp4"
                        writer.writerow([video, teacher, behavior, seconds[0], seconds[-1] + 1])
    return path


def prepare_teacher_sources(data_directory: Path, work_directory: Path) -> list[object]:
    return [write_teachers(data_directory, work_directory / "teachers.csv")]


def prepare_gesture_sources(data_directory: Path, work_directory: Path) -> list[object]:
    """Use every third still that has a raised hand. Waving is only simulated."""
    coco = json.loads((data_directory / "stills/labels.json").read_text("utf-8"))
    hand_id = next(
        category["id"] for category in coco["categories"] if category["name"] == "raising_hand"
    )
    image_ids = sorted(
        {
            annotation["image_id"]
            for annotation in coco["annotations"]
            if annotation["category_id"] == hand_id
        }
    )
    image_ids = image_ids[::3]
    coco["annotations"] = [
        annotation for annotation in coco["annotations"] if annotation["image_id"] in image_ids
    ]
    coco["images"] = [
        image | {"file_name": str(data_directory / "stills/images" / image["file_name"])}
        for image in coco["images"]
        if image["id"] in image_ids
    ]
    (work_directory / "stills.json").write_text(json.dumps(coco), "utf-8")
    classes = ["--rename=explaining_at_screen=pointing", "--classes=raising_hand,pointing"]
    return [
        work_directory / "stills.json",
        *prepare_teacher_sources(data_directory, work_directory),
        *classes,
        "--simulated=waving",
    ]


def prepare_hand_sources(data_directory: Path, work_directory: Path) -> list[object]:
    """The data names no subjects, so each gesture's takes form four contiguous groups."""
    with np.load(data_directory / "skeletons/hand-gestures.npz") as stored:
        joints, labels, takes = stored["x"], stored["label"], stored["take"]
    sequences = [
        {
            "label": str(label),
            "group": f"takes-{4 * take // (takes[labels == label].max() + 1)}",
            "keypoint": 500 + 200 * sequence[None, ..., :2],
            "keypoint_score": np.ones((1, *sequence.shape[:2]))
            * sequence.any(axis=(1, 2))[:, None],
        }
        for sequence, label, take in zip(joints, labels, takes, strict=True)
    ]
    (work_directory / "hands.pkl").write_bytes(pickle.dumps(sequences))
    return [work_directory / "hands.pkl", f"--fps={HAND_FPS}"]


TARGETS = {
    "teacher": (prepare_teacher_sources, "teacher", ("four_streams", "stagcn")),
    "gestures": (prepare_gesture_sources, "gestures", ("segments", "stagcn")),
    "hands": (prepare_hand_sources, "gestures", ("segments",)),
}


def install_weights(model: Path, task: str) -> None:
    recognizer = Recognizer.load(model)
    # `pointing` runs on students but was scored only on teachers, so that F1 must not enable it.
    recognizer.card.held_out_f1.pop("pointing", None)
    recognizer.save(DEFAULT_MODEL_PATH.with_stem(task))


def main(data_directory: Path, work_directory: Path, targets: list[str]) -> None:
    for target in targets:
        prepare_sources, task, networks = TARGETS[target]
        directory = work_directory / target
        directory.mkdir(parents=True, exist_ok=True)
        if not (directory / "data" / MANIFEST_FILE).exists():
            run_classpulse(
                "extract",
                *prepare_sources(data_directory, directory),
                "--tiles=0",
                "--out",
                directory / "data",
            )
        for network in networks:
            run, options = directory / network, [f"--task={task}", f"--network={network}"]
            run_classpulse(
                "train", directory / "data", "--out", run, *options, f"--effort={EFFORT}"
            )
            print(target, network, read_card(run / "model.safetensors").held_out_f1, flush=True)
        run_classpulse("evaluate", directory / "data", "--run", directory / networks[0])
        if target == task:
            install_weights(directory / networks[0] / "model.safetensors", task)


if __name__ == "__main__":
    if len(sys.argv) < 3 or not TARGETS.keys() >= set(sys.argv[3:]):
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), sys.argv[3:] or list(TARGETS))
