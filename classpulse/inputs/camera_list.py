"""Parser for a table of cameras to add."""

from pathlib import Path
from typing import Any

from classpulse.inputs.headers import build_synonyms
from classpulse.inputs.tables import Row, read_bytes, read_table
from classpulse.inputs.video_columns import VIDEO_SYNONYMS, read_video_options
from classpulse.inputs.zones import VIEW_SYNONYMS, read_view
from classpulse.schemas.names import clean_name

_SYNONYMS = {
    **build_synonyms(
        id="camera camera_id name camera_name",
        room="classroom room_name",
        url="address rtsp rtsp_url stream stream_url camera_url",
        username="user login",
        password="",
        area="",
    ),
    **VIEW_SYNONYMS,
    **VIDEO_SYNONYMS,
}


def read_camera_rows(path: Path) -> list[Row]:
    return read_table(read_bytes(path), str(path), ("id", "room", "url"), _SYNONYMS)


def build_camera_request(row: Row) -> dict[str, Any]:
    """Return the body of `POST /v1/cameras` for `row`."""
    return {
        **{column: clean_name(row.get_required(column)) for column in ("id", "room")},
        "url": row.get_required("url"),
        **{column: row[column] for column in ("username", "password") if row[column]},
        **read_view(row).model_dump(exclude_defaults=True),
        **read_video_options(row).model_dump(exclude_defaults=True),
    }
