"""Measures how much skipping changes the predictions: the default mode against `--exact`.

    python -m benchmarks.skipping VIDEO... --stills labels.json

In each second of the videos, people are matched by box IoU; a person tracked in only one mode is
a disagreement. As a control, `--exact` is compared with itself on frames 40 ms later, which shows
how much any other choice of frames changes the predictions. With --stills (COCO, with rooms), small
students raise a hand for one second: at other times their box is filled from another image of the
same room.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from pathlib import Path

import click
import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from classpulse.models.classifier import Classifier
from classpulse.perception.detection.matching import compute_iou_matrix
from classpulse.perception.stage import Perception
from classpulse.recordings.pipeline import verdicts
from classpulse.schemas.behaviors import RAISING_HAND
from classpulse.schemas.pipeline.messages import Origin, PredictionMessage
from classpulse.schemas.settings import Settings
from classpulse.video.files import VideoFile
from classpulse.video.frames import Frame

MIN_MATCH_IOU = 0.3
HAND_SAMPLE_COUNT = 40
BACK_ROW_FRACTION = 0.33
"""Hands are sampled from this fraction of the labels, those with the lowest box heights."""


class Predictor:
    """The pipeline in both modes."""

    def __init__(self) -> None:
        self._classifier = Classifier(Settings())
        self._stages = {exact: Perception(Settings(exact=exact)) for exact in (True, False)}

    def predict_frames(self, frames: Iterable[Frame], *, exact: bool) -> list[PredictionMessage]:
        origin = Origin(camera="camera", room="room")
        return list(verdicts(frames, self._stages[exact], self._classifier, origin))


def count_matches(exact: list[PredictionMessage], default: list[PredictionMessage]) -> Counter:
    """Count person-seconds by (label or "tracked", "exact" or "default" or "both")."""
    counts: Counter = Counter()
    last_per_second = (
        {math.ceil(message.span.end): message for message in messages}.values()
        for messages in (exact, default)
    )
    for exact_message, default_message in zip(*last_per_second, strict=True):
        iou = compute_iou_matrix(exact_message.boxes, default_message.boxes)
        exact_labels = exact_message.get_behaviors()
        default_labels = default_message.get_behaviors()
        for mode, labels in (("exact", exact_labels), ("default", default_labels)):
            counts.update((label, mode) for label in [*labels, *["tracked"] * len(labels)])
        for row, column in zip(*linear_sum_assignment(-iou), strict=True):
            if iou[row, column] >= MIN_MATCH_IOU:
                counts["tracked", "both"] += 1
                counts[exact_labels[row], "both"] += exact_labels[row] == default_labels[column]
    return counts


def compute_agreement(counts: Counter) -> dict[str, dict[str, float]]:
    """Return each label's person-seconds in both modes, and the F1 between the modes."""
    agreement = {}
    for label in sorted({label for label, _ in +counts}):
        exact, default, both = (counts[label, mode] for mode in ("exact", "default", "both"))
        f1 = round(2 * both / (exact + default), 3)
        agreement[label] = {"exact": exact, "default": default, "f1": f1}
    return agreement


def read_delayed_frames(video: Path) -> Iterator[Frame]:
    """Yield frames with the timestamps of 5 frames/s and the images of 40 ms later."""
    all_frames = VideoFile(video).read_frames(25)
    for sampled in VideoFile(video).read_frames(5):
        delayed = copy(next((frame for frame in all_frames if frame.t > sampled.t + 0.02), sampled))
        delayed.t = sampled.t
        yield delayed


def generate_hand_clips(labels_path: Path) -> Iterator[tuple[list[Frame], np.ndarray]]:
    """Yield 5 s clips with a one-second raised hand, each with the student's (1, 4) box."""
    coco, rng = json.loads(labels_path.read_text("utf-8")), np.random.default_rng(0)
    (hand_id,) = (item["id"] for item in coco["categories"] if item["name"] == RAISING_HAND)
    images, images_by_room = {image["id"]: image for image in coco["images"]}, defaultdict(list)
    for image in images.values():
        images_by_room[image["room"], image["width"], image["height"]].append(image)
    hands = [item for item in coco["annotations"] if item["category_id"] == hand_id]
    hands.sort(key=lambda hand: hand["bbox"][3] / images[hand["image_id"]]["height"])
    back_row_hands = hands[: int(BACK_ROW_FRACTION * len(hands))]
    for hand in rng.choice(back_row_hands, HAND_SAMPLE_COUNT, replace=False):
        image = images[hand["image_id"]]
        other_image = rng.choice(images_by_room[image["room"], image["width"], image["height"]])
        raised, background = (
            cv2.imread(str(next(labels_path.parent.rglob(Path(item["file_name"]).name))))
            for item in (image, other_image)
        )
        x, y, width, height = (max(0, round(value)) for value in hand["bbox"])
        lowered, start = raised.copy(), rng.integers(10, 15)
        lowered[y : y + height, x : x + width] = background[y : y + height, x : x + width]
        frames = [Frame(n / 5, raised if start <= n < start + 5 else lowered) for n in range(25)]
        yield frames, np.float32([[x, y, x + width, y + height]])


def is_hand_detected(messages: list[PredictionMessage], box: np.ndarray) -> bool:
    return any(
        label == RAISING_HAND and iou >= MIN_MATCH_IOU
        for message in messages[2:4]
        for label, iou in zip(
            message.get_behaviors(), compute_iou_matrix(box, message.boxes)[0], strict=True
        )
    )


@click.command(help=__doc__)
@click.argument("videos", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--stills", type=click.Path(exists=True, path_type=Path))
def main(videos: tuple[Path, ...], stills: Path | None) -> None:
    predictor, total_counts, control_counts = Predictor(), Counter(), Counter()
    for video in videos:
        reference = predictor.predict_frames(VideoFile(video).read_frames(5), exact=True)
        default = predictor.predict_frames(VideoFile(video).read_frames(5), exact=False)
        delayed = predictor.predict_frames(read_delayed_frames(video), exact=True)
        counts = count_matches(reference, default)
        total_counts += counts
        control_counts += count_matches(reference, delayed)
        click.echo(f"{video.name} {json.dumps(compute_agreement(counts))}")
    click.echo(f"all {json.dumps(compute_agreement(total_counts))}")
    click.echo(f"control {json.dumps(compute_agreement(control_counts))}")
    if stills:
        is_detected = np.array(
            [
                [
                    is_hand_detected(predictor.predict_frames(frames, exact=exact), box)
                    for exact in (True, False)
                ]
                for frames, box in generate_hand_clips(stills)
            ]
        )
        exact_count, default_count = is_detected.sum(axis=0)
        click.echo(
            f"Of {len(is_detected)} one-second hands, exact detected {exact_count}, the default "
            f"{default_count}, both {is_detected.all(axis=1).sum()}"
        )


if __name__ == "__main__":
    main()
