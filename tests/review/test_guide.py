"""Runs the guide in docs/review.md on real people, with the real command and server."""

import json
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import httpx
from click.testing import CliRunner

import classpulse
from classpulse.cli import main
from classpulse.recordings.person_scores import PersonScores
from tests.media import write_people_clip

GUIDE = (Path(__file__).parents[2] / "docs/review.md").read_text()


def read_block(language):
    return re.search(f"```{language}\n(.*?)```", GUIDE, re.DOTALL)[1]


def answer_everything(arguments, answer):
    command = [sys.executable, "-m", "classpulse", *arguments, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url, token = process.stdout.readline().split()[-1].split("#token=")
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
                items = client.get("api/state").json()["items"]
                assert client.get(f"api/clips/{items[0]['id']}").json()["crops"]
                while items:
                    is_person = items[0]["kind"] == "person"
                    body = {"item": items[0]["id"], "answer": answer if is_person else "0"}
                    items = client.post("api/answers", json=body).json()["items"]
        finally:
            process.send_signal(signal.SIGTERM)
        assert "sleeping: counted" in process.stdout.read()
    assert process.returncode == 0


def test_the_guide_leads_from_videos_to_error_bars(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("videos").mkdir()
    write_people_clip(Path("videos/monday.mp4"), seconds=2, fps=5)
    write_people_clip(Path("videos/tuesday.mp4"), seconds=3, fps=5)
    Path("study.csv").write_text(read_block("csv"))
    analyze, review = (shlex.split(line)[1:] for line in read_block("sh").splitlines())
    report = Path("results/monday/report.html")

    assert CliRunner().invoke(main, analyze, catch_exceptions=False).exit_code == 0
    assert "have not been reviewed" in report.read_text()
    answer_everything(review, "sleeping")
    namespace = {}
    exec(read_block("python"), namespace)
    sleeping = namespace["table"].query("behavior == 'sleeping'")
    assert list(sleeping["group"]) == ["lecture", "groups"]
    assert list(sleeping["corrected"]) == [1, 1]
    assert "in 2 recorded lessons" in capsys.readouterr().out
    assert "Corrected by a review" in report.read_text()
    assert classpulse.analyze_study(manifest="study.csv", out="results").lessons
    assert "corrected_high_sleeping" in Path("results/lessons.csv").read_text()

    method = json.loads(Path("results/monday/source.json").read_text())["method"]
    input_count = PersonScores.read(Path("results/monday/scores.npz")).inputs.shape[1]
    head = {"weights": [0] * input_count, "bias": 30, "f1_before": 0, "f1_after": 1}
    adaptation = {"format": "classpulse adaptation", "version": 1, "name": "", "answer_count": 0}
    adaptation |= {"model": method["checksums"]["model"], "heads": {"raising_hand": head}}
    Path("adaptation.json").write_text(json.dumps(adaptation))
    assert CliRunner().invoke(main, [*analyze, "--adaptation", "adaptation.json"]).exit_code == 0
    assert (PersonScores.read(Path("results/tuesday/scores.npz")).margins[:, 0] > 10).all()
    assert not Path("results/review/estimates.csv").exists()
