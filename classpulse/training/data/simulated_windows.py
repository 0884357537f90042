"""Labelled windows from the simulator, for what stills lack: motion and changes of posture."""

from collections import defaultdict

import numpy as np

from classpulse.schemas.behaviors import LABELS, OTHER
from classpulse.training.data.labelled_windows import LabelledWindows
from classpulse.training.data.observations import build_windows
from classpulse.training.simulator import Classroom
from classpulse.training.simulator.actions import ACTIONS_BY_TASK, simulate_actions
from classpulse.training.simulator.camera import ANGLES

LESSON_COUNT, LESSON_SECONDS, STUDENT_COUNT = 16, 90, 20
EPISODES_PER_HOUR = 400
CHOIR_SEED = 14
PEOPLE_PER_CLASS = 12
POSTURE_DELAY_SECONDS = 0.5
"""The body lags the ground truth, so a second this close after a change of class is dropped."""


def simulate_lesson_windows(labels: list[str], effort: float) -> LabelledWindows:
    """Return windows for the main model."""
    windows, allowed = [], []
    for seed in _select_seeds(effort):
        classroom = Classroom(
            seed,
            STUDENT_COUNT,
            angle=list(ANGLES)[seed % len(ANGLES)],
            episodes_per_hour=EPISODES_PER_HOUR,
            choir=seed == CHOIR_SEED,
        )
        frames, truths = zip(*classroom.lesson(seconds=LESSON_SECONDS), strict=True)
        behaviors: dict[tuple[int, int], set[str]] = defaultdict(set)  # by second and track
        for frame, truth in zip(frames, truths, strict=True):
            for track, behavior in zip(truth.tracks.tolist(), truth.behaviors, strict=True):
                for second in {int(frame.t), int(frame.t + POSTURE_DELAY_SECONDS)}:
                    behaviors[second, track].add(behavior)
        for message in build_windows(frames):
            for track, window in zip(message.tracks.tolist(), message.windows, strict=True):
                behavior, *conflicting = behaviors[int(message.span.start), track]
                if not conflicting:
                    windows.append(window)
                    allowed.append(_build_allowed_mask(behavior, labels))
    return LabelledWindows(np.array(windows), np.array(allowed))


def simulate_action_windows(labels: list[str], task: str, effort: float) -> LabelledWindows:
    """Return windows for a companion, of those `labels` that the simulator supports."""
    windows, allowed = [], []
    actions = {
        label: choices for label, choices in ACTIONS_BY_TASK[task].items() if label in labels
    }
    track_labels = np.repeat(list(actions), PEOPLE_PER_CLASS)
    for seed in _select_seeds(effort):
        frames = simulate_actions(seed, [actions[label] for label in track_labels])
        for message in build_windows(frames):
            windows += list(message.windows)
            allowed += [np.equal(labels, label) for label in track_labels[message.tracks]]
    return LabelledWindows(np.array(windows), np.array(allowed))


def _select_seeds(effort: float) -> range:
    """Seeds stay below 1000. Tests of a trained model use seeds from 1000."""
    return range(max(1, round(LESSON_COUNT * min(effort, 1))))


def _build_allowed_mask(behavior: str, labels: list[str]) -> list[bool]:
    """The simulator's `other` may contain any custom class, so those are allowed too."""
    if behavior != OTHER and behavior in labels:
        return [label == behavior for label in labels]
    return [label == OTHER or label not in LABELS for label in labels]
