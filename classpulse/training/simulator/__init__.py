"""A seeded classroom simulator: skeletons with a detector's noise, and their ground truth."""

from classpulse.training.simulator.classroom import Classroom, Truth

__all__ = ["Classroom", "Truth"]
