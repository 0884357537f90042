"""Settings of the live service."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import BaseModel, Field, SecretStr, field_validator

RUNNING_FILE_NAME = "running.json"
"""This file exists in `data_dir` while `up` runs."""


class ServiceOptions(BaseModel):
    host: str = Field(default="127.0.0.1", description="Address that the HTTP API listens on.")
    port: int = Field(default=8000, ge=1, le=65535, description="Port of the HTTP API.")
    data_dir: Path = Field(
        default=user_data_path("classpulse"),
        description="Directory for the token, the key and the private Redis's files.",
    )
    token: SecretStr | None = Field(
        default=None, min_length=1, description="The API's token; unset, `up` generates one."
    )
    metrics_token: SecretStr | None = Field(
        default=None, min_length=1, description="A token for Prometheus, valid for /metrics only."
    )
    require_token: bool = Field(default=True, description="Whether the API requires the token.")
    secret_key: SecretStr | None = Field(
        default=None,
        min_length=16,
        description="Random text that encrypts camera passwords; unset, `up` generates one.",
    )
    redis_url: SecretStr | None = Field(
        default=None, description="An existing Redis to use; unset, `up` starts one."
    )
    ray_address: str | None = Field(
        default=None, description="An existing Ray cluster to join; unset, `up` starts one."
    )
    source: SecretStr | None = Field(
        default=None, description="A file, an RTSP URL or `simulated`, for `up` to add as a camera."
    )
    media_dir: Path | None = Field(
        default=None, description="Directory whose video files the API accepts as cameras."
    )
    max_cameras: int = Field(default=200, ge=1, description="Maximum number of cameras.")
    perception_actors: int | None = Field(
        default=None,
        ge=1,
        description="Maximum detect-and-track actors; unset, four per GPU or one per four cores.",
    )
    reserve_cpus: float = Field(
        default=0,
        ge=0,
        description="Cores that each detect-and-track actor reserves. Above 0, actors are added "
        "without limit, and an autoscaler adds the nodes for them.",
    )
    cameras_per_actor: int | None = Field(
        default=None,
        ge=1,
        description="Cameras that fill a detect-and-track actor; unset, 25 on a GPU and else 8.",
    )
    stream_actors: int = Field(
        default=1, ge=1, le=8, description="Number of relays, and of aggregators."
    )
    stream_limit: int = Field(
        default=1000, ge=1, description="Maximum pending messages in one shard of a stream."
    )
    retention_days: int = Field(
        default=365, ge=1, description="How long history and the audit log are kept."
    )

    @field_validator("media_dir", mode="before")
    @classmethod
    def _unset_blank_path(cls, value: object) -> object:
        """`Path("")` is the working directory, whose files the API would then accept."""
        return None if isinstance(value, str) and not value.strip() else value

    @property
    def local_url(self) -> str:
        """The URL of the API for clients on the same host."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"
