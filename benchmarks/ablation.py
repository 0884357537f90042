"""Ablation of the STAGCN's components, on the folds of a finished run.

    python benchmarks/ablation.py DATA RUN

Each variant is trained on the fold's windows, calibrated on the other folds, and scored on the same
held-out tracks. All rows but the last use only skeletons.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from classpulse.models.card import PAPER, read_card
from classpulse.models.recognizer import Recognizer
from classpulse.schemas.behaviors import OTHER, RAISING_HAND, STANDING
from classpulse.schemas.pipeline.messages import (
    KEYPOINTS,
    PredictionMessage,
    WindowMessage,
    select_latest_rows,
)
from classpulse.schemas.settings import Settings, load_settings
from classpulse.training.data.observations import match_labels
from classpulse.training.evaluation.metrics import Metrics, compute_metrics
from classpulse.training.evaluation.predictions import EvaluationResults
from classpulse.training.evaluation.runner import evaluate_run
from classpulse.training.run import MODEL_FILE, Run
from classpulse.training.trainers.decision import fit_fold_decisions, score_held_out
from classpulse.training.trainers.skeleton_network import train_skeleton_network

VARIANTS = {
    "physical graph": None,
    "+ adaptive graph": "adaptive_graph",
    "+ spatial attention": "spatial_attention",
    "+ temporal attention (as published)": "temporal_attention",
    "+ joint encoding": "joint_encoding",
    "+ motion and time": "motion",
    "+ box shape and seat level": "shape",
}
"""Row title -> the `Architecture` field that it enables, in addition to those above it."""
MIN_JOINT_CONFIDENCE = 0.5
MIN_THIGH_SLOPE = 3


def predict_by_rules(message: WindowMessage, labels: list[str]) -> PredictionMessage:
    """The baseline: a wrist above its shoulder is a raised hand; vertical thighs are standing."""
    rows = select_latest_rows(message.windows).astype(np.float32)
    joints = rows[:, KEYPOINTS].reshape(-1, 17, 3)
    points = joints[..., :2] * (message.boxes[:, None, 2:] - message.boxes[:, None, :2])
    visible = joints[..., 2] > MIN_JOINT_CONFIDENCE
    is_raised = (points[:, 9:11, 1] < points[:, 5:7, 1]) & visible[:, 9:11] & visible[:, 5:7]
    thighs = points[:, 13:15] - points[:, 11:13]
    is_vertical = thighs[..., 1] > MIN_THIGH_SLOPE * np.abs(thighs[..., 0])
    is_standing = (is_vertical & visible[:, 11:13] & visible[:, 13:15]).all(axis=1)
    predictions = np.select([is_raised.any(axis=1), is_standing], [RAISING_HAND, STANDING], OTHER)
    scores = (predictions[:, None] == np.array(labels)).astype(np.float32)
    return PredictionMessage(
        span=message.span, tracks=message.tracks, boxes=message.boxes, labels=labels, scores=scores
    )


def evaluate_rules(run: Run, settings: Settings) -> Metrics:
    results, labels = EvaluationResults(), run.dataset.labels
    for fold in run.folds:
        for index, messages in run.observe_held_out(fold).items():
            item = run.dataset.footage[index]
            matches = list(match_labels(item, messages, fold.held_out))
            predictions = [predict_by_rules(message, labels) for message in messages]
            results.add_footage(item, predictions, matches, settings)
    return compute_metrics(results, labels)


def train_variant(run: Run, model_file: str, components: dict[str, bool], effort: float) -> None:
    """Write `model_file` to each fold's directory."""
    recognizers, scores = [], []
    for fold in run.folds:
        card = read_card(fold.directory / MODEL_FILE)
        card.architecture = PAPER.model_copy(update=components)
        card.detector = card.with_appearance = card.crop_classifier = None
        card.boundary_labels = []
        torch.manual_seed(run.options.seed)
        recognizer = Recognizer(card)
        trainer = replace(run.create_trainer(fold.directory / Path(model_file).stem), effort=effort)
        train_skeleton_network(recognizer, run.create_window_sampler(fold), trainer)
        observations = run.observe_held_out(fold)
        recognizers.append(recognizer)
        scores.append(score_held_out(recognizer, run.dataset, observations, fold.held_out))
    fit_fold_decisions([recognizer.card for recognizer in recognizers], scores)
    for recognizer, fold in zip(recognizers, run.folds, strict=True):
        recognizer.save(fold.directory / model_file)


def print_markdown_row(title: str, metrics: Metrics) -> None:
    f1_scores = [scores["f1"] for label, scores in metrics["classes"].items() if label != OTHER]
    cells = ["-" if f1 is None else f"{f1:.2f}" for f1 in f1_scores]
    print(f"| {title} | {' | '.join(cells)} | {metrics['other_flagged']:.1%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--effort", type=float, default=0.25, help="fraction of the training steps")
    arguments, settings = parser.parse_args(), load_settings()
    run = Run(arguments.data, arguments.run, settings)
    print(f"| F1 | {' | '.join(run.dataset.labels[:-1])} | `other` flagged |")
    print_markdown_row("rules", evaluate_rules(run, settings))
    components = dict.fromkeys(filter(None, VARIANTS.values()), False)
    for index, (title, component) in enumerate(VARIANTS.items()):
        if component:
            components[component] = True
        model_file = f"ablation-{index}-{arguments.effort:g}.safetensors"
        train_variant(run, model_file, components, arguments.effort)
        print_markdown_row(title, evaluate_run(run, settings, model_file).compute_metrics())
    title = "+ image scores (the run itself)"
    print_markdown_row(title, evaluate_run(run, settings).compute_metrics())


if __name__ == "__main__":
    main()
