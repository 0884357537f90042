"""Atomic replacement of a file or a directory."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path on the same file system, and rename it to `path` on success.

    The caller creates a file or a directory at the temporary path. If the block raises, `path` is
    unchanged and the temporary path is removed. A directory cannot replace a non-empty one.
    """
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=path.parent) as directory:
        temporary_path = Path(directory, path.name)
        yield temporary_path
        temporary_path.replace(path)
