from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

import pytest

from classpulse.inputs.timetable import parse_timetable
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.teaching import load_teaching
from tests.inputs.workbooks import build_workbook

TEACHING = load_teaching(None)
NOW = datetime(2027, 3, 20, tzinfo=UTC)
CALENDAR = """BEGIN:VCALENDAR
VERSION:2.0
BEGIN:VEVENT
UID:music
SUMMARY:Music
DTSTART;TZID=Europe/Berlin:20270315T090000
DTEND;TZID=Europe/Berlin:20270315T094500
RRULE:FREQ=WEEKLY;COUNT=5
EXDATE;TZID=Europe/Berlin:20270405T090000
END:VEVENT
BEGIN:VEVENT
UID:music
RECURRENCE-ID;TZID=Europe/Berlin:20270412T090000
STATUS:CANCELLED
DTSTART;TZID=Europe/Berlin:20270412T090000
DTEND;TZID=Europe/Berlin:20270412T094500
END:VEVENT
BEGIN:VEVENT
UID:holiday
DTSTART;VALUE=DATE:20270322
END:VEVENT
END:VCALENDAR
"""


def parse_lessons(text, zone="Europe/Berlin"):
    lessons, _ = parse_timetable(text, "7b", zone and ZoneInfo(zone), NOW, TEACHING)
    return [
        (
            f"{datetime.fromtimestamp(lesson.start, UTC):%m-%d %H:%M}",
            lesson.end - lesson.start,
            lesson.title,
        )
        for lesson in lessons
    ]


@pytest.mark.parametrize(
    "text",
    [
        "day,start,end,title,until\nMonday,09:00,09:45,Music,2027-03-31\n",
        "Plan 7b\n\nDate;Start Time;End Time;Subject\n"
        "22.03.2027;9.00;9.45;Music\n;;;\n29.3.2027;9.00;9.45;Music",
        "ROOM\tDAY\tFROM\tTO\tLESSON\n7B\t3/22/2027\t9 AM\t9:45 am\tMusic\n"
        "7c\tMon\t9:00\t9:45\tArt\n"
        "7b\t3/29/2027\t9:00:00\t9:45:00\tMusic\n",
        "Weekday,Date,Time,Title\nMon,46468,9:00\u20139:45 am,Music\nMon,46475,0900-0945,Music",
        "Start,End,Title\n2027-03-22 09:00,2027-03-22 09:45,Music\n2027-03-29T09:00,9:45,Music",
        "```\n| Day | StartTime | Duration (min) | Title | End date | Room |\n|---|---|\n"
        "| Mondays | 9h | 45 | Music\u200b | 31 Mar 2027 | Room\u00a07b |\n```",
        "day\tstart\tend\ttitle\tuntil\nMon\t9:00\t9:45\tMusic\t2027-03-31".encode("utf-16"),
        CALENDAR,
    ],
)
def test_every_timetable_format_follows_daylight_saving_time(text):
    assert parse_lessons(text) == [("03-22 08:00", 2700, "Music"), ("03-29 07:00", 2700, "Music")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("day,start,end\n04/05/2027,9:00,9:45", "line 2: '04/05/2027' could be several dates"),
        ("day,start,end\nMon,9:00,9:45\nMon,9:30,10:00", "line 2 and .*line 3 overlap"),
        ("day,start,end\nMon,12:30,1:15", "ends before it starts"),
        ("day,start,end\nMon,9,10", "not a time of day"),
        ("day,start,end,timezone\nMon,9:00,9:45,Mars", "not a time zone"),
        ("day,start,end\n2020-01-01,9:00,9:45", "no lesson"),
        ("when,what\nMon,Music", "no header row"),
        ("day,start,duration\nMon,9:00,1", "not a lesson's duration"),
        (CALENDAR[:200], "cannot be read"),
    ],
)
def test_invalid_timetable_is_rejected_with_its_cause(text, cause):
    with pytest.raises(ClasspulseError, match=cause):
        parse_lessons(text)


def test_time_zone_is_required_unless_the_calendar_has_one():
    with pytest.raises(ClasspulseError, match="no time zone"):
        parse_lessons("day,start,end\nMon,9:00,9:45", None)
    assert len(parse_lessons(CALENDAR, None)) == 2


def build_calendar(*events, preamble=""):
    """Each event is a tuple of its summary and its other lines."""
    blocks = (
        "\n".join(("BEGIN:VEVENT", f"UID:{summary}", f"SUMMARY:{summary}", *lines, "END:VEVENT"))
        for summary, *lines in events
    )
    return "\n".join(("BEGIN:VCALENDAR", *filter(None, [preamble]), *blocks, "END:VCALENDAR"))


def test_workbook_with_typed_and_merged_cells_is_read_from_any_sheet():
    rows = [
        ["Date", "Start", "End", "Title"],
        [date(2027, 3, 22), time(9), time(9, 45), "Music"],
        [None, time(13), time(14), "Art"],
    ]
    workbook = build_workbook({"Notes": [["Term 2"]], "Plan": rows}, "A2:A3")
    assert parse_lessons(workbook) == [("03-22 08:00", 2700, "Music"), ("03-22 12:00", 3600, "Art")]
    with pytest.raises(ClasspulseError, match="on the sheets A and B"):
        parse_lessons(build_workbook({"A": rows, "B": rows}))
    with pytest.raises(ClasspulseError, match="damaged"):
        parse_lessons(workbook[:-50])


def test_custom_time_zone_does_not_carry_over_to_the_next_calendar():
    for offset, expected_start in (("+0100", "03-22 08:00"), ("+0200", "03-22 07:00")):
        zone = (
            "BEGIN:VTIMEZONE\nTZID:Customized Time Zone\nBEGIN:STANDARD\nDTSTART:16010101T000000\n"
            f"TZOFFSETFROM:{offset}\nTZOFFSETTO:{offset}\nEND:STANDARD\nEND:VTIMEZONE"
        )
        event = ("Music", "DTSTART;TZID=Customized Time Zone:20270322T090000", "DURATION:PT45M")
        calendar = build_calendar(event, preamble=zone)
        assert parse_lessons(calendar) == [(expected_start, 2700, "Music")]


def test_calendar_keeps_the_lessons_of_the_room_and_skips_reminders_and_trips():
    def build_event(summary, day, location, duration="PT45M"):
        return summary, f"DTSTART:202703{day}T080000Z", f"DURATION:{duration}", location

    calendar = build_calendar(
        build_event("Hybrid", 22, "LOCATION:Microsoft Teams Meeting; 7b"),
        build_event("Escaped", 23, "LOCATION:7B\\; Zoom"),
        build_event("Elsewhere", 24, "LOCATION:Microsoft Teams Meeting; 17b"),
        build_event("Online", 25, "LOCATION:Microsoft Teams Meeting"),
        build_event("Reminder", 22, "LOCATION:7b", "PT0S"),
        build_event("Trip", 21, "LOCATION:7b", "P3D"),
        (*build_event("Twice", 26, "LOCATION:7b"), "RRULE:FREQ=HOURLY;COUNT=2"),
    )
    titles = [title for _, _, title in parse_lessons(calendar)]
    assert titles == ["Hybrid", "Escaped", "Twice", "Twice"]


@pytest.mark.parametrize(
    "rule",
    [
        "FREQ=DAILY;BYHOUR={};BYMINUTE={}".format(
            *(",".join(map(str, range(n))) for n in (24, 60))
        ),
        "FREQ=SECONDLY;BYSETPOS=2",
    ],
    ids=["every minute", "never"],
)
def test_unbounded_repeat_rule_is_rejected_at_the_limits(rule, monkeypatch):
    monkeypatch.setattr("classpulse.inputs.calendars.BASE_CPU_SECONDS", 0.5)
    calendar = build_calendar(("A", "DTSTART:19700101T000000Z", "DURATION:PT1M", f"RRULE:{rule}"))
    with pytest.raises(ClasspulseError, match=r"repeat rules need over 0\.5 s"):
        parse_lessons(calendar)


def test_zone_name_comes_from_the_calendar():
    assert parse_timetable(CALENDAR, "7b", None, NOW, TEACHING).zone_name == "Europe/Berlin"
