from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from classpulse.inputs.times import parse_date, parse_offset, parse_weekdays


@given(st.integers(0, 36_000), st.dates(datetime(2000, 1, 1).date(), datetime(2060, 1, 1).date()))
def test_formatted_offsets_and_dates_round_trip(seconds, day):
    minutes, rest = divmod(seconds, 60)
    forms = (
        f"{seconds},5",
        f"{minutes}:{rest:02}.5",
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}.500",
    )
    assert {parse_offset(form) for form in forms} == {seconds + 0.5}
    assert {parse_date(day.strftime(form)) for form in ("%F", "%Y/%m/%d", "%d %B %Y")} == {day}


@pytest.mark.parametrize("text", ["1,300.5", "1.300,5", "1\u00a0300,5", "1.3005e3", "21m 40.5s"])
def test_number_formats_yield_the_same_offset(text):
    assert parse_offset(text) == 1300.5


def test_weekday_lists_and_ranges():
    assert parse_weekdays("Mon-Wed, Fridays") == [0, 1, 2, 4]
    assert parse_weekdays("Mon, 22 March") == []
