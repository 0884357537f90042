import json

import pytest

from classpulse.inputs.coding import read_coding
from classpulse.schemas.errors import ClasspulseError
from tests.inputs.workbooks import build_workbook


@pytest.mark.parametrize(
    "text",
    [
        "behavior,start,end\nRaising hand,1:01.5,65\n",
        "Observation id,Subject,Behavior,Behavior type,Start (s),Stop (s),Duration (s)\n"
        ",Ann,raising-hand,STATE,61.500,65.000,3.5\n",
        "Observation id,mon\n\nTime,Media file path,Subject,Behavior,Status\n"
        "61.5,a.mp4,Ann,raising hand,START\n65.0,a.mp4,Ann,raising hand,STOP\n",
        "hands\t\t00:01:01.500\t61.5\t00:01:05.000\t65.0\t00:00:03.500\t3.5\traising hand\n",
        "Begin Time - ss.msec\tEnd Time - ss.msec\tDuration - ss.msec\tAnn\tBo\n"
        "61.5\t65\t3.5\t\traising hand\n",
        "Begin Time - msec\tEnd Time - msec\tAnn\n61500\t65000\traising hand\n",
        "hands\t1\t61500\t65000\t3500\traising hand\n",
        "Code,Onset (ms),Duration [s]\nraising hand,61500,3.5\n",
        "behavior;start;end\n;(ms);(ms)\nraising hand;61500;6,5e4\nTotal;61500;65000\n",
        "Behavior,Start (s),Stop (s),Time offset (s)\nraising hand,71.5,75,10\n",
    ],
)
def test_every_export_format_yields_the_same_event(write_table, text):
    assert [event[:3] for event in read_coding(write_table(text))] == [("raising_hand", 61.5, 65)]


def test_error_names_the_line_of_an_unterminated_event(write_table):
    with pytest.raises(ClasspulseError, match="line 2: this event never stops"):
        read_coding(write_table("Time,Behavior,Status\n1,sleeping,START\n"))


def test_elan_export_of_several_files_keeps_the_files_apart(write_table):
    text = (
        "hands\tBo\t1.5\t2.5\t1.0\traising hand\tmon.eaf\tC:\\study\\mon.eaf\n"
        "sleeping\tBo\t3.0\t9.0\t6.0\t\ttue.eaf\tC:\\study\\tue.eaf\n"
    )
    events = [(event.document, *event[:3]) for event in read_coding(write_table(text))]
    assert events == [("mon", "raising_hand", 1.5, 2.5), ("tue", "sleeping", 3, 9)]


def test_elan_document_has_counts_annotators_and_dependent_tiers(write_table):
    text = """<ANNOTATION_DOCUMENT><HEADER TIME_UNITS="milliseconds">
    <MEDIA_DESCRIPTOR MEDIA_URL="file:///study/mon%20a.mp4" TIME_ORIGIN="500"/></HEADER>
    <TIME_ORDER><TIME_SLOT TIME_SLOT_ID="t1" TIME_VALUE="1000"/>
    <TIME_SLOT TIME_SLOT_ID="t2" TIME_VALUE="4000"/></TIME_ORDER>
    <TIER TIER_ID="Raising hand" ANNOTATOR="Ann"><ANNOTATION>
    <ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="t1" TIME_SLOT_REF2="t2">
    <ANNOTATION_VALUE>12</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
    <TIER TIER_ID="posture_rater2"><ANNOTATION><REF_ANNOTATION ANNOTATION_ID="a2"
    ANNOTATION_REF="a1"><ANNOTATION_VALUE>standing</ANNOTATION_VALUE></REF_ANNOTATION>
    </ANNOTATION></TIER></ANNOTATION_DOCUMENT>"""
    events = read_coding(write_table(text, "a.EAF"))
    assert [(*event[:4], event.coder, event.media) for event in events] == [
        ("raising_hand", 1.5, 4.5, 12, "Ann", "mon a"),
        ("standing", 1.5, 4.5, None, "rater2", "mon a"),
    ]
    with pytest.raises(ClasspulseError, match="not an ELAN document"):
        read_coding(write_table(text[:99], "a.eaf"))


def test_boris_project_pairs_states_per_subject(write_table):
    rows = [(11, "A", "sleeping"), (12, "B", "sleeping"), (13, "A", "hand")]
    rows += [(14, "A", "sleeping"), (15, "B", "sleeping")]
    observation = {
        "file": {"1": ["D:\\video\\mon.mp4"]},
        "time offset": 10,
        "observation time interval": [0, 60],
        "independent_variables": {"Observer": "Ann"},
        "events": [[*row, "", ""] for row in rows],
    }
    ethogram = {
        "0": {"code": "sleeping", "type": "State event"},
        "1": {"code": "hand", "type": "Point event"},
    }
    project = json.dumps({"behaviors_conf": ethogram, "observations": {"first": observation}})
    events = read_coding(write_table(project, "a.boris"))
    expected = [("coded", 0, 60), ("hand", 3, 3), ("sleeping", 1, 4), ("sleeping", 2, 5)]
    assert [event[:3] for event in events] == expected
    assert {(event.coder, event.media) for event in events} == {("Ann", "mon")}


def test_each_sheet_of_a_workbook_is_a_source(tmp_path):
    rows = [["behavior", "start", "end"], ["sleeping", 1.234, 5]]
    (tmp_path / "a.xlsx").write_bytes(build_workbook({"Ann": rows, "Bo": rows}))
    first, second = read_coding(tmp_path / "a.xlsx")
    assert first[:3] == second[:3] == ("sleeping", 1.234, 5)
    assert first.source != second.source
