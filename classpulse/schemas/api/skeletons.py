"""The event of a camera's skeleton stream."""

from pydantic import BaseModel, Field


class SkeletonEvent(BaseModel):
    """The people in a camera's latest frame. Coordinates are fractions of the frame."""

    size: tuple[int, int] = Field(description="The frame's width and height, in pixels.")
    boxes: list[tuple[float, float, float, float]] = Field(description="x1, y1, x2, y2.")
    joints: list[list[tuple[float, float, float]]] = Field(
        description="Per person, 17 joints: x, y, confidence."
    )
    too_small: list[bool] = Field(description="Per person, whether detection is unreliable.")
    unreadable: dict[str, int] = Field(
        description="Per behaviour, the number of people who are too small to classify."
    )
