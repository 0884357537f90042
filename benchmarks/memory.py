"""Memory use of `classpulse analyze` over a long recording.

    python -m benchmarks.memory VIDEO --minutes 60

VIDEO is repeated to that length. Prints the peak resident set size in each tenth of the run.
"""

import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import psutil

from benchmarks.analyze import repeat_video
from classpulse.video.files import VideoFile


@click.command(help=__doc__)
@click.argument("video", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--minutes", default=60, show_default=True)
def main(video: Path, minutes: int) -> None:
    duration = max(packet.t for packet in VideoFile(video).read_packets())
    repeat_count = math.ceil(60 * minutes / duration)
    with tempfile.TemporaryDirectory() as directory:
        long_video = repeat_video(video, Path(directory, f"long{video.suffix}"), repeat_count)
        command = [
            sys.executable,
            "-m",
            "classpulse",
            "analyze",
            long_video,
            "--out",
            f"{directory}/out",
        ]
        process, rss_samples = psutil.Popen(command, stdout=subprocess.DEVNULL), []
        while process.poll() is None:
            rss_samples.append(process.memory_info().rss / 1e6)
            time.sleep(0.2)
    if process.returncode:
        sys.exit("analyze failed")
    click.echo(f"MB: {[round(decile.max()) for decile in np.array_split(rss_samples, 10)]}")


if __name__ == "__main__":
    main()
