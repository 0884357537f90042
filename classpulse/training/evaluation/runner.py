"""Evaluates a model, or every fold of a run, through the stages that `analyze` uses."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import torch

from classpulse.models.card import get_model_path, read_card
from classpulse.models.classifier import Classifier
from classpulse.models.recognizer import Recognizer
from classpulse.models.skeleton.stagcn import STAGCN
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.messages import OBSERVED, WindowMessage
from classpulse.schemas.pipeline.skeleton import JOINTS
from classpulse.schemas.settings import Settings
from classpulse.training.data.dataset import Dataset, HeldOut
from classpulse.training.data.footage import Footage
from classpulse.training.data.observations import Observer, match_labels
from classpulse.training.evaluation.metrics import Metrics, compute_metrics
from classpulse.training.evaluation.plots import plot_attention, plot_confusion
from classpulse.training.evaluation.predictions import EvaluationResults
from classpulse.training.progress import report_progress
from classpulse.training.run import MODEL_FILE, Run

_MAX_ATTENTION_WINDOWS = 256  # per class and model


class Evaluation:
    """Accumulates the results of one or more models."""

    def __init__(self, labels: list[str]) -> None:
        self.labels = labels
        self.also_trained_on: list[str] = []
        """Evaluated rooms or groups that are also in the model's training data."""
        self.activity_f1: dict[str, float] = {}
        self._results = EvaluationResults()
        self._attention: dict[str, list[np.ndarray]] = defaultdict(list)

    def score_footage(
        self,
        settings: Settings,
        observations: Iterable[tuple[Footage, list[WindowMessage]]],
        held_out: HeldOut | None = None,
    ) -> None:
        """Score the model of `settings`; with `held_out`, only on the people that it has."""
        classifier = Classifier(settings, companions=False)
        complete_windows = defaultdict(list)
        for item, messages in observations:
            matches = list(match_labels(item, messages, held_out))
            self._results.add_footage(item, classifier.classify(messages), matches, settings)
            for match in matches:
                if match.row is not None and match.person.behavior:
                    window = messages[match.message_index].windows[match.row]
                    if window[1:, OBSERVED].all():
                        complete_windows[match.person.behavior].append(window)
        self._record_attention(get_model_path(settings), complete_windows)

    def _record_attention(
        self, model_path: Path, windows_by_label: Mapping[str, list[np.ndarray]]
    ) -> None:
        network = Recognizer.load(model_path).network
        if not isinstance(network, STAGCN):
            return
        for label, windows in windows_by_label.items():
            sample = np.array(windows[:: len(windows) // _MAX_ATTENTION_WINDOWS + 1], np.float32)
            _, *attention = network.compute_output(torch.from_numpy(sample))
            self._attention[label].append(torch.cat(attention, 1).numpy())  # joints, then frames

    def compute_metrics(self) -> Metrics:
        if not self._results.people:
            raise ClasspulseError("There is nothing to score: model labels are for training only.")
        return compute_metrics(self._results, self.labels) | {
            "activity_f1": self.activity_f1,
            "also_trained_on": self.also_trained_on,
        }

    def write_outputs(self, output_directory: Path) -> Metrics:
        """Write figures.json and the plots, and return the metrics."""
        metrics = self.compute_metrics()
        output_directory.mkdir(parents=True, exist_ok=True)
        (output_directory / "figures.json").write_text(json.dumps(metrics, indent=1), "utf-8")
        plot_confusion(metrics["confusion"], output_directory / "confusion.png")
        attention = {}
        for label in self.labels:
            if label in self._attention:
                mean = np.concatenate(self._attention[label]).mean(axis=0)
                attention[label] = (mean[: len(JOINTS)], mean[len(JOINTS) :])
        if attention:
            plot_attention(attention, output_directory / "importance.png")
        return metrics


def evaluate_model(dataset: Dataset, settings: Settings) -> Evaluation:
    card = read_card(get_model_path(settings))
    if unknown := [label for label in dataset.labels if label not in card.labels]:
        raise ClasspulseError(
            f"The model has the classes {', '.join(card.labels)}, and not {', '.join(unknown)}. "
            "Extract the data with --classes or --rename, or train a model on it."
        )
    evaluation = Evaluation(card.labels)
    groups = {item.group for item in dataset.footage}
    evaluation.also_trained_on = sorted(groups & set(card.trained_on))
    # A companion has no heads, so its footage is perceived with the default model.
    observer = Observer(
        settings.model_copy(update={} if card.task == "behavior" else {"model": None})
    )
    footage = report_progress(dataset.footage, "footage", len(dataset.footage))
    evaluation.score_footage(settings, ((item, observer.observe_footage(item)) for item in footage))
    return evaluation


def evaluate_run(run: Run, settings: Settings, model_file: str = MODEL_FILE) -> Evaluation:
    """Score each person with `model_file` of the fold that held them out."""
    evaluation = Evaluation(run.dataset.labels)
    if run.dataset.activities and (run.directory / MODEL_FILE).exists():
        evaluation.activity_f1 = read_card(run.directory / MODEL_FILE).held_out_f1
    for fold in run.folds:
        model_path = fold.directory / model_file
        if not model_path.exists():
            raise ClasspulseError(f"{run.directory} is unfinished: run `classpulse train` again.")
        observations = run.observe_held_out(fold)
        evaluation.score_footage(
            settings.model_copy(update={"model": model_path}),
            ((run.dataset.footage[index], messages) for index, messages in observations.items()),
            fold.held_out,
        )
    return evaluation
