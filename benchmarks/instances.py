"""False and missed instances on real classroom video, against model labels.

    python -m benchmarks.instances DATA/videos

A counted instance is false unless a labelled one of its behaviour, certain or not, covers that
person at some time during it. A certain label is detected if a counted instance covers it likewise.
Whoever is excluded as the teacher has no counted instance, so their standing is reported as missed.
"""

import argparse
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from classpulse.models.classifier import Classifier
from classpulse.perception.detection.matching import compute_iou_matrix, crop_upper_bodies
from classpulse.perception.stage import Perception
from classpulse.recordings.pipeline import verdicts
from classpulse.schemas.pipeline.messages import Origin, PredictionMessage
from classpulse.schemas.settings import Settings, load_settings
from classpulse.training.data.observations import compute_midpoint
from classpulse.training.evaluation.predictions import Segment, find_predicted_segments
from classpulse.video.files import VideoFile
from recipe.sources import read_recipe_file

MIN_IOU = 0.2
TIME_TOLERANCE_SECONDS = 0.5


def matches_label(
    segment: Segment, label: dict[str, Any], messages: list[PredictionMessage]
) -> bool:
    if segment.behavior != label["behavior"]:
        return False
    times, *columns = np.array(label["path"], np.float32).T
    for index, row in segment.samples:
        t = compute_midpoint(messages[index])
        if label["start"] - TIME_TOLERANCE_SECONDS <= t <= label["end"] + TIME_TOLERANCE_SECONDS:
            x, y, width, height = (np.interp(t, times, column) for column in columns)
            boxes = np.array([[x, y, x + width, y + height], messages[index].boxes[row]])
            for pair in (boxes, crop_upper_bodies(boxes)):
                if compute_iou_matrix(pair[:1], pair[1:]).item() >= MIN_IOU:
                    return True
    return False


def count_errors(
    messages: list[PredictionMessage], labels: list[dict[str, Any]], settings: Settings
) -> Counter[str]:
    segments = find_predicted_segments(messages, settings)
    counts: Counter[str] = Counter()
    counts["person-seconds"] = round(
        sum(len(item.tracks) * (item.span.end - item.span.start) for item in messages)
    )
    for segment in segments:
        if not any(matches_label(segment, label, messages) for label in labels):
            counts.update(["false", f"false {segment.behavior}"])
    for label in labels:
        if label["certain"]:
            is_detected = any(matches_label(segment, label, messages) for segment in segments)
            counts[f"{'detected' if is_detected else 'missed'} {label['behavior']}"] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path)
    directory, settings = parser.parse_args().videos, load_settings()
    perception, classifier = Perception(settings), Classifier(settings, companions=False)
    totals: dict[bool, Counter[str]] = {True: Counter(), False: Counter()}
    for name, video in read_recipe_file("model-labelled-instances")["videos"].items():
        frames = VideoFile(directory / name).read_frames(settings.analysis_fps)
        messages = list(verdicts(frames, perception, classifier, Origin(camera="c", room="r")))
        counts = count_errors(messages, video["instances"], settings)
        totals[video["held_out"]] += counts
        print(name, dict(sorted(counts.items())), flush=True)
    for is_held_out, counts in totals.items():
        rate = 3600 * counts["false"] / counts["person-seconds"]
        title = "Held out" if is_held_out else "Trained on"
        print(f"{title}: {rate:.1f} false per student-hour", dict(sorted(counts.items())))


if __name__ == "__main__":
    main()
