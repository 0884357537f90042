"""Average precision of boxes or of temporal segments, computed by pycocotools."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import override

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

RECALL_POINT_COUNT = 10_001
"""Instead of COCO's 101, so that the result is PASCAL VOC's all-point AP to within 1e-4."""

type ScoredSample = tuple[Sequence[float], np.ndarray]
"""One image or video: its detections' scores (D,), and their IoU with its labels (D, L)."""


class _PrecomputedIouEval(COCOeval):
    def __init__(self, samples: Sequence[ScoredSample]) -> None:
        labels = _build_coco([[1.0] * ious.shape[1] for _, ious in samples])
        super().__init__(labels, _build_coco([scores for scores, _ in samples]), "bbox")
        self._samples = samples

    @override
    def computeIoU(self, imgId: int, catId: int) -> np.ndarray:
        scores, ious = self._samples[imgId]
        return ious[np.argsort(np.negative(scores), kind="stable")]  # COCOeval's row order


def _build_coco(scores_by_sample: Sequence[Sequence[float]]) -> COCO:
    annotations = [
        {"image_id": index, "category_id": 1, "score": score, "area": 1, "iscrowd": 0}
        for index, scores in enumerate(scores_by_sample)
        for score in scores
    ]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": index} for index in range(len(scores_by_sample))],
        "categories": [{"id": 1}],
        "annotations": [fields | {"id": number} for number, fields in enumerate(annotations, 1)],
    }
    coco.createIndex()
    return coco


def compute_average_precision(samples: Sequence[ScoredSample], min_iou: float) -> float:
    """Return the interpolated AP of one class. `samples` must have at least one label."""
    with redirect_stdout(io.StringIO()):
        evaluator = _PrecomputedIouEval(samples)
        evaluator.params.iouThrs = np.array([min_iou])
        evaluator.params.recThrs = np.linspace(0, 1, RECALL_POINT_COUNT)
        evaluator.params.areaRng = [[0, np.inf]]
        evaluator.params.maxDets = [max(len(scores) for scores, _ in samples)]
        evaluator.evaluate()
        evaluator.accumulate()
    return float(evaluator.eval["precision"].mean())
