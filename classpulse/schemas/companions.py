"""Names and labels of the companion recognisers, shared by `models` and `analytics`."""

TEACHER = "teacher"
STANCE = "stance"
GESTURES = "gestures"
ACTIVITIES = "activities"
BOUNDARIES = "boundaries"

FACING_CAMERA, GESTURING = "facing_camera", "gesturing"
STARTS = "starts"
"""The last label of the boundary scores: the probability that an instance starts in the span."""
