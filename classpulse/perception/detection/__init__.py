"""Pose estimators: from a region of a frame to boxes, keypoints and appearance scores."""
