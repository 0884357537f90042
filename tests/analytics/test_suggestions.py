"""Teaching suggestions and their configuration."""

import pytest

from classpulse.analytics.suggestions import compute_rates, generate_suggestions
from classpulse.schemas.api.intervals import compute_shares
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.teaching import DEFAULT_TEACHING_PATH, load_teaching
from tests.analytics.builders import (
    TEACHING,
    make_staged_intervals,
)


def list_suggestions(*segments, **starts):
    return [
        (item.strategy, item.end / 60)
        for item in generate_suggestions(make_staged_intervals(*segments, **starts), TEACHING)
    ]


def test_decrease_in_hands_triggers_a_suggestion_without_raising_the_off_task_rate():
    segments = (6, {"hands": 20, "asleep": 1}), (6, {"hands": 1, "asleep": 1})
    intervals = make_staged_intervals(*segments)
    assert intervals[-1].profile.ot > 5 * intervals[0].profile.ot
    assert compute_rates(intervals[-1])["ot"] == compute_rates(intervals[0])["ot"]
    (result,) = generate_suggestions(intervals, TEACHING)
    assert (result.strategy, result.start, result.end) == ("invite_participation", 360, 600)
    assert (result.rates, result.rates_before) == ({"pa": 0.05}, {"pa": 1})
    assert "0.05 hands" in result.evidence and "1.00 hands" in result.evidence


@pytest.mark.parametrize(
    "later",
    [
        {"asleep": 1},
        {"asleep": 2, "phones": 1},  # near the model's false-alarm rate
        {"asleep": 10, "coverage": 0.5},
        {"asleep": 2, "students": 6},
    ],
)
def test_changes_below_a_threshold_trigger_nothing(later):
    assert list_suggestions((5, {}), (20, later), explanation=0) == []


def test_increase_must_last_for_the_strategy_minutes():
    assert (
        list_suggestions((5, {}), (2, {"phones": 15}), (1, {}), (2, {"phones": 15}), (5, {})) == []
    )
    assert list_suggestions((5, {}), (3, {"phones": 4, "asleep": 4})) == [("change_activity", 8)]


def test_standing_triggers_only_in_a_seated_stage_and_has_a_cool_down():
    standing = (20, {"standing": 10})
    assert list_suggestions(standing, explanation=0) == [
        ("check_seated_task", 2),
        ("check_seated_task", 17),
    ]
    assert list_suggestions(standing, movement=0) == list_suggestions(standing) == []


def test_group_performance_stage_triggers_nothing():
    assert list_suggestions((5, {"hands": 20}), (10, {"phones": 20}), group_performance=300) == []


@pytest.mark.parametrize(
    ("old", "new", "expected_error"),
    [
        ("threshold = 0.08", "treshold = 0.08", "change_activity.treshold"),
        ('["sleeping"]', '["sleping"]', "sleping"),
        ('[["explanation", 45]]', '[["talk", 45]]', "no stage talk"),
        ("version = 1", "version = ", "Cannot read"),
    ],
)
def test_teaching_file_errors_name_the_cause(tmp_path, old, new, expected_error):
    (tmp_path / "teaching.toml").write_text(DEFAULT_TEACHING_PATH.read_text().replace(old, new))
    with pytest.raises(ClasspulseError, match=expected_error):
        load_teaching(tmp_path / "teaching.toml", ["sleeping", "other"])


def make_phone_lesson(readable_from, **later_counts):
    """Ten quiet minutes, then five with `later_counts`."""
    intervals = make_staged_intervals((10, {}), (5, later_counts))
    for interval in intervals:
        if interval.start < readable_from:
            interval.unreadable_seconds["using_phone"] = interval.student_seconds
            compute_shares(interval)
    return intervals


def test_phones_that_become_readable_are_not_a_rise():
    assert generate_suggestions(make_phone_lesson(600, phones=12), TEACHING) == []
    assert generate_suggestions(make_phone_lesson(0, phones=12), TEACHING) != []


def test_sleeping_is_compared_alone_where_phones_are_unreadable():
    (suggestion,) = generate_suggestions(make_phone_lesson(900, asleep=12), TEACHING)
    assert suggestion.rates == {"ot": 0.3}
    assert suggestion.evidence.endswith("Using phone could not be read, and is not included.")
