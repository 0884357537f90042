"""CSV and JSON export."""

import csv
import json

from classpulse.analytics.reporting.export import (
    iter_interval_csv,
    iter_interval_json,
)
from classpulse.schemas.api.intervals import Interval
from tests.analytics.builders import (
    make_partly_covered_intervals,
)
from tests.analytics.scripts import (
    make_interval,
)


def read_csv_rows(intervals):
    return list(csv.DictReader("".join(iter_interval_csv(intervals)).splitlines()))


def test_json_round_trips():
    assert [
        Interval(**item)
        for item in json.loads("".join(iter_interval_json(make_partly_covered_intervals())))
    ] == make_partly_covered_intervals()


def test_csv_leaves_null_blank_and_escapes_formulas():
    rows = read_csv_rows(
        [
            item.model_copy(update={"room": "=1+1,三年级"})
            for item in make_partly_covered_intervals()
        ]
    )
    assert [row["time_share_sleeping"] for row in rows] == ["0.5", "", "0.0"]
    assert rows[0]["room"] == "'=1+1,三年级"


def test_csv_keeps_a_column_that_first_appears_in_a_later_batch():
    history = [make_interval(30 * n, hands=2) for n in range(2100)]
    history[-1].activities = {"listening": 7}
    rows = read_csv_rows(history)
    assert [rows[n]["activities_listening"] for n in (0, -1)] == ["", "7"]
    assert {row["started_raising_hand"] for row in rows} == {"2"}
