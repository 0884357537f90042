"""Decodes the network's outputs, and merges the detector's proposals with the person head's boxes.

All coordinates are input pixels, and boxes are x1, y1, x2, y2.
"""

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from classpulse.models.appearance import MAX_PERSON_PIXELS, decode_person_boxes
from classpulse.perception.detection.detections import (
    HIGH_CONFIDENCE,
    LOW_CONFIDENCE,
    MAX_PEOPLE,
    Detections,
)
from classpulse.perception.detection.matching import (
    compute_containment_matrix,
    compute_iou_matrix,
    crop_upper_bodies,
    match_pairs,
)
from classpulse.schemas.boxes import compute_box_centers, compute_box_sizes
from classpulse.schemas.pipeline.skeleton import compute_thigh_drop

_MIN_PROPOSAL_LOGIT = -7.0
"""A proposal with this logit still has usable keypoints for a box of the person head."""
_MIN_PEAK_PROBABILITY = 0.25
"""Maps to a score of 0. In an unfamiliar room, lower peaks are nearly all furniture."""
_DETECTOR_SCORE_FACTOR = 0.7
"""Multiplies the detector's scores, as it mistakes legs and pairs of students for a person."""
_UNSUPPORTED_PEAK_FACTOR = 0.7
"""Multiplies the person head's score where no proposal overlaps its box."""
_DISTANCE_BIN_COUNT = 16
"""The detector predicts the distance to each side of a box as a distribution over these bins."""


def decode_proposals(cells: Tensor, candidates: Tensor) -> list[Detections]:
    """Decode TappedDetector's first two outputs into each image's proposals, by falling score."""
    image_indices, rows = torch.where(candidates[..., 0] > _MIN_PROPOSAL_LOGIT)
    outputs = candidates[image_indices, rows].float()
    anchors, strides = cells[image_indices, rows].split([2, 1], 1)
    scores = outputs[:, 0].sigmoid()
    box_end = 1 + 4 * _DISTANCE_BIN_COUNT
    bins = torch.arange(_DISTANCE_BIN_COUNT, dtype=outputs.dtype, device=outputs.device)
    distances = outputs[:, 1:box_end].unflatten(1, (4, _DISTANCE_BIN_COUNT)).softmax(2) @ bins
    corners = [anchors + 0.5 - distances[:, :2], anchors + 0.5 + distances[:, 2:]]
    boxes = torch.cat(corners, 1) * strides
    kept = _apply_nms(boxes, scores, image_indices, max_iou=0.65)
    joints = outputs[kept, box_end:].unflatten(1, (17, 3))
    positions = (2 * joints[..., :2] + anchors[kept, None]) * strides[kept, None]
    keypoints = torch.cat([positions, joints[..., 2:].sigmoid()], 2)
    groups = _group_by_image(len(cells), image_indices[kept], boxes[kept], scores[kept], keypoints)
    return [Detections(*arrays) for arrays in groups]


def decode_person_head(person_map: Tensor) -> list[list[np.ndarray]]:
    """Return each image's [boxes, scores] at the peaks of a (B, 5, h, w) map, by falling score."""
    outputs = person_map.permute(0, 2, 3, 1)
    probabilities = outputs[..., 0].float().sigmoid()
    heatmap = (probabilities - _MIN_PEAK_PROBABILITY) / (1 - _MIN_PEAK_PROBABILITY)
    is_peak = (heatmap > LOW_CONFIDENCE) & (heatmap == functional.max_pool2d(heatmap, 3, 1, 1))
    image_indices, rows, columns = torch.where(is_peak)
    boxes = decode_person_boxes(outputs[is_peak][:, 1:].float(), rows, columns)
    scores = heatmap[is_peak]
    kept = _apply_nms(boxes, scores, image_indices, max_iou=0.45)
    return _group_by_image(len(outputs), image_indices[kept], boxes[kept], scores[kept])


def _apply_nms(boxes: Tensor, scores: Tensor, image_indices: Tensor, max_iou: float) -> Tensor:
    """Run non-maximum suppression per image, and return the kept indices by falling score."""
    if boxes.is_cuda:
        from torchvision.ops import batched_nms  # takes 1 s and 160 MB to import

        return batched_nms(boxes, scores, image_indices, max_iou)
    # The offset prevents boxes of different images from overlapping.
    corners = boxes[:, :2].double() + 1e5 * image_indices[:, None]
    xywh = torch.cat([corners, boxes[:, 2:] - boxes[:, :2]], 1).cpu().numpy()
    kept = cv2.dnn.NMSBoxes(xywh.tolist(), scores.tolist(), 0, max_iou)
    return torch.as_tensor(kept, dtype=torch.long, device=boxes.device)


def _group_by_image(
    image_count: int, image_indices: Tensor, *tensors: Tensor
) -> list[list[np.ndarray]]:
    """Return, for each image, its first MAX_PEOPLE rows of each of `tensors`."""
    indices, *arrays = (tensor.cpu().numpy() for tensor in (image_indices, *tensors))
    groups = (np.flatnonzero(indices == image)[:MAX_PEOPLE] for image in range(image_count))
    return [[array[rows] for array in arrays] for rows in groups]


def merge_detections(proposals: Detections, boxes: np.ndarray, scores: np.ndarray) -> Detections:
    """Merge `proposals` with the person head's `boxes` (N, 4) and `scores` (N,), one per person."""
    people = remove_duplicates(proposals[proposals.scores > LOW_CONFIDENCE])
    peak_rows, people_rows = match_pairs(
        compute_iou_matrix(crop_upper_bodies(boxes), crop_upper_bodies(people.boxes)), 0.45
    )

    # The person head predicts no keypoints: each box takes those of the proposal with most IoU.
    keypoints = np.zeros((len(boxes), 17, 3), np.float32)
    keypoints[..., :2] = compute_box_centers(boxes)[:, None]
    proposal_iou = compute_iou_matrix(boxes, proposals.boxes)
    has_proposal = proposal_iou.max(axis=1, initial=0) > 0.3
    if has_proposal.any():
        keypoints[has_proposal] = proposals.keypoints[proposal_iou.argmax(axis=1)[has_proposal]]
    keypoints[peak_rows] = people.keypoints[people_rows]

    # For a matched pair, interpolate towards the detector's box as the detector's score rises.
    boxes, scores = boxes.copy(), np.where(has_proposal, scores, _UNSUPPORTED_PEAK_FACTOR * scores)
    edge_weights = np.tile(((people.scores[people_rows, None] - 0.2) / 0.4).clip(0, 1), 4)
    # The detector's bottom edge often includes a desk and the legs under it, which would be
    # classified as standing. It is used only for a weak peak, or a tall and upright person.
    heights = people.boxes[:, 3] - people.boxes[:, 1]
    is_upright = compute_thigh_drop(people.keypoints) > 0.58
    is_tall = heights > MAX_PERSON_PIXELS
    is_full_body = (is_tall & is_upright)[people_rows]
    edge_weights[:, 3] *= np.maximum((0.6 - scores[peak_rows]) / 0.25, is_full_body).clip(0, 1)
    boxes[peak_rows] += edge_weights * (people.boxes[people_rows] - boxes[peak_rows])
    detector_scores = _DETECTOR_SCORE_FACTOR * people.scores[people_rows]
    scores[peak_rows] = 1 - (1 - scores[peak_rows]) * (1 - detector_scores)

    # On a person taller than MAX_PERSON_PIXELS, or nearly so and upright, the person head also
    # peaks on the torso and the legs.
    is_nearly_tall = is_upright & (heights > 0.9 * MAX_PERSON_PIXELS)
    large_boxes = people.boxes[(is_tall | is_nearly_tall) & (people.scores > 0.6)]
    is_spurious = compute_containment_matrix(boxes, large_boxes).max(axis=1, initial=0) > 0.7
    is_spurious[peak_rows] = False
    scores[is_spurious] = 0

    # An unmatched proposal is often a pair of legs (no head or shoulder keypoint), or spans two
    # students (it contains a confident box of the person head).
    unmatched = people[np.setdiff1d(np.arange(len(people)), people_rows)]
    containment = compute_containment_matrix(boxes[scores > HIGH_CONFIDENCE], unmatched.boxes)
    contains_peak = containment.max(axis=0, initial=0) > 0.6
    has_upper_body = unmatched.keypoints[:, :7, 2].max(axis=1) > 0.5
    unmatched = unmatched[has_upper_body & (~contains_peak | (unmatched.scores > 0.6))]
    merged = Detections(
        np.concatenate([boxes, unmatched.boxes]),
        np.concatenate([scores, _DETECTOR_SCORE_FACTOR * unmatched.scores]),
        np.concatenate([keypoints, unmatched.keypoints]),
    )
    merged = merged[merged.scores > LOW_CONFIDENCE]
    merged = remove_duplicates(merged[np.argsort(-merged.scores, kind="stable")])[:MAX_PEOPLE]
    return merged[~_is_body_part(merged)]


def has_detector_support(detections: Detections, proposals: Detections) -> np.ndarray:
    """Return the (N,) mask of the detections that match a proposal, even one with a low score."""
    iou = compute_iou_matrix(detections.boxes, proposals.boxes[proposals.scores > 0.01])
    return iou.max(axis=1, initial=0) > 0.45


def _is_body_part(detections: Detections) -> np.ndarray:
    """Mask low-score boxes inside a much larger box with a higher score: a hand, face or knee."""
    is_inside = compute_containment_matrix(detections.boxes, detections.boxes) > 0.85
    sizes, scores = compute_box_sizes(detections.boxes), detections.scores
    is_dominated = (sizes > 1.5 * sizes[:, None]) & (scores > scores[:, None])
    return (is_inside & is_dominated).any(axis=1) & (scores < 0.5)


def remove_duplicates(detections: Detections) -> Detections:
    """Keep the first box of each person. `detections` are in order of falling priority."""
    upper_bodies = crop_upper_bodies(detections.boxes)
    containment = compute_containment_matrix(upper_bodies, upper_bodies)
    widths = detections.boxes[:, 2] - detections.boxes[:, 0]
    top_distances = np.abs(upper_bodies[:, None, 1] - upper_bodies[:, 1])
    has_same_top = top_distances < 0.3 * np.minimum(widths[:, None], widths)
    is_nested = np.maximum(containment, containment.T) > 0.78
    is_overlapping = compute_iou_matrix(upper_bodies, upper_bodies) > 0.55
    is_duplicate = is_overlapping | (is_nested & has_same_top)
    is_kept = np.ones(len(detections), bool)
    for row in np.flatnonzero(np.triu(is_duplicate, 1).any(axis=1)):
        if is_kept[row]:
            is_kept[row + 1 :] &= ~is_duplicate[row, row + 1 :]
    return detections[is_kept]
