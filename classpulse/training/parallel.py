"""Spreads independent parts of the training over processes, on a machine with many cores."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor

import cv2
import torch

CORES_PER_PROCESS = 3


def count_processes() -> int:
    return max(1, (os.process_cpu_count() or 1) // CORES_PER_PROCESS)


def map_in_processes[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return `function` of each item. With few cores, it runs in this process."""
    process_count = min(count_processes(), len(items))
    if process_count <= 1:
        return list(map(function, items))
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    with ProcessPoolExecutor(process_count, context, _limit_threads) as executor:
        return list(executor.map(function, items))


def _limit_threads() -> None:
    torch.set_num_threads(CORES_PER_PROCESS)
    cv2.setNumThreads(1)
