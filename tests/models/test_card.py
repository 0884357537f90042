import numpy as np
import pytest

from classpulse.models.card import (
    DEFAULT_MODEL_PATH,
    Card,
    get_enabled_classes,
    read_card,
    read_labels,
)
from classpulse.perception.runtime.weights import CHECKSUMS, DEFAULT_DETECTOR
from classpulse.schemas.behaviors import LABELS
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.settings import Settings
from classpulse.training.simulator.actions import ACTIONS_BY_TASK


def test_default_card_names_its_labels_and_detector():
    card = read_card(DEFAULT_MODEL_PATH)
    assert card.labels == list(LABELS) == read_labels(Settings())
    assert card.detector == CHECKSUMS[DEFAULT_DETECTOR]


def test_classes_are_enabled_by_held_out_f1_or_by_switch_on():
    enabled = get_enabled_classes(Settings())
    for task, path in [
        ("activities", DEFAULT_MODEL_PATH),
        *((task, DEFAULT_MODEL_PATH.with_stem(task)) for task in ACTIONS_BY_TASK),
    ]:
        assert enabled[task] == {
            label for label, f1 in read_card(path).held_out_f1.items() if f1 >= 0.7
        }
    assert "waving" not in enabled["gestures"]
    assert "waving" in get_enabled_classes(Settings(switch_on=["gestures.waving"]))["gestures"]
    with pytest.raises(ClasspulseError, match=r"teacher\.board_writing.*teacher\.walking"):
        get_enabled_classes(Settings(switch_on=["teacher.board_writing"]))


def test_behavior_is_unreadable_only_below_its_minimum_person_size():
    card = Card(labels=["sleeping", "using_phone", "other"], min_person_pixels={"using_phone": 80})
    mask = card.compute_unreadable_mask(np.array([79.9, 80]))
    assert mask.tolist() == [[False, True, False], [False, False, False]]
