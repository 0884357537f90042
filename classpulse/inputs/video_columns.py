"""Parser for the video options in a row of a manifest or a camera list."""

import re

from classpulse.inputs.headers import build_synonyms
from classpulse.inputs.tables import Row
from classpulse.schemas.names import normalize_name
from classpulse.schemas.pipeline.video_options import VideoOptions

VIDEO_SYNONYMS = build_synonyms(
    frame_rate="fps", pixel_aspect="pixel_aspect_ratio", rotation="rotate", video_track=""
)
_UNIT_SUFFIX = re.compile(r" ?(?:fps|hz|deg|degrees)$")


def read_video_options(row: Row) -> VideoOptions:
    columns = filter(row.get_optional, VideoOptions.model_fields)
    return VideoOptions.parse_fields(
        {column: _UNIT_SUFFIX.sub("", normalize_name(row[column])) for column in columns}
    )
