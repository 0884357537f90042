"""A lesson's video files, concatenated and trimmed."""

import math
from collections.abc import Iterator, Sequence
from typing import Self

from classpulse.inputs.manifest import Recording
from classpulse.schemas.errors import ClasspulseError
from classpulse.video.decoding.codecs import CodecFactory, FfmpegCodec
from classpulse.video.files import VideoFile
from classpulse.video.frames import Frame


class Playlist:
    """`videos` in sequence, trimmed to `start` and `end` in seconds of the concatenation."""

    def __init__(
        self, videos: Sequence[VideoFile], start: float = 0, end: float | None = None
    ) -> None:
        self.videos, self._start, self._end = videos, start, end or math.inf
        self._completed_duration = 0.0
        """Total duration of the files that have been read, including their truncated ends."""
        self._missing_duration = 0.0
        """Length of the truncated end of the last completed file, within the trim."""
        self._current_video: VideoFile | None = None
        self._file_offsets: list[float] = []

    @classmethod
    def from_recording(cls, recording: Recording) -> Self:
        """Raises ClasspulseError if a file cannot be read."""
        videos = [VideoFile(path, recording.video_options) for path in recording.files]
        return cls(videos, recording.start, recording.end)

    @property
    def untrimmed_duration(self) -> float:
        """The end of the video, as far as it is known after reading."""
        end = self._start + self.duration
        return end if end < self._end else max(end, self._sum_declared_durations())

    @property
    def declared_duration(self) -> float:
        """Trimmed duration in seconds according to the files' headers."""
        return max(min(self._sum_declared_durations(), self._end) - self._start, 0)

    @property
    def duration(self) -> float:
        """Seconds read so far, from the trimmed start."""
        current_duration = self._current_video.end_time if self._current_video else 0
        return min(self._completed_duration + current_duration, self._end) - self._start

    @property
    def decoded_duration(self) -> float:
        """`duration` without the truncated end of the last file."""
        return self.duration - (0 if self._current_video else self._missing_duration)

    def read_frames(self, fps: float, create_codec: CodecFactory = FfmpegCodec) -> Iterator[Frame]:
        """Yield `fps` frames per second, with times relative to the trimmed start."""
        self._completed_duration = self._missing_duration = 0.0
        self._file_offsets = []
        for video in self.videos:
            if self._completed_duration >= self._end:
                break
            self._current_video = video
            self._file_offsets.append(self._completed_duration)
            offset = self._completed_duration - self._start
            remaining = self._end - self._completed_duration
            for frame in video.read_frames(fps, create_codec, -offset, remaining):
                frame.t = round(frame.t + offset, 6)
                yield frame
            decoded_end = self._completed_duration + video.end_time
            declared_end = decoded_end + video.missing_duration
            self._missing_duration = max(min(declared_end, self._end) - decoded_end, 0)
            self._completed_duration, self._current_video = declared_end, None
        if self.duration <= 0:
            raise ClasspulseError(
                f"{self.videos[0].path}: the lesson starts at {self._start:g} s, but its "
                f"video ends at {self._completed_duration:.1f} s"
            )

    def get_file_offsets(self) -> list[float]:
        """Return the untrimmed start of each file up to the last that was read."""
        return list(self._file_offsets)

    def get_warnings(self) -> list[str]:
        """Describe the files' faults. Each names its file, if there are several."""
        return [
            f"{warning} (in {video.path.name})" if len(self.videos) > 1 else warning
            for video in self.videos
            for warning in video.get_warnings()
        ]

    def _sum_declared_durations(self) -> float:
        return sum(video.declared_duration or 0 for video in self.videos)
