"""Compile web/ into classpulse/bundle/, unless the bundle was built from the same sources.

The package build and scripts/setup run this. It uses the standard library only.
"""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WEB_DIRECTORY = ROOT / "web"
DIGEST_PATH = ROOT / "classpulse" / "bundle" / "source.sha256"
NODE_MAJOR_VERSION = 26
_GENERATED_NAMES = {"node_modules", "schema.d.ts"}


def compute_source_digest() -> str:
    """Hash contents, because unpacking an sdist does not preserve modification times."""
    paths = []
    for directory, subdirectories, names in WEB_DIRECTORY.walk():
        subdirectories[:] = set(subdirectories) - _GENERATED_NAMES
        paths += [directory / name for name in set(names) - _GENERATED_NAMES]
    digest = hashlib.sha256()
    for path in sorted(paths):
        digest.update(path.relative_to(ROOT).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()


def has_current_packages() -> bool:
    installed = WEB_DIRECTORY / "node_modules" / ".package-lock.json"
    locked = WEB_DIRECTORY / "package-lock.json"
    return installed.exists() and installed.stat().st_mtime >= locked.stat().st_mtime


def find_npm() -> str:
    """Exit with installation instructions unless a recent Node.js is on PATH."""
    node, npm = shutil.which("node"), shutil.which("npm")
    version = subprocess.check_output([node, "--version"], text=True).strip() if node else None
    if npm and version and int(version.lstrip("v").split(".")[0]) >= NODE_MAJOR_VERSION:
        return npm
    sys.exit(
        f"Building classpulse from source requires Node.js {NODE_MAJOR_VERSION} or later, with "
        f"npm (found: {version or 'none'}). Install it from nodejs.org or with `micromamba "
        f"install -c conda-forge nodejs={NODE_MAJOR_VERSION}`, and try again. "
        "A classpulse wheel needs no Node.js."
    )


def build_bundle() -> None:
    digest = compute_source_digest()
    if DIGEST_PATH.exists() and DIGEST_PATH.read_text() == digest:
        return
    npm = find_npm()
    if not has_current_packages():
        subprocess.run([npm, "ci", "--omit=dev"], cwd=WEB_DIRECTORY, check=True)
    DIGEST_PATH.unlink(missing_ok=True)
    subprocess.run([npm, "run", "build"], cwd=WEB_DIRECTORY, check=True)
    DIGEST_PATH.write_text(digest)


if __name__ == "__main__":
    build_bundle()
