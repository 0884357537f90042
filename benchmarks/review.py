"""Coverage and width of a review's intervals, and F1 after adapting, on held-out rooms.

    python -m benchmarks.review DATA RUN --draws 200

DATA and RUN are the outputs of `extract` and `train`. The publishers' labels answer for the
reviewer, on the tracked and labelled people of each room's stills. Intervals are compared with
Wilson's from as many uniform answers. Adapting uses the earlier half of a room's frames, by their
numbers, and is scored on the later half.
"""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
from scipy.stats import binomtest

from classpulse.models.adaptation import adapt_logits
from classpulse.models.classifier import Classifier
from classpulse.review.estimation import UNANSWERED, attach_answers, estimate_behavior
from classpulse.review.fitting import Examples, compute_f1, fit_heads
from classpulse.review.sampling import assign_strata, draw_design
from classpulse.schemas.settings import load_settings
from classpulse.training.data.observations import match_labels
from classpulse.training.run import MODEL_FILE, Run

ANSWER_COUNT = 300
MIN_POPULATION = 500
MIN_SCORED_POSITIVES = 10
REPLICATION_COUNT = 20
"""Each person stands for this many seconds. A lesson is far larger than its sample, and a finite
population correction for a room's few stills would narrow the intervals unrealistically."""


@dataclass(frozen=True)
class Room:
    frames: np.ndarray
    inputs: np.ndarray
    readable: np.ndarray
    truths: np.ndarray

    def select_rows(self, rows) -> Room:
        return Room(*(array[rows] for array in vars(self).values()))

    def compute_margins(self, labels: list[str], heads: dict) -> np.ndarray:
        logits = np.column_stack([self.inputs[:, : len(labels) - 1], np.zeros(len(self.inputs))])
        margins = adapt_logits(logits, self.inputs, labels, heads)[:, :-1]
        return np.where(self.readable, margins, -np.inf)

    def assign_strata(self, labels: list[str]) -> np.ndarray:
        margins = self.compute_margins(labels, {})
        counted = np.column_stack([margins, np.zeros(len(margins))]).argmax(axis=1)
        return assign_strata(counted, margins, self.readable)


def read_rooms(run: Run, model_paths: dict[Path, Path]) -> dict[str, Room]:
    """`model_paths` has the model of each fold directory to read."""
    rows, labels = defaultdict(list), run.dataset.labels
    for fold in (fold for fold in run.folds if fold.directory in model_paths):
        classifier = Classifier(load_settings(model=model_paths[fold.directory]), companions=False)
        for index, messages in run.observe_held_out(fold).items():
            still = run.dataset.footage[index]
            if still.kind != "still" or not messages:
                continue
            (prediction,) = classifier.classify(messages[-1:])
            frame = int(re.findall(r"\d+", "0 " + still.path.stem)[-1])
            for match in match_labels(still, messages[-1:], fold.held_out):
                if match.row is not None and match.person.behavior:
                    # As in scoring, a class that the publisher did not annotate is not judged.
                    readable = ~np.isnan(prediction.scores[match.row, :-1])
                    readable &= ~np.isin(labels[:-1], match.person.maybe)
                    truth = labels.index(match.person.behavior)
                    inputs = prediction.adaptation_inputs[match.row]
                    rows[still.group].append((frame, inputs, readable, truth))
    return {
        name: Room(*map(np.array, zip(*sorted(items, key=lambda row: row[0]), strict=True)))
        for name, items in sorted(rows.items())
        if len(items) >= MIN_POPULATION
    }


def measure_intervals(room: Room, labels: list[str], draw_count: int) -> dict[str, dict]:
    room = room.select_rows(np.tile(np.arange(len(room.truths)), REPLICATION_COUNT))
    strata, random = room.assign_strata(labels), np.random.default_rng(0)
    is_true = (room.truths[:, None] == np.arange(len(labels) - 1)) & room.readable
    samples = {column: [] for column in np.flatnonzero(is_true.any(axis=0))}
    for seed in range(draw_count):
        design = draw_design(strata, np.ones(len(strata)), room.readable, seed)
        answers = room.truths[design.rows]
        answers[ANSWER_COUNT:] = UNANSWERED
        answered = attach_answers([design], [answers])
        uniform = random.choice(len(strata), ANSWER_COUNT, replace=False)
        for column, rows in samples.items():
            _, low, high = estimate_behavior(answered, column, seed).share
            counts = is_true[uniform, column].sum(), max(room.readable[uniform, column].sum(), 1)
            wilson = binomtest(*map(int, counts)).proportion_ci(method="wilson")
            rows.append((low, high, wilson.high - wilson.low))
    results = {}
    for column, rows in samples.items():
        lows, highs, uniform_widths = np.transpose(rows)
        share = is_true[:, column].sum() / room.readable[:, column].sum()
        results[labels[column]] = {
            "share": share,
            "coverage": ((lows <= share + 1e-6) & (share - 1e-6 <= highs)).mean(),
            "width_ratio": (highs - lows).mean() / uniform_widths.mean(),
        }
    return results


def measure_adaptation(room: Room, labels: list[str], draw_count: int) -> dict[str, dict]:
    is_early = room.frames <= np.median(room.frames)
    early, late = room.select_rows(is_early), room.select_rows(~is_early)
    test = Examples(late.inputs, late.truths, np.ones(len(late.truths)), late.readable)
    before = compute_f1(late.compute_margins(labels, {}), test, test.weights)
    strata, after = early.assign_strata(labels), []
    for seed in range(draw_count):
        design = draw_design(strata, np.ones(len(strata)), early.readable, seed)
        rows = np.sort(design.rows[:ANSWER_COUNT])
        weights = np.bincount(strata)[strata[rows]] / np.bincount(strata[rows])[strata[rows]]
        examples = Examples(early.inputs[rows], early.truths[rows], weights, early.readable[rows])
        heads = {fit.behavior: fit.head for fit in fit_heads(examples, labels[:-1]) if fit.head}
        after.append(compute_f1(late.compute_margins(labels, heads), test, test.weights))
    return {
        label: {"f1_before": before[column], "f1_after": np.mean(after, axis=0)[column]}
        for column, label in enumerate(labels[:-1])
        if (late.truths[late.readable[:, column]] == column).sum() >= MIN_SCORED_POSITIVES
    }


def print_results(rooms: dict[str, Room], labels: list[str], draw_count: int) -> None:
    columns = defaultdict(list)
    for name, room in rooms.items():
        adapted = measure_adaptation(room, labels, draw_count)
        for label, row in measure_intervals(room, labels, draw_count).items():
            row = {key: round(float(x), 3) for key, x in (row | adapted.get(label, {})).items()}
            click.echo(json.dumps({"room": name, "n": len(room.truths), "behavior": label} | row))
            for key in row.keys() - {"share"}:
                columns[key].append(row[key])
    click.echo(json.dumps({f"mean_{key}": round(np.mean(x), 3) for key, x in columns.items()}))


@click.command(help=__doc__)
@click.argument("data_directory", metavar="DATA", type=click.Path(exists=True, path_type=Path))
@click.argument("run_directory", metavar="RUN", type=click.Path(exists=True, path_type=Path))
@click.option("--draws", "draw_count", default=200, show_default=True)
def main(data_directory: Path, run_directory: Path, draw_count: int) -> None:
    run = Run(data_directory, run_directory, load_settings())
    model_paths = {fold.directory: fold.directory / MODEL_FILE for fold in run.folds}
    print_results(read_rooms(run, model_paths), run.dataset.labels, draw_count)


if __name__ == "__main__":
    main()
