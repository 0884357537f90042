"""Rebuild the shipped weights, and the model card's metrics, from the public classroom data.

    python -m recipe.rebuild DATA WORK

DATA holds stills/, clips/, teachers/ and videos/, as docs/model-card.md describes. Intermediate
files stay in WORK, and a second run resumes the first.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from classpulse.models.card import DEFAULT_MODEL_PATH
from classpulse.schemas.settings import load_settings
from classpulse.training.data.dataset import MANIFEST_FILE
from classpulse.training.run import Options, Run
from recipe.sources import read_recipe_file, write_stills, write_teacher_clips, write_video_frames

ACTIVITIES = {
    "listening": ("lookup", "listening", "lecture"),
    "reading_or_writing": ("read", "write", "reading", "writing"),
    "turned_away": ("turn_head", "turning", "talking"),
}
JITTER_VIDEOS = ("classroom-cctv-352p.mp4", "lecture-hall-1080p.mp4")


def run_classpulse(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "classpulse", *map(str, arguments)], check=True)


def extract_dataset(data: Path, work: Path, *, crops: bool) -> None:
    write_stills(data, work / "stills.json")
    write_video_frames(data, work / "frames.json")
    write_teacher_clips(data, work / "teachers.csv")
    sources = (work / "stills.json", work / "frames.json", data / "clips", work / "teachers.csv")
    options = [
        f"--activity={original}={activity}"
        for activity, originals in ACTIVITIES.items()
        for original in originals
    ]
    options += [f"--jitter={data / 'videos' / name}" for name in JITTER_VIDEOS]
    options += ["--crops"] if crops else []
    run_classpulse("extract", *sources, *options, "--out", work / "data")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--crops", action="store_true", help="also train a crop classifier")
    arguments = parser.parse_args()
    data, work = arguments.data.resolve(), arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    if not (work / "data" / MANIFEST_FILE).exists():
        extract_dataset(data, work, crops=arguments.crops)
    # Fixed folds keep the metrics of successive models comparable.
    options = Options(train_person_head=True, held_out=read_recipe_file("folds"))
    model_path = Run(work / "data", work / "run", load_settings(), options).train_models()
    shutil.copyfile(model_path, DEFAULT_MODEL_PATH)
    run_classpulse("evaluate", work / "data", "--run", work / "run", "--out", work / "figures")


if __name__ == "__main__":
    main()
