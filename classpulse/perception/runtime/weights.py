"""Locates, downloads and verifies the detector's weights."""

import hashlib
import shutil
import urllib.request
from pathlib import Path

from classpulse.schemas.atomic_files import replace_atomically
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.settings import Settings

DEFAULT_DETECTOR = "yolo11n-pose.pt"
CHECKSUMS = {DEFAULT_DETECTOR: "869e83fcdffdc7371fa4e34cd8e51c838cc729571d1635e5141e3075e9319dc0"}
DOWNLOAD_URL = "https://github.com/ultralytics/assets/releases/download/v8.3.0"
DOWNLOAD_TIMEOUT_SECONDS = 15


def compute_checksum(path: Path) -> str:
    """Return the file's SHA-256 as a hexadecimal string."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def find_weights(settings: Settings) -> Path:
    """Resolve `settings.detector` in `models_dir`, in `cache_dir`, as a path, or by download.

    Only weights listed in CHECKSUMS are downloaded, since loading them runs their pickled code.
    """
    name = settings.detector
    directories = [path for path in (settings.models_dir, settings.cache_dir) if path]
    for path in (*(directory / name for directory in directories), Path(name)):
        if path.is_file():
            if name in CHECKSUMS and compute_checksum(path) != CHECKSUMS[name]:
                raise ClasspulseError(
                    f"{path} is damaged or is another model: its SHA-256 should be "
                    f"{CHECKSUMS[name]}. Replace it with {DOWNLOAD_URL}/{name}"
                )
            return path.resolve()
    if name not in CHECKSUMS:
        raise ClasspulseError(f"No detector {name}: give its path, or put it in {directories[0]}")
    try:
        return _download_weights(name, settings.cache_dir)
    except OSError as error:
        raise ClasspulseError(
            f"Cannot download the pose weights ({error}). Fetch {DOWNLOAD_URL}/{name} elsewhere "
            f"and put it at {directories[0] / name}, or in the directory named by "
            "CLASSPULSE_MODELS_DIR."
        ) from None


def _download_weights(name: str, directory: Path) -> Path:
    directory.mkdir(parents=True, exist_ok=True)
    url = f"{DOWNLOAD_URL}/{name}"
    with replace_atomically(directory / name) as temporary_path:
        with (
            urllib.request.urlopen(url, timeout=DOWNLOAD_TIMEOUT_SECONDS) as response,
            temporary_path.open("wb") as file,
        ):
            shutil.copyfileobj(response, file)
        if compute_checksum(temporary_path) != CHECKSUMS[name]:
            raise OSError("the downloaded file has the wrong checksum")
    return directory / name
