"""The script and the style sheet that each report embeds, compiled from web/src/report/."""

import base64
import hashlib
from dataclasses import dataclass
from functools import cache

from classpulse.schemas.bundle import get_bundle_directory


@dataclass(frozen=True)
class ReportAssets:
    script: str
    style: str
    script_source: str
    """The Content-Security-Policy source that allows `script`, and no other, to run inline."""


@cache
def load_report_assets() -> ReportAssets:
    directory = get_bundle_directory("report")
    script = (directory / "report.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return ReportAssets(script, (directory / "report.css").read_text("utf-8"), f"'sha256-{digest}'")
