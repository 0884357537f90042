"""Stage taps and stops: late ones, repeated ones and concurrent ones."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.serve_app.samples import START, get_error_field, list_audit_actions, list_marks

pytestmark = pytest.mark.usefixtures("room_with_history")


def tap_stage(api, stage, at=None, key=None):
    headers = {"Idempotency-Key": key} if key else {}
    return api.post("/v1/rooms/7b/stage", json={"stage": stage, "at": at}, headers=headers)


def test_known_label_resolves_and_any_other_name_is_kept(api):
    tap_stage(api, "do NOW", START)
    lesson = tap_stage(api, "Think, pair, share", START + 300).json()
    assert list_marks(lesson) == [("do_now", 0), ("Think, pair, share", 300)]
    stages = api.get(f"/v1/lessons/{lesson['id']}").json()["stages"]
    assert stages["Think, pair, share"]["time_share"]["sleeping"] == 0.025
    assert "Think, pair, share" in api.get(f"/v1/lessons/{lesson['id']}/report").text


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.permutations([("a", 60), ("b", 120), ("c", 180), ("d", 240)]))
def test_taps_give_the_same_marks_in_any_order_of_arrival(api, taps):
    api.post("/v1/rooms/7b/lessons", json={"start": START, "template": "general"})
    for stage, offset in taps:
        lesson = tap_stage(api, stage, START + offset).json()
    api.delete(f"/v1/lessons/{lesson['id']}")
    assert list_marks(lesson) == [("do_now", 0), *sorted(taps)]


def test_late_tap_keeps_the_steps_before_it_and_corrected_marks(api):
    body = {"start": START, "template": "general"}
    lesson = api.post("/v1/rooms/7b/lessons", json=body).json()
    lesson["marks"][-1]["start"] += 7
    api.patch(f"/v1/lessons/{lesson['id']}", json={"marks": lesson["marks"]})
    assert list_marks(tap_stage(api, "quiz", START + 400).json()) == [
        ("do_now", 0),
        ("explanation", 300),
        ("quiz", 400),
        ("plenary", 2407),
    ]
    assert list_audit_actions(api)[0] == "lesson.change"  # The lesson had ended.


def test_tap_on_the_current_stage_adds_no_mark(api):
    first = tap_stage(api, "Discussion").json()
    assert tap_stage(api, "discussion").json() == first


def test_future_tap_is_clamped_and_a_very_old_one_is_rejected(api):
    lesson = tap_stage(api, "a", time.time() + 999).json()
    assert lesson["start"] <= time.time()
    assert get_error_field(tap_stage(api, "b", time.time() - 13 * 3600)) == ["body", "at"]


def test_late_stop_shortens_a_lesson_and_never_extends_it(api):
    tap_stage(api, "a", START)
    assert api.post("/v1/rooms/7b/stop", json={"at": START + 300}).json()["end"] == START + 300
    assert api.post("/v1/rooms/7b/stop", json={"at": START + 400}).status_code == 409
    assert api.post("/v1/rooms/7b/stop", json={"at": START + 200}).json()["end"] == START + 200


@pytest.mark.parametrize(
    ("route", "body"), [("lessons", {}), ("stage", {"stage": "a"}), ("stop", {})]
)
def test_concurrent_repeats_of_an_idempotency_key_take_effect_once(api, route, body):
    if route == "stop":
        tap_stage(api, "a", time.time() - 60)
    entry_count = len(list_audit_actions(api))

    def send_request(_):
        return api.post(f"/v1/rooms/7b/{route}", json=body, headers={"Idempotency-Key": "k"})

    with ThreadPoolExecutor(6) as executor:
        responses = list(executor.map(send_request, range(6)))
    assert responses[0].is_success
    assert len({(item.status_code, item.text, item.headers["Undo-Id"]) for item in responses}) == 1
    assert len(list_audit_actions(api)) == entry_count + 1


def test_repeat_does_not_override_a_later_tap(api):
    tap_stage(api, "a", key="first")
    tap_stage(api, "b", key="second")
    assert [mark["stage"] for mark in tap_stage(api, "a", key="first").json()["marks"]] == [
        "a",
        "b",
    ]
