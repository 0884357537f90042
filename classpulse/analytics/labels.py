"""The names that people read for behaviours, activities and regions. Field names stay as keys."""

_LABELS = {
    "listening": "Sitting with head up",
    "far_left": "Top left",
    "far_middle": "Top middle",
    "far_right": "Top right",
    "near_left": "Bottom left",
    "near_middle": "Bottom middle",
    "near_right": "Bottom right",
    "unlocated": "Region unknown",
}
"""An activity is named by its posture. A region is named by its position in the image, because
the camera's position in the room is unknown."""


def format_label(name: str) -> str:
    """Convert `raising_hand` to `Raising hand`."""
    spaced = _LABELS.get(name, name.replace("_", " "))
    return spaced[:1].upper() + spaced[1:]
