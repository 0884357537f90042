import json
import signal
import subprocess
import sys

import pytest

from classpulse.inputs.manifest import Recording
from classpulse.recordings.file_names import REPORT_HTML, SOURCE_JSON, TRACKS_JSONL
from classpulse.recordings.output_directories import OutputDirectories


def publish_videos(output_directory, *videos, tracks=False):
    """Publish empty results for `videos`, and return the names of their directories."""
    recordings = [Recording(name=video.stem, files=[video]) for video in videos]
    directories, names = OutputDirectories(output_directory, recordings), []
    for recording in recordings:
        with directories.create_staging_directory() as staging_directory:
            for name in (REPORT_HTML, *[TRACKS_JSONL] * tracks):
                (staging_directory / name).touch()
            (staging_directory / SOURCE_JSON).write_text(
                json.dumps({"video": str(recording.files[0])})
            )
            names.append(
                str(
                    directories.publish_results(staging_directory, recording).relative_to(
                        output_directory
                    )
                )
            )
    return names


def test_equal_stems_get_distinct_directories_across_runs(tmp_path):
    output_directory = tmp_path / "output"
    videos = [tmp_path / name for name in ("mon/a.mp4", "tue/a.mp4", "a-2.mp4", "mon/a.mkv")]
    assert publish_videos(output_directory, *videos) == ["a", "a-3", "a-2", "a-4"]
    assert publish_videos(output_directory, tmp_path / "wed/a.mp4") == ["a-5"]
    assert publish_videos(output_directory, videos[1]) == ["a-3"]
    assert json.loads((output_directory / "a/source.json").read_text())["video"] == str(videos[0])


def test_second_run_replaces_only_result_files(tmp_path):
    publish_videos(tmp_path, tmp_path / "a.mp4", tracks=True)
    (tmp_path / "a/notes.txt").touch()
    assert publish_videos(tmp_path, tmp_path / "a.mp4") == ["a"]
    assert (tmp_path / "a/notes.txt").exists()
    assert not (tmp_path / "a" / TRACKS_JSONL).exists()


def test_user_files_are_not_overwritten(tmp_path):
    (tmp_path / "a").write_text("user data")
    (tmp_path / "a-2").mkdir()
    (tmp_path / "a-2/report.html").write_text("user data")
    assert publish_videos(tmp_path, tmp_path / "a.mp4") == ["a-3"]
    assert (tmp_path / "a-2/report.html").read_text() == "user data"


def test_stem_of_dots_stays_inside_the_output_directory(tmp_path):
    assert publish_videos(tmp_path / "output", tmp_path / "...mp4") == ["...mp4"]


def test_interrupted_run_leaves_no_files(tmp_path):
    with (
        pytest.raises(KeyboardInterrupt),
        OutputDirectories(tmp_path, []).create_staging_directory() as staging_directory,
    ):
        (staging_directory / TRACKS_JSONL).touch()
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


STAGING_SCRIPT = """
import sys, time
from pathlib import Path
from classpulse.cli.offline.analyze import exit_on_termination
from classpulse.recordings.output_directories import OutputDirectories

directories = OutputDirectories(Path(sys.argv[1]), [])
with exit_on_termination(), directories.create_staging_directory() as directory:
    (directory / "annotated.mp4").touch()
    print(flush=True)
    time.sleep(60)
"""


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_frames_of_a_terminated_run_are_removed(tmp_path, signal_number):
    command = [sys.executable, "-c", STAGING_SCRIPT, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        OutputDirectories(tmp_path, [])
        was_kept_while_running = any(tmp_path.rglob("annotated.mp4"))
        process.send_signal(signal_number)
    assert was_kept_while_running
    if signal_number == signal.SIGKILL:
        OutputDirectories(tmp_path, [])
    assert list(tmp_path.iterdir()) == []
