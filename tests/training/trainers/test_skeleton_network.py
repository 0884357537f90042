import numpy as np
import pytest

from classpulse.schemas.behaviors import LABELS
from classpulse.training.data.labelled_windows import LabelledWindows
from classpulse.training.data.simulated_windows import simulate_lesson_windows
from classpulse.training.trainers.skeleton_network import REAL_PER_BATCH, WindowSampler


def test_real_and_simulated_windows_are_each_class_balanced():
    simulated, rng = simulate_lesson_windows(list(LABELS), 0.01), np.random.default_rng(0)
    allowed = np.eye(5, dtype=bool)[rng.choice(5, 500, p=[0.1, 0.1, 0.05, 0.05, 0.7])]
    stills = LabelledWindows(simulated.data[:500, -1].astype(np.float32), allowed)
    empty = LabelledWindows(simulated.data[:0], simulated.allowed[:0])
    sampler = WindowSampler(list(LABELS), stills, empty, simulated, empty.data)
    batches = (sampler.sample_batch(rng) for _ in range(300))
    class_weights = np.array([mask * weights[:, None] for _, mask, weights in batches])
    for part in (class_weights[:, :REAL_PER_BATCH], class_weights[:, REAL_PER_BATCH:]):
        assert part.sum(axis=(0, 1)) / part.sum() == pytest.approx([0.2] * 5, abs=0.04)
