"""The plots of an evaluation: the confusion matrix and the attention weights."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from classpulse.schemas.pipeline.messages import WINDOW_FPS, WINDOW_FRAMES
from classpulse.schemas.pipeline.skeleton import JOINTS


def plot_confusion(confusion: Mapping[str, Mapping[str, int]], path: Path) -> None:
    counts = np.array([list(row.values()) for row in confusion.values()])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure = Figure((2 + counts.shape[1], 1.5 + 0.7 * len(counts)), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        color = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=color)
    axes.set_xticks(range(counts.shape[1]), next(iter(confusion.values())), rotation=30, ha="right")
    axes.set_yticks(range(len(counts)), confusion)
    axes.set(xlabel="prediction", ylabel="label", title="People by label and prediction")
    figure.savefig(path, dpi=110)


def plot_attention(by_class: Mapping[str, tuple[np.ndarray, np.ndarray]], path: Path) -> None:
    """`by_class`: each class's mean attention per joint (17,) and per frame (T,)."""
    figure = Figure((12, 2.5 + 0.35 * len(by_class)), layout="constrained")
    joint_axes, frame_axes = figure.subplots(1, 2, sharey=True)
    for index, axes in enumerate((joint_axes, frame_axes)):
        values = np.array([attention[index] for attention in by_class.values()])
        figure.colorbar(axes.imshow(values, cmap="viridis", vmin=0, aspect="auto"), ax=axes)
    joint_axes.set_yticks(range(len(by_class)), by_class)
    joint_axes.set_xticks(range(len(JOINTS)), JOINTS, rotation=60, ha="right")
    joint_axes.set_title("Spatial attention received by each joint")
    ticks = np.arange(0, WINDOW_FRAMES, WINDOW_FPS)
    frame_axes.set_xticks(ticks, [f"{(tick + 1 - WINDOW_FRAMES) / WINDOW_FPS:g}" for tick in ticks])
    frame_axes.set(
        title="Temporal attention received by each frame", xlabel="seconds from the prediction"
    )
    figure.savefig(path, dpi=90)
