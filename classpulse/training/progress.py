"""Progress on stderr: a bar in a terminal, periodic lines in a log."""

import sys
import time
from collections.abc import Iterable, Iterator

from tqdm import tqdm

LOG_INTERVAL_SECONDS = 30


def report_progress[T](
    items: Iterable[T], description: str, total: int, initial: int = 0
) -> Iterator[T]:
    """Yield `items`. `total` includes the `initial` items that an earlier run completed."""
    if sys.stderr.isatty():
        yield from tqdm(items, description, total, initial=initial)
        return
    started_at = logged_at = time.monotonic()
    for count, item in enumerate(items, initial + 1):
        yield item
        now = time.monotonic()
        if count == total or now - logged_at >= LOG_INTERVAL_SECONDS:
            line = tqdm.format_meter(
                count, total, now - started_at, ncols=0, prefix=description, initial=initial
            )
            print(line, file=sys.stderr, flush=True)
            logged_at = now
