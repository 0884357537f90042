import pytest

from classpulse.inputs.manifest import read_manifest
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.teaching import load_teaching

TEACHING = load_teaching(None)


def test_manifest_merges_rows_and_parses_trims_zones_and_stages(write_table, tmp_path):
    write_table("stage,start\nlistening,60", "stages.csv")
    text = (
        "lesson;file;start;end;teacher_zone;ignore_zones;stages\n"
        "mon;a\\1.mp4|a/2.mp4;1:00;45:00;0 0 0,3 1;0 0 0.1 0.1|0.5,0.5 1,0.5 1,1;stages.csv\n"
        "mon;a/3.mp4\n"
    )
    (lesson,) = read_manifest(write_table(text), TEACHING)
    assert lesson.files == [tmp_path / "a" / f"{n}.mp4" for n in (1, 2, 3)]
    assert (lesson.start, lesson.end, lesson.marks[0].stage) == (60, 2700, "listening")
    assert lesson.view.teacher_zone == [(0, 0), (0.3, 0), (0.3, 1), (0, 1)]
    assert lesson.view.ignore_zones[1] == [(0.5, 0.5), (1, 0.5), (1, 1)]


def test_lesson_names_are_unicode_normalized(write_table):
    composed, decomposed = "Z\u00fcrich", "Zu\u0308rich"
    text = f"lesson,files\n{composed},a.mp4\n{decomposed},b.mp4\n"
    (lesson,) = read_manifest(write_table(text), TEACHING)
    assert (lesson.name, len(lesson.files)) == (composed, 2)


def test_unknown_columns_are_kept_and_video_options_are_parsed(write_table):
    text = (
        "id,lesson,files,School,score (pre),score (post),Frame rate,rotation,video_track\n"
        "1,mon\u00a0a,a.mp4,North,3,4,12.5 fps,180,2\n2,mon a,b.mp4,North\n3,tue,c.mp4\n"
    )
    monday, tuesday = read_manifest(write_table(text), TEACHING)
    expected = {"id": "1|2", "School": "North", "score (pre)": "3", "score (post)": "4"}
    assert monday.extra_columns == expected
    assert tuesday.extra_columns == dict.fromkeys(expected, "") | {"id": "3"}
    options = monday.video_options
    assert (options.frame_rate, options.rotation, options.video_track) == (12.5, 180, 2)
    with pytest.raises(ClasspulseError, match="line 2: rotation"):
        read_manifest(write_table("lesson,files,rotation\na,a.mp4,45"), TEACHING)


@pytest.mark.parametrize(("start", "expected_end"), [("0.5", 2700), ("0,5", 2.7)])
def test_other_numbers_decide_between_thousands_and_decimal_comma(write_table, start, expected_end):
    (lesson,) = read_manifest(write_table(f"lesson;files;start;end\na;a;{start};2,700"), TEACHING)
    assert lesson.end == expected_end


def test_ambiguous_comma_is_rejected(write_table):
    with pytest.raises(ClasspulseError, match=r"line 2: '2,700' could be 2700 or 2\.700"):
        read_manifest(write_table("lesson;files;end\na;a;2,700"), TEACHING)
