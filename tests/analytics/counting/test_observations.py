"""Scores of the boundary model."""

from classpulse.schemas.behaviors import LABELS
from tests.analytics.scripts import (
    add_companion_scores,
    count_total,
    make_lesson,
)


def test_boundary_scores_override_predictions_and_split_an_instance():
    def get_boundary_scores(_, t):
        asleep = 5 <= t < 15 or 17 <= t < 30
        return [0, 0, asleep, 0, not asleep, t in (5, 17)]

    assert (
        count_total(make_lesson(["." * 5 + "z" * 10 + ".." + "z" * 13])).instances["sleeping"] == 1
    )
    result = count_total(
        add_companion_scores(
            make_lesson(["." * 30]), "boundaries", [*LABELS, "starts"], get_boundary_scores
        )
    )
    assert result.instances["sleeping"] == 2


def test_behavior_without_a_boundary_label_keeps_its_predictions():
    hand, labels = make_lesson(["." * 5 + "h" * 4 + "." * 21]), ["sleeping", "other", "starts"]
    result = count_total(add_companion_scores(hand, "boundaries", labels, lambda *_: [0, 1, 0]))
    assert (result.instances["raising_hand"], result.seconds["raising_hand"]) == (1, 4)
