"""Trains a skeleton network on real windows, animated stills and simulated windows."""

import numpy as np
import torch
from torch import Tensor

from classpulse.models.recognizer import Recognizer
from classpulse.schemas.behaviors import STANDING
from classpulse.schemas.pipeline.messages import OBSERVED, RISE
from classpulse.schemas.pipeline.skeleton import Floats
from classpulse.training.augmentation.animation import (
    animate_rows,
    augment_windows,
    replace_leading_poses,
)
from classpulse.training.data.labelled_windows import LabelledWindows
from classpulse.training.trainers.loop import Trainer, TrainingConfig
from classpulse.training.trainers.losses import (
    compute_class_weights,
    compute_cross_entropy,
    get_primary_classes,
)

CONFIGS = {
    network: TrainingConfig(checkpoint_name, step_count=2000, learning_rate=5e-3, weight_decay=0.02)
    for network, checkpoint_name in (
        ("stagcn", "stagcn"),
        ("four_streams", "fourstreams"),
        ("segments", "segmentnetwork"),
    )
}
"""By `Card.network`."""
REAL_PER_BATCH, SIMULATED_PER_BATCH = 48, 24
SIMULATED_WEIGHT = 3.0
"""Simulated labels are exact, and must exceed thresholds that are set on noisy real ones."""
CLASS_MOTION_PROBABILITY = 0.5
"""A still takes its motion from a real window of its class; otherwise from an unlabelled one."""
RISEN_PROBABILITY = 0.5
"""A still has no seated level, so this fraction of standing people gets a random rise."""


class WindowSampler:
    """Samples batches in which a window's source does not predict its class.

    The real and the simulated part are each class-balanced by equation 35. `jitter_windows`
    (N, T, columns) are unlabelled real windows; if empty, simulated `other` replaces them.
    """

    def __init__(
        self,
        labels: list[str],
        stills: LabelledWindows,
        real: LabelledWindows,
        simulated: LabelledWindows,
        jitter_windows: np.ndarray,
    ) -> None:
        self._stills, self._real, self._simulated = stills, real, simulated
        self._allowed = np.concatenate([stills.allowed, real.allowed])
        self._classes = get_primary_classes(self._allowed)
        self._weights = compute_class_weights(self._allowed)[self._classes]
        simulated_classes = get_primary_classes(simulated.allowed)
        self._simulated_weights = compute_class_weights(simulated.allowed)[simulated_classes]
        self._standing_index = labels.index(STANDING) if STANDING in labels else -1
        self._jitter_windows = (
            jitter_windows if len(jitter_windows) else simulated.data[simulated.allowed[:, -1]]
        )
        real_classes = get_primary_classes(real.allowed)
        by_class = [real.data[real_classes == index] for index in range(len(labels))]
        fallback = by_class[-1] if len(by_class[-1]) else self._jitter_windows
        self._motion_by_class = [windows if len(windows) else fallback for windows in by_class]

    def sample_batch(self, rng: np.random.Generator) -> tuple[Floats, np.ndarray, np.ndarray]:
        """Return windows (B, T, columns), allowed classes (B, classes) and weights (B,)."""
        rows = np.sort(rng.integers(0, len(self._allowed), REAL_PER_BATCH))
        is_still = rows < len(self._stills)
        simulated_count = SIMULATED_PER_BATCH if self._simulated else 0
        simulated_rows = rng.integers(0, len(self._simulated) or 1, simulated_count)
        parts = [self._animate_stills(rows[is_still], rng)] if is_still.any() else []
        parts.append(self._real.data[rows[~is_still] - len(self._stills)])
        parts.append(self._simulated.data[simulated_rows])
        simulated_weights = SIMULATED_WEIGHT * self._simulated_weights[simulated_rows]
        return (
            augment_windows(np.concatenate(parts, dtype=np.float32), rng),
            np.concatenate([self._allowed[rows], self._simulated.allowed[simulated_rows]]),
            np.concatenate([self._weights[rows], simulated_weights]),
        )

    def _animate_stills(self, rows: np.ndarray, rng: np.random.Generator) -> Floats:
        classes = self._classes[rows]
        pools = [
            self._motion_by_class[index]
            if rng.random() < CLASS_MOTION_PROBABILITY
            else self._jitter_windows
            for index in classes
        ]
        motion = np.array([pool[rng.integers(len(pool))] for pool in pools], np.float32)
        motion = motion.reshape(-1, *self._jitter_windows.shape[1:])
        windows = animate_rows(self._stills.data[rows], motion)
        risen = (classes == self._standing_index) & (rng.random(len(rows)) < RISEN_PROBABILITY)
        rise = rng.uniform(0.7, 2, (risen.sum(), 1))
        windows[risen, :, RISE] += rise * windows[risen, :, OBSERVED]
        return replace_leading_poses(windows, rng)


def train_skeleton_network(
    recognizer: Recognizer, sampler: WindowSampler, trainer: Trainer
) -> None:
    def compute_loss(rng: np.random.Generator) -> Tensor:
        windows, allowed, weights = (
            torch.from_numpy(array).to(trainer.device) for array in sampler.sample_batch(rng)
        )
        return compute_cross_entropy(recognizer.network(windows), allowed, weights.float())

    trainer.fit_network(recognizer.network, compute_loss, CONFIGS[recognizer.card.network])
