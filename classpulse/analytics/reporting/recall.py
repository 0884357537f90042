"""The sentence on the model's recall, for a report that has no review."""

from classpulse.analytics.reporting.summary import format_label
from classpulse.models.card import get_model_path, read_card
from classpulse.schemas.settings import Settings


def describe_recall(settings: Settings) -> str:
    recalls = read_card(get_model_path(settings)).held_out_recall
    if not recalls:
        return "These counts have not been reviewed, and how much the model misses is unknown."
    shares = ", ".join(
        f"{format_label(label).lower()} {recall:.0%}" for label, recall in recalls.items()
    )
    return (
        "These counts have not been reviewed: in rooms that it was not trained on, the model "
        f"found only this share of the real cases: {shares}."
    )
