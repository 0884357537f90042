"""Builds synthetic detections and tracked frames."""

import numpy as np

from classpulse.perception.detection.detections import Detections
from classpulse.perception.windows.buffer import SkeletonBuffer
from classpulse.schemas.pipeline.messages import Origin
from classpulse.schemas.pipeline.skeleton import TrackedFrame


def make_detections(boxes, scores=1.0):
    """`boxes` are x1, y1, x2, y2. All keypoints are zero."""
    boxes = np.float32(boxes).reshape(-1, 4)
    scores = np.full(len(boxes), scores, np.float32)
    return Detections(boxes, scores, np.zeros((len(boxes), 17, 3)))


def make_tracked_frame(t, tracks=(7,), top=300, left=100, head_height=30, **fields):
    """The only appearance score is `t`, which identifies the source frame of each window row."""
    count = len(tracks)
    keypoints = np.tile(np.float32([left + 50, top + 40, 1]), (count, 17, 1))
    keypoints[:, 5:7, 0] += [30, -30]
    keypoints[:, :5, 1] -= head_height
    boxes = np.tile(np.float32([left, top, left + 100, 420]), (count, 1))
    fields = {"appearance_scores": np.full((count, 1), t % 100, np.float32)} | fields
    return TrackedFrame(t, (1280, 720), np.array(tracks, np.int64), boxes, keypoints, **fields)


def make_buffer():
    return SkeletonBuffer(Origin(camera="c", room="r"))


def collect_messages(frames):
    return list(make_buffer().stream_messages(frames))
