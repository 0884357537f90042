"""ID stability: IDF1 against MOT ground truth, and IDs per seated person.

python benchmarks/tracking.py --mot VIDEO GROUND_TRUTH --seated VIDEO...
"""

import argparse
from collections import Counter
from pathlib import Path

import motmetrics
import numpy as np

from classpulse.perception.detection.matching import compute_iou_matrix
from classpulse.perception.stage import Perception
from classpulse.schemas.settings import load_settings
from classpulse.video.files import VideoFile


def compute_mot_metrics(perception: Perception, video: Path, truth_path: Path, fps: float) -> str:
    """Return the MOT metrics of the analysed frames, with matches at an IoU of 0.5."""
    rows = np.loadtxt(truth_path, delimiter=",", dtype=np.float32)
    source = VideoFile(video)
    frames = list(perception.track_frames(source.read_frames(fps)))
    source_fps = rows[:, 0].max() / source.end_time
    accumulator = motmetrics.MOTAccumulator(auto_id=True)
    for frame in frames:
        labels = rows[rows[:, 0] == round(frame.t * source_fps) + 1]
        boxes = np.hstack([labels[:, 2:4], labels[:, 2:4] + labels[:, 4:6]])
        iou = compute_iou_matrix(boxes, frame.boxes)
        accumulator.update(labels[:, 1], frame.tracks, np.where(iou < 0.5, np.nan, 1 - iou))
    names = ["idf1", "mota", "num_switches", "precision", "recall"]
    scores = motmetrics.metrics.create().compute(accumulator, metrics=names).iloc[0]
    return ", ".join(f"{name} {scores[name]:.3g}" for name in names)


def count_ids_per_person(perception: Perception, video: Path, fps: float) -> str:
    """Without labels, the number of people is estimated as the median track count per frame."""
    frames = list(perception.track_frames(VideoFile(video).read_frames(fps)))
    people = np.median([len(frame.tracks) for frame in frames])
    ids = Counter(track for frame in frames for track in frame.tracks.tolist())
    return f"{people:g} people at once, {len(ids)} ids, {len(ids) / people:.2f} ids per person"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mot", nargs=2, type=Path, metavar=("VIDEO", "GROUND_TRUTH"))
    parser.add_argument("--seated", nargs="*", type=Path, default=[], metavar="VIDEO")
    arguments, settings = parser.parse_args(), load_settings()
    perception, fps = Perception(settings), settings.analysis_fps
    if arguments.mot:
        video, truth_path = arguments.mot
        print(f"{video.name}: {compute_mot_metrics(perception, video, truth_path, fps)}")
    for video in arguments.seated:
        print(f"{video.name}: {count_ids_per_person(perception, video, fps)}")


if __name__ == "__main__":
    main()
