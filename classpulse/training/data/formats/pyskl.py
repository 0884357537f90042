"""Skeleton sequences in a pyskl annotation pickle, read without running any code from it."""

import pickle
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from classpulse.perception.windows.rows import encode_hand_joints
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.skeleton import TrackedFrame
from classpulse.training.data.footage import Footage, Person
from classpulse.training.data.formats.common import ReadOptions

DEFAULT_FPS = 30.0
MIN_JOINT_CONFIDENCE = 0.3
MIN_VISIBLE_JOINTS = 3
BOX_MARGIN = 0.12
"""As a fraction of the longer side of the joints' bounding box."""
_ALLOWED_GLOBALS = {
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "scalar"),
    ("numpy._core.numeric", "_frombuffer"),
    ("collections", "OrderedDict"),
    ("_codecs", "encode"),
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core.", "numpy._core.")  # its name before NumPy 2
        if (module, name) not in _ALLOWED_GLOBALS:
            raise pickle.UnpicklingError(f"it would run {module}.{name}")
        return super().find_class(module, name)


@lru_cache(1)
def _load_annotations(path: Path) -> list[dict[str, Any]]:
    try:
        with path.open("rb") as file:
            content = _DataUnpickler(file).load()
        annotations = content["annotations"] if isinstance(content, dict) else content
        for item in annotations:
            shape = item["keypoint"].shape
            if (
                shape[2:] not in ((17, 2), (21, 2))
                or item["keypoint_score"].shape != shape[:3]
                or 0 in shape
            ):
                raise ValueError(
                    f"keypoints are {shape}, not (people, frames, 17 or 21, 2) with scores"
                )
            item["label"] = str(item["label"])
    except KeyError as error:
        raise ClasspulseError(f"{path} is not a pyskl file: it lacks {error}.") from None
    except Exception as error:  # a corrupt pickle can raise any exception type
        raise ClasspulseError(f"{path} is not a pyskl file: {error}.") from None
    return list(annotations)


def read_pyskl(path: Path, options: ReadOptions) -> list[Footage]:
    """Read every sequence. A numeric label is an index into `options.classes`, unless renamed."""
    footage = []
    for index, item in enumerate(_load_annotations(path)):
        label = item["label"]
        if label.isdecimal() and label not in options.renames:
            if int(label) >= len(options.classes):
                raise ClasspulseError(
                    f"{path} has the label {label}: list its classes in order with --classes, "
                    f"or use --rename {label}=NAME."
                )
            label = options.classes[int(label)]
        instance = f"{path}#{item.get('frame_dir', index)}"
        person = Person(behavior=options.resolve_label(label), original=label, instance=instance)
        footage.append(
            Footage(
                kind="skeletons",
                path=path,
                item=index,
                group=str(item.get("group", path.stem)),
                people={0: [person]},
                fps=options.fps or DEFAULT_FPS,
            )
        )
    return footage


def read_skeleton_frames(footage: Footage) -> Iterator[TrackedFrame]:
    """Yield the sequence's first body or hand, in a box around its visible joints."""
    item = _load_annotations(footage.path)[footage.item]
    joints = np.nan_to_num(np.dstack([item["keypoint"][0], item["keypoint_score"][0]]), posinf=0)
    height, width = item.get("img_shape", (1080, 1920))
    size = (int(width), int(height))
    for index, keypoints in enumerate(joints.astype(np.float32)):
        points = keypoints[keypoints[:, 2] > MIN_JOINT_CONFIDENCE, :2]
        boxes = np.zeros((0, 4), np.float32)
        if len(points) >= MIN_VISIBLE_JOINTS:
            margin = BOX_MARGIN * np.ptp(points, axis=0).max() + 1
            boxes = np.concatenate([points.min(axis=0) - margin, points.max(axis=0) + margin])[None]
        tracks = np.zeros(len(boxes), np.int64)
        body, hand_joints = keypoints[None][: len(boxes)], None
        if len(keypoints) == 21:  # one hand: the other hand and the body are zero
            hand_joints = encode_hand_joints(np.stack([body, 0 * body], 1))
            body = 0 * body[:, :17]
        yield TrackedFrame(index / footage.fps, size, tracks, boxes, body, hand_joints=hand_joints)
