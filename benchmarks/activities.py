"""mAP@0.5 over the five classes of the student behaviour paper, with and without attention.

    python -m benchmarks.activities DATA RUN

It is scored on the held-out rooms that label all five. For each, the fold's appearance head is
retrained without coordinate attention; the person head and the STAGCN are unchanged.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from benchmarks.precision import ScoredSample, compute_average_precision
from classpulse.models.appearance import AppearanceHead
from classpulse.models.classifier import Classifier
from classpulse.models.recognizer import Recognizer
from classpulse.perception.detection.matching import compute_iou_matrix
from classpulse.schemas.behaviors import RAISING_HAND, STANDING
from classpulse.schemas.companions import ACTIVITIES
from classpulse.schemas.pipeline.messages import PredictionMessage
from classpulse.schemas.settings import load_settings
from classpulse.training.data.examples import collect_examples, select_training_people
from classpulse.training.data.footage import Footage
from classpulse.training.data.observations import Observer
from classpulse.training.data.tiles import Tiles
from classpulse.training.run import MODEL_FILE, Fold, Run
from classpulse.training.trainers.appearance_head import train_appearance_head

MIN_IOU = 0.5


def train_without_attention(run: Run, data_directory: Path, fold: Fold) -> Path:
    path = fold.directory / "no-attention.safetensors"
    if not path.exists():
        recognizer = Recognizer.load(fold.directory / MODEL_FILE)
        trainer = run.create_trainer(path.with_suffix(""))
        card, tiles = recognizer.card, Tiles(data_directory)
        card.architecture = card.architecture.model_copy(update={"coordinate_attention": False})
        examples = collect_examples(
            recognizer.person_head,
            tiles,
            select_training_people(tiles, fold.held_out),
            card,
            seed=trainer.seed,
            device=trainer.device,
            run_name=path.stem,
        )
        torch.manual_seed(run.options.seed)
        recognizer.appearance_head = AppearanceHead(card.appearance_column_count, attention=False)
        train_appearance_head(recognizer.appearance_head, examples, trainer)
        recognizer.save(path)
    return path


def build_sample(still: Footage, message: PredictionMessage, label: str) -> ScoredSample:
    """An activity's score is its conditional probability times that of `other`."""
    scores = dict(zip(message.labels, message.scores.T, strict=True))
    activities = message.companions[ACTIVITIES]
    scores |= zip(activities.labels, activities.scores.T * message.scores[:, -1], strict=True)
    boxes = [
        person.box for person in still.iter_people() if label in (person.activity, person.behavior)
    ]
    return scores[label], compute_iou_matrix(message.boxes, np.reshape(boxes, (-1, 4)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    arguments = parser.parse_args()
    run = Run(arguments.data, arguments.run, load_settings())
    labels, footage = [RAISING_HAND, STANDING, *run.dataset.activities], run.dataset.footage
    labels_by_room = defaultdict(set)
    for item in footage:
        for person in item.iter_people():
            labels_by_room[item.group].add(person.activity or person.behavior)
    samples_by_variant = {title: defaultdict(list) for title in ("with attention", "without")}
    for fold in run.folds:
        rooms = {room for room in fold.held_out.units if labels_by_room[room] >= set(labels)}
        if not rooms:
            continue
        models = (fold.directory / MODEL_FILE, train_without_attention(run, arguments.data, fold))
        for samples, model_path in zip(samples_by_variant.values(), models, strict=True):
            settings = load_settings(model=model_path, switch_on=[ACTIVITIES])
            classifier, observer = Classifier(settings), Observer(settings)
            cached = run.observe_held_out(fold) if model_path.name == MODEL_FILE else {}
            for index, item in enumerate(footage):
                if item.group in rooms:
                    messages = cached.get(index) or observer.observe_footage(item)
                    (prediction,) = classifier.classify(messages[-1:])
                    for label in labels:
                        samples[label].append(build_sample(item, prediction, label))
    for title, samples in samples_by_variant.items():
        precisions = {
            label: round(compute_average_precision(samples[label], MIN_IOU), 2) for label in labels
        }
        print(f"{title}: mAP {np.mean(list(precisions.values())):.2f} {precisions}")


if __name__ == "__main__":
    main()
