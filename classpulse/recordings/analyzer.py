"""Analysis of a lesson's video files into intervals and instances."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from classpulse.analytics.counting.instances import Instance
from classpulse.analytics.counting.recording import CountedSpan, RecordingCounter
from classpulse.analytics.reporting.recall import describe_recall
from classpulse.analytics.reporting.summary import format_duration
from classpulse.inputs.manifest import Recording
from classpulse.models.card import read_labels
from classpulse.models.classifier import Classifier
from classpulse.perception.stage import Perception
from classpulse.recordings.person_scores import PersonScores, ScoreRecorder
from classpulse.recordings.pipeline import verdicts
from classpulse.recordings.playlist import Playlist
from classpulse.schemas.api.intervals import Interval
from classpulse.schemas.api.lessons import Lesson, Mark
from classpulse.schemas.pipeline.adaptation import Adaptation
from classpulse.schemas.pipeline.messages import Origin
from classpulse.schemas.pipeline.skeleton import TrackedFrame
from classpulse.schemas.settings import Settings
from classpulse.schemas.teaching import load_teaching
from classpulse.video.files import VideoFile

_TRACK_PROBE_SECONDS = 2
_MIN_PEOPLE_RATIO = 0.8
"""A larger video track is preferred if it shows this share of the most people on any track."""


def _do_nothing(*_: Any) -> None:
    pass


@dataclass(frozen=True)
class AnalysisCallbacks:
    """Called during the analysis. Times are relative to the trimmed start."""

    on_progress: Callable[[float], None] = _do_nothing
    on_tracked: Callable[[TrackedFrame], None] = _do_nothing


@dataclass(frozen=True)
class Analysis:
    """A lesson's results. Times are relative to the start of the untrimmed video."""

    lesson: Lesson
    intervals: list[Interval]
    instances: list[Instance]
    spans: list[CountedSpan]
    scores: PersonScores
    warnings: list[str]


class Analyzer:
    """Loads the models once, and analyses any number of recordings."""

    def __init__(self, settings: Settings, adaptation: Adaptation | None = None) -> None:
        self._settings, self._adaptation = settings, adaptation
        self.recall_note = describe_recall(settings)
        self.labels = read_labels(settings)
        self._classifier = Classifier(settings)
        self.teaching = load_teaching(settings.teaching, self.labels)
        self._perception = Perception(settings)

    def intervals(self, video: VideoFile, room: str) -> list[Interval]:
        """Analyse all of `video`, and return its intervals with the room name `room`."""
        recording = Recording(name=room, files=[video.path])
        return self.analyze_recording(recording, Playlist([video])).intervals

    def analyze_recording(
        self,
        recording: Recording,
        playlist: Playlist,
        callbacks: AnalysisCallbacks = AnalysisCallbacks(),
        *,
        teacher: bool = False,
    ) -> Analysis:
        """Analyse `playlist`, the files of `recording`. `teacher` enables the teacher model."""
        for video in playlist.videos:
            if len(video.candidate_tracks) > 1:
                self._select_room_track(video)
        origin = Origin(
            camera="recording",
            room=recording.name,
            view=recording.view,
            teacher=teacher,
            adaptation=self._adaptation,
        )
        frames = playlist.read_frames(self._settings.analysis_fps, self._perception.open_codec)
        recorder = ScoreRecorder(self.labels)

        def handle_frame(frame: TrackedFrame) -> None:
            recorder.add_frame(frame)
            callbacks.on_tracked(frame)

        messages = verdicts(frames, self._perception, self._classifier, origin, handle_frame)
        counter = RecordingCounter(self.labels, self._settings)
        with closing(messages):
            for message in messages:
                # The last frame covers a whole sampling period, which may extend past the file.
                message.span.end = min(message.span.end, playlist.decoded_duration)
                counter.add_message(message)
                recorder.add_message(message)
                callbacks.on_progress(message.span.end)

        end = recording.start + playlist.duration
        lesson = Lesson(room=recording.name, start=recording.start, end=end, marks=recording.marks)
        counts = counter.finish_counts(lesson, self.teaching)
        warnings = playlist.get_warnings() + describe_late_stages(
            recording.marks, playlist.untrimmed_duration
        )
        scores = recorder.build_scores(counts.spans, recording.start, playlist.get_file_offsets())
        return Analysis(lesson, counts.intervals, counts.instances, counts.spans, scores, warnings)

    def _select_room_track(self, video: VideoFile) -> None:
        """Among several cameras' tracks, select by the number of people in mid-lesson."""
        start = max((video.declared_duration or 0) / 2 - _TRACK_PROBE_SECONDS, 0)
        fps, people_counts = self._settings.analysis_fps, {}
        for number in video.candidate_tracks:
            video.select_track(number)
            frames = video.read_frames(fps, start=start, end=start + _TRACK_PROBE_SECONDS)
            tracked_frames = self._perception.track_frames(frames)
            people_counts[number] = max((len(frame.tracks) for frame in tracked_frames), default=0)
        min_count = _MIN_PEOPLE_RATIO * max(people_counts.values())
        video.select_track(next(n for n, count in people_counts.items() if count >= min_count))


def describe_late_stages(marks: Sequence[Mark], duration: float) -> list[str]:
    """Return one warning if stages start after a video of `duration` seconds, else none."""
    late_marks = [mark for mark in marks if mark.stage and mark.start >= duration]
    if not late_marks:
        return []
    stages = ", ".join(f"{mark.stage} at {format_duration(mark.start)}" for mark in late_marks)
    return [
        f"the video ends at {format_duration(duration)}, before these stages start: {stages}. "
        "Stage times count from the start of the video, and are not times of day"
    ]
