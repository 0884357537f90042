"""Simulated student-seconds, with known answers."""

import json

import numpy as np

from classpulse.recordings.person_scores import SPAN_DTYPE, PersonScores
from classpulse.schemas.behaviors import LABELS
from tests.media import write_numbered_clip

SHARES = (0.12, 0.05, 0.01, 0.003)
STUDENT_COUNT = 10
FRAME_SIZE = (320, 192)
MODEL_CHECKSUM = "a" * 64


def simulate_scores(seed, seconds=500, shares=SHARES, separation=3.0, blind_column=None):
    """Return (scores, true label indices).

    Margins are normal, `separation` standard deviations higher where the behaviour is true. For
    `blind_column` the margin is noise, and only the last input shows the behaviour.
    """
    random = np.random.default_rng(seed)
    row_count, behavior_count = seconds * STUDENT_COUNT, len(shares)
    truths = random.choice(behavior_count + 1, row_count, p=[*shares, 1 - sum(shares)])
    is_true = truths[:, None] == np.arange(behavior_count)
    margins = 1.5 * (random.normal(size=is_true.shape) + separation * is_true - 2.5)
    extra_inputs = random.normal(size=(row_count, 3))
    if blind_column is not None:
        margins[:, blind_column] -= 1.5 * separation * is_true[:, blind_column]
        extra_inputs[:, -1] += 5 * is_true[:, blind_column]
    lefts = np.tile(np.arange(STUDENT_COUNT) * 30 + 10, seconds)
    scores = PersonScores(
        labels=np.array(LABELS),
        file_offsets=np.zeros(1),
        spans=np.array([(t, 1, FRAME_SIZE, 0, 1) for t in range(seconds)], SPAN_DTYPE),
        span_indices=np.repeat(np.arange(seconds), STUDENT_COUNT),
        boxes=(lefts[:, None] * [1, 0, 1, 0] + [0, 120, 24, 170]).astype(np.int16),
        counted=np.column_stack([margins, np.zeros(row_count)]).argmax(axis=1).astype(np.int8),
        readable=np.ones(is_true.shape, bool),
        margins=margins.astype(np.float16),
        inputs=np.column_stack([margins, extra_inputs]).astype(np.float16),
    )
    return scores, truths


def write_lesson(directory, scores, videos=(), **extra_columns):
    """Write the files of an analysed lesson that `review` reads."""
    directory.mkdir(parents=True, exist_ok=True)
    paths = [str(path) for path in videos] or [f"/missing/{directory.name}.mp4"]
    source = {
        "video": paths[0],
        "files": {path: path for path in paths},
        "lesson": {
            "paths": paths,
            "video_options": {},
            "video_tracks": [1] * len(paths),
            "extra_columns": extra_columns,
        },
        "method": {"versions": {"classpulse": "0.3.0"}, "checksums": {"model": MODEL_CHECKSUM}},
    }
    (directory / "source.json").write_text(json.dumps(source))
    (directory / "intervals.jsonl").touch()
    (directory / "report.html").write_text('<h1>a</h1><section id="accuracy">none</section><p>b')
    scores.write(directory / "scores.npz")


def write_study_with_video(directory, seconds=8):
    """Write one lesson whose video has 4 numbered frames a second. Return the output directory."""
    video = write_numbered_clip(directory / "a.mp4", seconds, fps=4, size=FRAME_SIZE)
    write_lesson(directory / "results/a", simulate_scores(0, seconds)[0], [video])
    return directory / "results"


def answer_items(session, count, get_answer):
    """Answer `count` items, writing labels.csv once. Each frame has 1 untracked student."""
    items = session.list_next_items(count)
    labels = [
        item.build_label(get_answer(item) if item.kind == "person" else "1", "Simulated")
        for item in items
    ]
    session.save_labels([*session.labels, *labels])


def answer_truthfully(session, count, truths_by_lesson):
    def get_answer(item):
        return LABELS[truths_by_lesson[item.lesson.name][item.lesson.design.rows[item.index]]]

    answer_items(session, count, get_answer)
