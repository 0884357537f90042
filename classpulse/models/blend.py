"""Decision weights for a fixed blend of the skeleton network and the appearance head."""

from typing import Literal

from classpulse.schemas.behaviors import RAISING_HAND, STANDING

DecisionInput = Literal[
    "bias", "size", "skeleton", "posture", "appearance", "crop", "class_rate", "neighbor"
]
type Decision = dict[str, dict[DecisionInput, float]]
"""Per behaviour, the weight of each input in its logit. See `models.decision`."""

_POSTURE_WEIGHTS = {RAISING_HAND: 5.0, STANDING: 9.0}  # relative to the skeleton's margin
_CLASS_RATE_WEIGHTS = {RAISING_HAND: 0.55}  # relative to the appearance head's margin


def blend_scores(
    label: str, appearance_weight: float, has_posture_rules: bool
) -> dict[DecisionInput, float]:
    """Return the weights of one behaviour. `appearance_weight` is in 0-1."""
    skeleton_weight = 1 - appearance_weight
    return {
        "skeleton": skeleton_weight,
        "posture": skeleton_weight * _POSTURE_WEIGHTS.get(label, 0) * has_posture_rules,
        "appearance": appearance_weight,
        "class_rate": appearance_weight * _CLASS_RATE_WEIGHTS.get(label, 0),
    }
