"""All settings. Precedence: arguments, then CLASSPULSE_* variables, then the TOML file."""

import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import SecretStr, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from classpulse.schemas.errors import ClasspulseError, format_validation_error
from classpulse.schemas.settings.counting import CountingOptions
from classpulse.schemas.settings.recognition import RecognitionOptions
from classpulse.schemas.settings.service import ServiceOptions

_SECRET_NAMES = ("token", "metrics_token", "secret_key", "redis_url")


class Settings(BaseSettings, RecognitionOptions, CountingOptions, ServiceOptions):
    model_config = SettingsConfigDict(
        env_prefix="CLASSPULSE_", env_ignore_empty=True, extra="forbid", allow_inf_nan=False
    )


def load_settings(config: Path | None = None, **arguments: Any) -> Settings:
    """Read the settings; `config` defaults to CLASSPULSE_CONFIG. None arguments are ignored."""
    path = config or os.environ.get("CLASSPULSE_CONFIG")
    try:
        file_values = tomllib.loads(Path(path).read_text("utf-8-sig")) if path else {}
    except (OSError, ValueError) as error:
        raise ClasspulseError(f"Cannot read the settings in {path}: {error}") from None
    from_file = {key.lower(): value for key, value in file_values.items()}
    from_arguments = {key: value for key, value in arguments.items() if value is not None}
    try:
        return Settings(**from_file | EnvSettingsSource(Settings)() | from_arguments)
    except ValidationError as error:
        raise ClasspulseError(f"Invalid setting. {format_validation_error(error)}") from None


def strip_secrets(settings: Settings) -> Settings:
    """Remove the secrets that the environment supplies, because Ray persists its arguments."""
    from_environment = EnvSettingsSource(Settings)()
    return settings.model_copy(
        update={name: None for name in _SECRET_NAMES if name in from_environment}
    )


def restore_secrets(settings: Settings) -> Settings:
    """Fill each unset secret from this process's environment."""
    secrets = {
        name: SecretStr(value)
        for name, value in EnvSettingsSource(Settings)().items()
        if name in _SECRET_NAMES and not getattr(settings, name)
    }
    return settings.model_copy(update=secrets)
