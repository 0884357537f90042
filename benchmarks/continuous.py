"""Instance detection on continuous video, made by concatenating a run's held-out clips.

    python -m benchmarks.continuous DATA RUN

Each fold's single-person clips play in a row of seats. Clips of one class are grouped, so that a
segment spans several. A seat's occupant changes with every clip, which is harder for the tracker
than a real lesson. The result is an encoded video with tube labels, scored as `classpulse evaluate`
would. The hysteresis rule and the learnt boundaries are compared on it by mean average precision.
The videos remain in the folds' directories.
"""

import argparse
import json
from collections import defaultdict
from itertools import batched, groupby
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
import torch
from scipy.signal import find_peaks

from benchmarks.precision import compute_average_precision
from classpulse.models.classifier import Classifier
from classpulse.models.recognizer import Recognizer
from classpulse.perception.detection.detector_input import PADDING_VALUE
from classpulse.schemas.behaviors import OTHER
from classpulse.schemas.boxes import compute_box_sizes
from classpulse.schemas.companions import BOUNDARIES
from classpulse.schemas.pipeline.messages import WINDOW_FRAMES, WindowMessage
from classpulse.schemas.settings import Settings, load_settings
from classpulse.training.data.footage import CANVAS_SIZE, PASTED_SIZE, Footage
from classpulse.training.data.observations import Observer
from classpulse.training.evaluation.predictions import find_predicted_segments
from classpulse.training.evaluation.runner import Evaluation
from classpulse.training.run import MODEL_FILE, Run

FPS, SEAT_COUNT, CLIPS_PER_SEGMENT = 5, 4, 3
FIRST_SEAT_LEFT, SEAT_WIDTH = 150, 270
WINDOW_STRIDES = (16, 12, 11, 8, 5)
MIN_BOUNDARY_PROBABILITY, MIN_CLASS_PROBABILITY, MAX_SEGMENT_SECONDS = 0.1, 0.3, 60


class SeatSegment(NamedTuple):
    behavior: str
    seat: int
    start: float
    end: float
    score: float

    def compute_iou(self, other: SeatSegment) -> float:
        intersection = max(min(self.end, other.end) - max(self.start, other.start), 0)
        union = max(self.end, other.end) - min(self.start, other.start)
        return intersection / union * (self.seat == other.seat)


def arrange_clips(clips: list[Footage]) -> list[list[tuple[Footage, str]]]:
    """Return, per seat, (clip, instance name) in order, with `other` between the segments."""
    background, segments = [], []
    clips = sorted(clips, key=lambda clip: (clip.people[0][0].behavior, clip.group, clip.path))
    for behavior, group in groupby(clips, lambda clip: clip.people[0][0].behavior):
        if behavior == OTHER:
            background += batched(group, 1, strict=True)
        else:
            segments += batched(group, CLIPS_PER_SEGMENT, strict=False)
    playlists = []
    for background_indices, segment_indices in zip(
        np.array_split(range(len(background)), SEAT_COUNT),
        np.array_split(range(len(segments)), SEAT_COUNT),
        strict=True,
    ):
        sequence = []
        gaps = np.array_split(background_indices, len(segment_indices) + 1)
        for position, gap in enumerate(gaps):
            sequence += [background[index] for index in gap]
            sequence += [segments[index] for index in segment_indices[position : position + 1]]
        playlists.append([(clip, str(segment[0].path)) for segment in sequence for clip in segment])
    return playlists


def compose_video(clips: list[Footage], path: Path) -> Footage:
    top = (CANVAS_SIZE[1] - PASTED_SIZE) // 2
    crops, people = defaultdict(list), defaultdict(list)  # by frame index
    for seat, playlist in enumerate(arrange_clips(clips)):
        left, frame_index = FIRST_SEAT_LEFT + SEAT_WIDTH * seat, 0
        box = (left, top, left + PASTED_SIZE, top + PASTED_SIZE)
        for clip, instance in playlist:
            for frame in clip.read_source_frames(FPS):
                crop = cv2.resize(frame.image, (PASTED_SIZE,) * 2, interpolation=cv2.INTER_AREA)
                crops[frame_index].append((left, crop))
                people[frame_index].append(
                    clip.people[0][0].model_copy(update={"box": box, "instance": instance})
                )
                frame_index += 1
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", FPS, {"crf": "20", "preset": "veryfast"})
        stream.width, stream.height = CANVAS_SIZE
        for frame_index in range(len(crops)):
            canvas = np.full((*CANVAS_SIZE[::-1], 3), PADDING_VALUE, np.uint8)
            for left, crop in crops[frame_index]:
                canvas[top : top + PASTED_SIZE, left : left + PASTED_SIZE] = crop
            container.mux(stream.encode(av.VideoFrame.from_ndarray(canvas, "bgr24")))
        container.mux(stream.encode())
    return Footage(kind="tubes", path=path, group=path.stem, people=people, fps=FPS)


def detect_online(messages: list[WindowMessage], settings: Settings) -> list[SeatSegment]:
    """Return the instances that the aggregator counts, scored by their mean probability."""
    predictions = Classifier(settings).classify(messages)
    detections = []
    for segment in find_predicted_segments(predictions, settings):
        if not segment.samples:
            continue
        column = predictions[0].labels.index(segment.behavior)
        score = np.nanmean(
            [predictions[index].scores[row, column] for index, row in segment.samples]
        )
        box = np.mean([predictions[index].boxes[row] for index, row in segment.samples], axis=0)
        start = predictions[min(segment.durations)].span.start
        end = predictions[max(segment.durations)].span.end
        detections.append(SeatSegment(segment.behavior, _find_seat(box), start, end, float(score)))
    return detections


def _find_seat(box: np.ndarray) -> int:
    offset = (box[0] + box[2]) / 2 - FIRST_SEAT_LEFT + (SEAT_WIDTH - PASTED_SIZE) / 2
    return int(np.clip(offset // SEAT_WIDTH, 0, SEAT_COUNT - 1))


@torch.no_grad()
def detect_offline(
    messages: list[WindowMessage], model_path: Path, stride: int
) -> list[SeatSegment]:
    """Slide the boundary network over each seat by `stride`, and pair its starts and ends."""
    recognizer, detections = Recognizer.load(model_path), []
    frame_count = round(messages[-1].span.end * FPS)
    rows_by_seat = torch.zeros(
        SEAT_COUNT, frame_count + WINDOW_FRAMES, messages[0].windows.shape[2]
    )
    for message in messages:
        start, end = round(message.span.start * FPS), round(message.span.end * FPS)
        for row in compute_box_sizes(message.boxes).argsort():  # the largest box is written last
            frames = torch.tensor(message.windows[row, start - end :])
            rows_by_seat[_find_seat(message.boxes[row]), start:end] = frames
    for seat, rows in enumerate(rows_by_seat):
        logits = torch.zeros(len(rows), len(recognizer.card.labels) + 2)
        counts = torch.zeros(len(rows), 1)
        windows = rows.unfold(0, WINDOW_FRAMES, stride).mT
        for index, window_logits in enumerate(recognizer.boundaries(windows)):
            logits[index * stride : index * stride + WINDOW_FRAMES] += window_logits
            counts[index * stride : index * stride + WINDOW_FRAMES] += 1
        logits = (logits / counts)[:frame_count]
        class_probabilities = logits[:, :-2].softmax(1).numpy()
        starts, ends = (
            find_peaks(probabilities, height=MIN_BOUNDARY_PROBABILITY, distance=FPS)[0].tolist()
            for probabilities in logits[:, -2:].sigmoid().numpy().T
        )
        for label, scores in zip(recognizer.card.labels[:-1], class_probabilities.T, strict=False):
            proposals = [
                SeatSegment(
                    label, seat, start / FPS, end / FPS, _score_contrast(scores, start, end)
                )
                for start in [0, *starts]
                for end in [*ends, frame_count]
                if FPS <= end - start <= MAX_SEGMENT_SECONDS * FPS
                and scores[start:end].mean() > MIN_CLASS_PROBABILITY
            ]
            detections += _suppress_overlaps(proposals)
    return detections


def _suppress_overlaps(proposals: list[SeatSegment]) -> list[SeatSegment]:
    selected: list[SeatSegment] = []
    for proposal in sorted(proposals, key=lambda segment: -segment.score):
        if all(proposal.compute_iou(segment) == 0 for segment in selected):
            selected.append(proposal)
    return selected


def _score_contrast(scores: np.ndarray, start: int, end: int) -> float:
    """Return the mean of `scores[start:end]` minus the higher mean of the adjacent two seconds."""
    sides = (scores[max(start - 2 * FPS, 0) : start], scores[end : end + 2 * FPS])
    return float(scores[start:end].mean() - max(side.mean() if len(side) else 0 for side in sides))


def list_labelled_segments(footage: Footage) -> list[SeatSegment]:
    frames = defaultdict(list)
    for frame_index, people in footage.people.items():
        for person in people:
            frames[person.behavior, _find_seat(person.box), person.instance].append(frame_index)
    return [
        SeatSegment(label, seat, min(indices) / FPS, (max(indices) + 1) / FPS, 1)
        for (label, seat, _), indices in frames.items()
        if label != OTHER
    ]


def compute_mean_average_precision(
    folds: list[tuple[list[SeatSegment], list[SeatSegment]]], min_iou: float
) -> float:
    """`folds`: the labelled and the detected segments of each video."""
    precisions = []
    for label in {truth.behavior for truths, _ in folds for truth in truths}:
        samples = []
        for fold in folds:
            truths, detections = (
                [segment for segment in segments if segment.behavior == label] for segments in fold
            )
            ious = [[detection.compute_iou(truth) for truth in truths] for detection in detections]
            scores = [detection.score for detection in detections]
            samples.append((scores, np.reshape(ious, (len(detections), len(truths)))))
        precisions.append(compute_average_precision(samples, min_iou))
    return round(float(np.mean(precisions)), 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    arguments = parser.parse_args()
    run = Run(arguments.data, arguments.run, load_settings())
    evaluation, methods = Evaluation(run.dataset.labels), defaultdict(list)
    for fold in run.folds:
        clips = [
            item
            for item in run.dataset.footage
            if item.kind == "clip"
            and item.people[0][0].behavior
            and fold.held_out.has_example(item.group, item.people[0][0].instance)
        ]
        if not clips:
            continue
        model_path = fold.directory / MODEL_FILE
        settings = load_settings(model=model_path)
        footage = compose_video(clips, fold.directory / "continuous.mp4")
        messages = Observer(settings).observe_footage(footage)
        truths = list_labelled_segments(footage)
        evaluation.score_footage(settings, [(footage, messages)])
        boundary_settings = settings.model_copy(update={"switch_on": [BOUNDARIES]})
        methods["hysteresis"].append((truths, detect_online(messages, settings)))
        methods["learnt, online"].append((truths, detect_online(messages, boundary_settings)))
        for stride in WINDOW_STRIDES:
            name = f"learnt, offline, overlap {1 - stride / WINDOW_FRAMES:.0%}"
            methods[name].append((truths, detect_offline(messages, model_path, stride)))
    metrics = evaluation.compute_metrics()
    output = {
        key: metrics[key] for key in ("tracked", "instances", "time_share", "by_original_label")
    }
    output["mAP at 0.5 and 0.7"] = {
        name: [compute_mean_average_precision(folds, min_iou) for min_iou in (0.5, 0.7)]
        for name, folds in methods.items()
    }
    print(json.dumps(output, indent=1))


if __name__ == "__main__":
    main()
