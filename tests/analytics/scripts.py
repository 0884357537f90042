"""Builds prediction messages from scripts: one string per person, one character per second."""

import numpy as np

from classpulse.analytics.counting.aggregator import RoomAggregator
from classpulse.analytics.intervals import merge_intervals
from classpulse.schemas.api.intervals import Interval, compute_shares
from classpulse.schemas.behaviors import LABELS
from classpulse.schemas.pipeline.messages import CompanionScores, Origin, PredictionMessage, Span
from classpulse.schemas.pipeline.views import View
from classpulse.schemas.settings import Settings

FRAME_SIZE = (1280, 720)
SCORES = {
    "h": [0.92, 0.02, 0.02, 0.02, 0.02],
    "p": [0.02, 0.92, 0.02, 0.02, 0.02],
    "z": [0.02, 0.02, 0.92, 0.02, 0.02],
    "S": [0.02, 0.02, 0.02, 0.92, 0.02],
    ".": [0.02, 0.02, 0.02, 0.02, 0.92],
    "?": [0.55, 0.0, 0.0, 0.0, 0.45],  # a low-confidence hand
    "~": [0.0, 0.0, 0.35, 0.0, 0.65],  # `other`, with a sleeping score that sustains an instance
    "x": [0.02, np.nan, 0.02, 0.02, 0.94],  # the phone score is unreadable
}  # a space means no track


def make_seat_box(seat, standing=False):
    x, y = 20 + 120 * (seat % 10), 150 + 140 * (seat // 10)
    return [x, y - 50 * standing, x + 80, y + 100]


def make_message(second, people, *, camera="front", epoch=0, view=None, labels=LABELS, **span):
    """`people` holds (track, box, scores)."""
    origin = Origin(camera=camera, room="room", epoch=epoch, view=view or View())
    fields = {"seq": int(second), "start": second, "end": second + 1, "size": FRAME_SIZE} | span
    return PredictionMessage(
        span=Span(origin=origin, **fields),
        tracks=np.array([person[0] for person in people], np.int64),
        boxes=np.array([person[1] for person in people], np.float32).reshape(-1, 4),
        scores=np.array([person[2] for person in people], np.float32).reshape(-1, len(labels)),
        labels=list(labels),
    )


def make_lesson(scripts, *, start=0, get_track_id=None, get_box=None, **options):
    """`get_track_id` and `get_box` take (seat, second), and return an override or None."""
    messages = []
    for offset in range(max(map(len, scripts))):
        second, people = start + offset, []
        for seat, script in enumerate(scripts):
            if (letter := script[offset : offset + 1].strip()) != "":
                box = (get_box and get_box(seat, second)) or make_seat_box(seat, letter == "S")
                track_id = (get_track_id and get_track_id(seat, second)) or seat + 1
                people.append((track_id, box, SCORES[letter]))
        messages.append(make_message(second, people, **options))
    return messages


def make_aggregator(*, withhold=False, labels=LABELS, **settings):
    return RoomAggregator("room", labels, Settings(**settings), withhold=withhold)


def count_intervals(messages, aggregator=None, **settings):
    """Return all intervals, closing each as soon as the watermark allows."""
    aggregator = aggregator or make_aggregator(**settings)
    intervals, end = [], 0
    for item in messages:
        aggregator.add_message(item)
        intervals += aggregator.advance_watermark(aggregator.watermark)
        end = max(end, item.span.end)
    return intervals + aggregator.finish_intervals(end)


def count_total(messages, **settings):
    return merge_intervals(count_intervals(messages, **settings))


def make_interval(start, *, students=40, hands=0, phones=0, asleep=0, standing=0, coverage=1):
    """Return a 30 s interval in which each hand lasts 3 s and each other instance 30 s."""
    counts = dict(zip(LABELS, (hands, phones, asleep, standing), strict=False))
    seconds = {name: n * (3 if name == LABELS[0] else 30) * coverage for name, n in counts.items()}
    interval = Interval(room="room", start=start, end=start + 30, coverage=coverage)
    interval.students, interval.student_seconds = students, 30 * students * coverage
    interval.instances, interval.started, interval.peak = (dict(counts) for _ in range(3))
    interval.seconds, interval.unreadable_seconds = seconds, dict.fromkeys(counts, 0)
    return compute_shares(interval)


def add_companion_scores(messages, name, labels, get_scores):
    """`get_scores(row, second)` returns a label or a list of scores."""
    for message in messages:
        values = [get_scores(row, int(message.span.start)) for row in range(len(message.tracks))]
        scores = [np.equal(labels, item) if isinstance(item, str) else item for item in values]
        message.companions[name] = CompanionScores(
            labels=labels, scores=np.array(scores, np.float32)
        )
    return messages


def get_walking_box(seat, second):
    """A `get_box` in which the person of seat 5 walks along the top of the frame."""
    return [40 + 25 * (second % 40), 0, 120 + 25 * (second % 40), 140] if seat == 5 else None
