"""A training run: one model per fold, whose outputs calibrate the model trained on all data."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from pydantic import BaseModel, Field, ValidationError

from classpulse.models.card import (
    DEFAULT_MODEL_PATH,
    Architecture,
    Card,
    CropArchitecture,
    NetworkName,
    Task,
)
from classpulse.models.recognizer import Recognizer, select_device
from classpulse.perception.runtime.weights import compute_checksum
from classpulse.schemas.atomic_files import replace_atomically
from classpulse.schemas.behaviors import USING_PHONE
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.messages import FEATURES, HAND_JOINT_COLUMNS, WINDOW_FRAMES
from classpulse.schemas.settings import Settings
from classpulse.training.data.dataset import (
    MANIFEST_FILE,
    MOTION_FILE,
    WINDOWS_FILE,
    Dataset,
    HeldOut,
)
from classpulse.training.data.examples import collect_examples, select_training_people
from classpulse.training.data.folds import make_folds
from classpulse.training.data.footage import Split
from classpulse.training.data.labelled_windows import LabelledWindows
from classpulse.training.data.observations import (
    Observations,
    Observer,
    load_observations,
    match_labels,
    save_observations,
)
from classpulse.training.data.patches import Patches
from classpulse.training.data.simulated_windows import (
    simulate_action_windows,
    simulate_lesson_windows,
)
from classpulse.training.data.tiles import Tiles
from classpulse.training.parallel import map_in_processes
from classpulse.training.progress import report_progress
from classpulse.training.trainers.appearance_head import train_appearance_head
from classpulse.training.trainers.boundaries import collect_segments, train_boundary_network
from classpulse.training.trainers.crop_classifier import (
    average_crop_classifiers,
    create_crop_classifier,
    train_crop_classifier,
)
from classpulse.training.trainers.decision import (
    compute_held_out_f1,
    compute_held_out_recall,
    fit_decisions,
    fit_fold_decisions,
    score_held_out,
)
from classpulse.training.trainers.loop import Trainer
from classpulse.training.trainers.person_head import train_person_head
from classpulse.training.trainers.skeleton_network import WindowSampler, train_skeleton_network

MODEL_FILE = "model.safetensors"
MIN_PHONE_PERSON_PIXELS = 80.0
_PLAN_FILE = "run.json"
_UNCALIBRATED_FILE = "uncalibrated.safetensors"
_STILLS_FILE = "stills.npz"


class Options(BaseModel, validate_by_name=True, serialize_by_alias=True):
    folds: int = 4
    split: Split = "room"
    seed: int = 0
    effort: float = 1
    """Scales the number of training steps."""
    train_person_head: bool = Field(
        default=False, validation_alias="train_finder", serialization_alias="train_finder"
    )
    architecture: Architecture = Architecture()
    task: Task = "behavior"
    network: NetworkName = "stagcn"
    held_out: list[list[str]] | None = None
    """The units of each fold. By default they are assigned so as to balance the classes."""


class Plan(BaseModel):
    """The content of run.json."""

    version: Literal[1] = 1
    dataset: str
    """SHA-256 of the data set's manifest."""
    options: Options
    held_out: list[list[str]]


@dataclass(frozen=True)
class Fold:
    directory: Path
    held_out: HeldOut


class Run:
    """A resumable run: each completed step is a file in `run_directory`, and is not repeated.

    Without `options`, it opens an existing run.
    """

    def __init__(
        self,
        data_directory: Path,
        run_directory: Path,
        settings: Settings,
        options: Options | None = None,
    ) -> None:
        self.dataset = Dataset.read(data_directory)
        self.directory = run_directory
        self._data_directory, self._settings = data_directory, settings
        self._observations = load_observations(data_directory / WINDOWS_FILE)
        feature_kinds = {
            message.feature_kind for messages in self._observations.values() for message in messages
        }
        self._has_hands = "hand_joints" in feature_kinds
        self._column_count = FEATURES.start + (HAND_JOINT_COLUMNS if self._has_hands else 0)
        if options:
            self._validate_options(options, has_mixed_features=len(feature_kinds) > 1)
        plan = self._load_or_create_plan(options)
        self.options = plan.options
        self.folds = [
            Fold(run_directory / f"fold-{number}", HeldOut(plan.options.split, frozenset(units)))
            for number, units in enumerate(plan.held_out, 1)
        ]

    def _validate_options(self, options: Options, *, has_mixed_features: bool) -> None:
        if options.task != "behavior" and self.dataset.detector:
            raise ClasspulseError("Companions read only skeletons: extract with --tiles 0.")
        if self._has_hands and (
            has_mixed_features or options.network == "stagcn" or options.task == "behavior"
        ):
            raise ClasspulseError("Hand joints need a separate data set, and --task gestures.")

    def _load_or_create_plan(self, options: Options | None) -> Plan:
        path = self.directory / _PLAN_FILE
        checksum = compute_checksum(self._data_directory / MANIFEST_FILE)
        if options and not path.exists():
            held_out = options.held_out or [
                sorted(fold.units)
                for fold in make_folds(
                    self.dataset, self._observations, options.folds, options.split, options.seed
                )
            ]
            plan = Plan(dataset=checksum, options=options, held_out=held_out)
            self.directory.mkdir(parents=True, exist_ok=True)
            with replace_atomically(path) as temporary_path:
                temporary_path.write_text(plan.model_dump_json(indent=1), "utf-8")
        try:
            plan = Plan.model_validate_json(path.read_bytes())
        except OSError, ValidationError:
            raise ClasspulseError(
                f"{self.directory} is not the output of `classpulse train`."
            ) from None
        if plan.dataset != checksum or options not in (None, plan.options):
            raise ClasspulseError(
                f"{self.directory} holds a run on other data or with other options."
            )
        return plan

    def train_models(self) -> Path:
        """Train and calibrate every fold and the final model, and return the latter's path."""
        final_fold = Fold(self.directory / "all", HeldOut())
        prepare = partial(_prepare_fold, self._data_directory, self.directory, self._settings)
        map_in_processes(prepare, [*self.folds, final_fold])
        recognizers = [self._load_or_train_recognizer(fold) for fold in self.folds]
        final = self._load_or_train_recognizer(final_fold)
        scores = [
            score_held_out(recognizer, self.dataset, self.observe_held_out(fold), fold.held_out)
            for recognizer, fold in zip(recognizers, self.folds, strict=True)
        ]
        cards = [recognizer.card for recognizer in recognizers]
        fit_fold_decisions(cards, scores)
        fit_decisions(final.card, scores)
        if final.card.crop_classifier:
            final.crop_weights = average_crop_classifiers(recognizers)
        final.card.held_out_f1 = compute_held_out_f1(cards, scores)
        final.card.held_out_recall = compute_held_out_recall(cards, scores)
        # Boundaries are trained on held-out appearance scores, which are as noisy as in production.
        segments = {
            fold: collect_segments(
                self.dataset, self.observe_held_out(fold), fold.held_out, final.card
            )
            for fold in self.folds
        }
        for fold, recognizer in zip([*self.folds, final_fold], [*recognizers, final], strict=True):
            training_segments = [
                segment for other in self.folds if other != fold for segment in segments[other]
            ]
            trainer = self.create_trainer(fold.directory)
            train_boundary_network(recognizer, training_segments, trainer)
            recognizer.save((self.directory if fold is final_fold else fold.directory) / MODEL_FILE)
        return self.directory / MODEL_FILE

    def prepare_fold(self, fold: Fold) -> None:
        """Do, and store, all the work on `fold` that needs no other fold."""
        self._load_or_train_recognizer(fold)
        if fold.held_out.units:
            self.observe_held_out(fold)

    def observe_held_out(self, fold: Fold) -> Observations:
        """Return the held-out footage as perceived with the fold's heads. It is cached on disk."""
        if self.dataset.detector is None:  # without heads, perception is the same in every fold
            return self._observations
        path, held_out = fold.directory / WINDOWS_FILE, fold.held_out
        if not path.exists():
            footage = [
                (index, item)
                for index, item in enumerate(self.dataset.footage)
                if (item.kind == "tubes" and held_out.split == "instance")
                or any(
                    held_out.has_example(item.group, person.instance)
                    for person in item.iter_people()
                )
            ]
            model_path = fold.directory / _UNCALIBRATED_FILE
            observer = Observer(self._settings.model_copy(update={"model": model_path}))
            description = f"{fold.directory.name}: held-out footage"
            observations = {
                index: observer.observe_footage(item)
                for index, item in report_progress(footage, description, len(footage))
            }
            save_observations(observations, path)
        return load_observations(path)

    def create_trainer(self, directory: Path) -> Trainer:
        directory.mkdir(parents=True, exist_ok=True)
        device = select_device(self._settings.device)
        return Trainer(directory, self.options.seed, self.options.effort, device)

    def _load_or_train_recognizer(self, fold: Fold) -> Recognizer:
        """Return the fold's uncalibrated networks."""
        path = fold.directory / _UNCALIBRATED_FILE
        if not path.exists():
            torch.manual_seed(self.options.seed)
            recognizer = Recognizer(self._build_card(fold.held_out))
            trainer = self.create_trainer(fold.directory)
            stills = self._train_heads(recognizer, fold, trainer)
            np.savez(fold.directory / _STILLS_FILE, data=stills.data, allowed=stills.allowed)
            train_skeleton_network(recognizer, self.create_window_sampler(fold), trainer)
            if (card := recognizer.card).crop_classifier and fold.held_out.units:
                network = create_crop_classifier(card, self._settings)
                patches = Patches.read(self._data_directory)
                train_crop_classifier(network, card, patches, fold.held_out, trainer)
                recognizer.crop_weights = network.compress_weights()
            recognizer.save(path)
        return Recognizer.load(path)

    def _build_card(self, held_out: HeldOut) -> Card:
        labels, detector = self.dataset.labels, self.dataset.detector
        architecture = self.options.architecture
        if self.options.task != "behavior":
            architecture = architecture.model_copy(update={"plain_postures": False})
        has_phone = USING_PHONE in labels and detector
        return Card(
            task=self.options.task,
            network=self.options.network,
            layout="hand" if self._has_hands else "body",
            labels=labels,
            activities=self.dataset.activities,
            architecture=architecture,
            detector=detector,
            crop_classifier=CropArchitecture() if self.dataset.patches else None,
            with_appearance={} if detector else None,
            min_person_pixels={USING_PHONE: MIN_PHONE_PERSON_PIXELS} if has_phone else {},
            trained_on=sorted({item.group for item in self.dataset.footage} - held_out.units),
        )

    def _train_heads(self, recognizer: Recognizer, fold: Fold, trainer: Trainer) -> LabelledWindows:
        """Train the person and appearance heads, and return the skeletons of their examples."""
        person_head, appearance_head = recognizer.person_head, recognizer.appearance_head
        if person_head is None or appearance_head is None:
            return self._create_empty_windows((FEATURES.start,), np.float32)
        people = select_training_people(self._tiles, fold.held_out)
        if not people:
            raise ClasspulseError(f"{fold.directory.name} holds out every image: label more rooms.")
        default = None if self.options.train_person_head else Recognizer.load(DEFAULT_MODEL_PATH)
        if default and default.person_head and default.card.detector == self.dataset.detector:
            person_head.load_state_dict(default.person_head.state_dict())
            person_head.to(trainer.device).eval()
        else:
            train_person_head(person_head, self._tiles, people, trainer)
        examples = collect_examples(
            person_head,
            self._tiles,
            people,
            recognizer.card,
            seed=trainer.seed,
            device=trainer.device,
            run_name=fold.directory.name,
        )
        train_appearance_head(appearance_head, examples, trainer)
        return LabelledWindows(examples.rows, examples.allowed)

    def create_window_sampler(self, fold: Fold) -> WindowSampler:
        """Return the skeleton network's training data. The fold's heads must be trained."""
        labels, windows, allowed = self.dataset.labels, [], []
        for index, messages in self._observations.items():
            item = self.dataset.footage[index]
            messages = messages[-1:] if item.kind == "still" else messages
            for match in match_labels(item, messages):
                is_held_out = fold.held_out.has_example(item.group, match.person.instance)
                if match.row is not None and not is_held_out:
                    windows.append(messages[match.message_index].windows[match.row])
                    allowed.append(match.person.get_allowed_mask(labels))
        real = LabelledWindows(
            np.array(windows, np.float16).reshape(-1, WINDOW_FRAMES, self._column_count),
            np.array(allowed, bool).reshape(-1, len(labels)),
        )
        with np.load(fold.directory / _STILLS_FILE) as stored:
            stills = LabelledWindows(stored["data"], stored["allowed"])
        if not stills and not real:
            raise ClasspulseError(
                f"No person was detected in the training footage of {fold.directory.name}."
            )
        jitter_windows = np.load(self._data_directory / MOTION_FILE)
        return WindowSampler(labels, stills, real, self._simulated_windows, jitter_windows)

    def _create_empty_windows(self, shape: tuple[int, ...], dtype: type) -> LabelledWindows:
        allowed = np.zeros((0, len(self.dataset.labels)), bool)
        return LabelledWindows(np.zeros((0, *shape), dtype), allowed)

    @cached_property
    def _tiles(self) -> Tiles:
        return Tiles(self._data_directory)

    @cached_property
    def _simulated_windows(self) -> LabelledWindows:
        labels, task, effort = self.dataset.labels, self.options.task, self.options.effort
        if self._has_hands:  # the simulator has no hand joints
            return self._create_empty_windows((WINDOW_FRAMES, self._column_count), np.float16)
        if task == "behavior":
            return simulate_lesson_windows(labels, effort)
        return simulate_action_windows(labels, task, effort)


def _prepare_fold(
    data_directory: Path, run_directory: Path, settings: Settings, fold: Fold
) -> None:
    Run(data_directory, run_directory, settings).prepare_fold(fold)
