"""The location of the compiled front end, which the package build creates from web/."""

from pathlib import Path
from typing import Literal

from classpulse.schemas.errors import ClasspulseError

_BUNDLE_ROOT = Path(__file__).parent.parent / "bundle"


def get_bundle_directory(name: Literal["dashboard", "report", "review"]) -> Path:
    directory = _BUNDLE_ROOT / name
    if not directory.is_dir():
        raise ClasspulseError(
            f"{directory} is missing. In a checkout, run `python scripts/build_bundle.py`; "
            "otherwise reinstall classpulse."
        )
    return directory
