import pytest

from classpulse.inputs.stages import read_stages
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.teaching import load_teaching

TEACHING = load_teaching(None)


def test_stages_match_by_key_or_label_and_an_end_adds_an_unmarked_segment(write_table):
    text = "Stage;Start;End\nRhythm or movement;10:00;12:00\nEXPLANATION;0;10:00\n"
    marks = [(mark.stage, mark.start) for mark in read_stages(write_table(text), TEACHING)]
    assert marks == [("explanation", 0), ("movement", 600), (None, 720)]
    assert read_stages(write_table("stage,start\nSinging,0"), TEACHING)[0].stage == "Singing"
    with pytest.raises(ClasspulseError, match="line 2: A stage's name must be"):
        read_stages(write_table(f"stage,start\n{'x' * 101},0"), TEACHING)
