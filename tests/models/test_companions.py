import numpy as np

from classpulse.models.card import DEFAULT_MODEL_PATH, read_card
from classpulse.models.classifier import Classifier
from classpulse.schemas.settings import Settings
from classpulse.training.data.observations import build_windows
from classpulse.training.simulator.actions import Action, simulate_actions


def test_default_companions_classify_simulated_actions_and_the_teacher_only_on_request():
    actions = [Action("on_feet", speed=0.8), Action("hand_half_up", 0.7, 1.6), Action("listening")]
    messages = build_windows(simulate_actions(1000, [[action] for action in actions]))[2:]
    classifier = Classifier(Settings(switch_on=["teacher", "gestures"]))
    assert set(classifier.classify(messages)[0].companions) == {"gestures"}
    for message in messages:
        message.span.origin.teacher = True
    companions = classifier.classify(messages)[-1].companions
    assert companions["teacher"].get_top_labels()[0] == "walking"
    assert companions["gestures"].get_top_labels().tolist() == ["other", "waving", "other"]
    assert np.isfinite(companions["stance"].scores).all()


def test_boundary_companion_scores_only_its_training_classes():
    message = build_windows(simulate_actions(1000, [[Action("listening")]]))[-1]
    message.windows = np.pad(
        message.windows,
        [(0, 0), (0, 0), (0, read_card(DEFAULT_MODEL_PATH).feature_format.column_count)],
    )
    message.feature_kind = "appearance_scores"
    (prediction,) = Classifier(Settings(switch_on=["boundaries"])).classify([message])
    output = prediction.companions["boundaries"]
    assert output.labels == ["using_phone", "sleeping", "other", "starts"]
    assert output.scores.shape == (1, 4)
