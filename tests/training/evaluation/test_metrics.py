from pathlib import Path

from classpulse.schemas.behaviors import LABELS
from classpulse.schemas.settings import Settings
from classpulse.training.data.footage import Footage, Person
from classpulse.training.data.observations import match_labels
from classpulse.training.evaluation.metrics import compute_metrics
from classpulse.training.evaluation.predictions import EvaluationResults
from tests.analytics.scripts import make_lesson, make_seat_box


def evaluate_scripts(kind, people, scripts):
    footage = Footage(kind=kind, path=Path(), group="room", people=people)
    messages, results = make_lesson(scripts), EvaluationResults()
    results.add_footage(footage, messages, list(match_labels(footage, messages)), Settings())
    return compute_metrics(results, LABELS)


def make_person(seat, behavior, **fields):
    return Person(box=make_seat_box(seat), behavior=behavior, instance=str(seat), **fields)


def test_missed_person_is_a_false_negative_and_unlabelled_person_is_ignored():
    people = [make_person(seat, "raising_hand") for seat in range(3)]
    people += [make_person(3, "other"), make_person(4, "other", maybe=["standing"])]
    metrics = evaluate_scripts("still", {0: people}, ["hh.", "...", "   ", "hhh", "SSS", "zzz"])
    classes = metrics["classes"]
    hand = classes["raising_hand"]
    assert (hand["precision"], hand["recall"], hand["f1"]) == (0.5, 0.3333, 0.4)
    assert (metrics["tracked"], metrics["other_flagged"]) == (0.8, 0.5)
    assert classes["sleeping"]["reported"] == classes["standing"]["reported"] == 0
    assert [classes["sleeping"][key] for key in ("precision", "recall", "f1")] == [None] * 3
    expected_row = dict.fromkeys(LABELS, 0) | {"raising_hand": 1, "other": 1, "missed": 1}
    assert metrics["confusion"]["raising_hand"] == expected_row


def test_instance_matches_at_temporal_iou_of_one_half_on_the_same_track():
    behaviors = ("sleeping", "sleeping", "other")
    people = {
        frame: [make_person(seat, behavior) for seat, behavior in enumerate(behaviors)]
        for frame in range(21)
    }
    metrics = evaluate_scripts("tubes", people, ["z" * 16 + "." * 4, "z" * 7 + "." * 13, "z" * 20])
    sleeping = metrics["instances"]["sleeping"]
    assert (sleeping["precision"], sleeping["recall"], sleeping["false"]) == (0.3333, 0.5, 1)
    assert (sleeping["length_error_seconds"], sleeping["false_per_student_hour"]) == (4, 180)
