import numpy as np
import pytest
from safetensors.numpy import save_file

from classpulse.models.card import DEFAULT_MODEL_PATH, read_card
from classpulse.models.classifier import Classifier
from classpulse.schemas.behaviors import LABELS
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.messages import (
    BOX,
    FEATURES,
    OBSERVED,
    Origin,
    Span,
    WindowMessage,
)
from classpulse.schemas.settings import Settings
from classpulse.training.data.observations import build_windows
from classpulse.training.simulator.actions import Action, simulate_actions


@pytest.fixture(scope="module")
def classifier():
    return Classifier(Settings())


def make_message(track_count, appearance_scores=(), size=150, seed=0):
    windows = np.random.default_rng(seed).random(
        (track_count, 16, FEATURES.start + len(appearance_scores))
    )
    windows[..., BOX], windows[..., OBSERVED] = [0.1, 0.1, 0.3, 0.3], 1
    windows[..., FEATURES] = appearance_scores
    return WindowMessage(
        span=Span(origin=Origin(camera="c", room="r"), seq=seed, start=0, end=1, size=(1280, 720)),
        tracks=np.arange(track_count),
        boxes=np.tile(np.float32([0, 0, size, size]), (track_count, 1)),
        windows=windows.astype(np.float16),
        feature_kind="appearance_scores" if appearance_scores else "none",
    )


def test_batched_scores_equal_individual_scores(classifier):
    messages = [
        make_message(70),
        make_message(0),
        make_message(3, [-1.0] * 5, seed=1),
        make_message(2, [0.0] * 6),
    ]
    for batched, message in zip(classifier.classify(messages), messages, strict=True):
        np.testing.assert_allclose(
            batched.scores, classifier.classify([message])[0].scores, atol=1e-4
        )
        np.testing.assert_allclose(batched.scores.sum(axis=1), 1, atol=1e-5)
        assert batched.span == message.span
    assert classifier.classify([]) == []


def test_phone_is_predicted_from_appearance_but_unreadable_on_a_small_person(classifier):
    card = read_card(DEFAULT_MODEL_PATH)
    phone, other = (
        [0.0 if name == top_label else -9.0 for name in (*card.labels, *card.activities)]
        for top_label in ("using_phone", "other")
    )
    messages = [make_message(4, phone), make_message(4, other), make_message(4, phone, size=50)]
    phone_skeletons = build_windows(simulate_actions(1000, [[Action("phone")]] * 4))[-1].windows
    for message in messages:
        message.windows[..., : FEATURES.start] = phone_skeletons
    near, empty_handed, far = classifier.classify(messages)
    assert near.get_behaviors() == ["using_phone"] * 4
    assert empty_handed.get_behaviors() == far.get_behaviors() == ["other"] * 4
    assert np.isnan(far.scores[:, LABELS.index("using_phone")]).all()


def test_invalid_model_file_is_rejected_with_the_cause(tmp_path):
    (tmp_path / "text").write_text("not weights")
    save_file({"a": np.zeros(1)}, tmp_path / "foreign")
    for name, cause in [
        ("absent", "Cannot read"),
        ("text", "Cannot read"),
        ("foreign", "not made"),
    ]:
        with pytest.raises(ClasspulseError, match=cause):
            Classifier(Settings(model=tmp_path / name))


def test_scores_of_another_model_are_ignored_and_logged_once(caplog):
    classifier = Classifier(Settings(), companions=False)
    skeleton_only, mismatched = make_message(3), make_message(3, [0.0, -9.0])
    mismatched.windows[..., : FEATURES.start] = skeleton_only.windows
    (expected,) = classifier.classify([skeleton_only])
    assert not caplog.records
    for _ in range(2):
        (prediction,) = classifier.classify([mismatched])
        np.testing.assert_array_equal(prediction.scores, expected.scores)
    (record,) = caplog.records
    assert "appearance_scores (2 columns)" in record.getMessage()
