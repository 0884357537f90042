"""Add and remove cameras for a long time, and print the service's resource usage each minute.

    python -m benchmarks.soak --minutes 30

Three cameras run at a time, one of them on video. Every 10 s the oldest is replaced by one with a
new id, in one of six rooms.
"""

import json
import tempfile
import time
from pathlib import Path

import click

from benchmarks.service_metrics import measure_usage, read_samples, use_tools
from tests.media import write_people_clip
from tests.service.harness import ServiceProcess

CAMERA_COUNT = 3
ROOM_COUNT = 6
STEP_SECONDS = 10


def measure_resources(service: ServiceProcess) -> dict:
    usage, samples = measure_usage(service.list_processes()), read_samples(service)
    (redis_bytes,) = (
        sample.value for sample in samples if sample.name == "classpulse_redis_used_bytes"
    )
    return {
        "anonymous_mb": round(usage["anonymous"] / 1e6),  # unlike PSS, unaffected by other programs
        "descriptors": usage["descriptors"],
        "redis_mb": round(redis_bytes / 1e6, 2),
        "series": len(samples),
    }


@click.command(help=__doc__)
@click.option("--minutes", default=30, show_default=True)
def main(minutes: int) -> None:
    use_tools()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        write_people_clip(directory / "people.mp4")
        with ServiceProcess(directory, media_dir=directory, input_size=640) as service:
            start_time = time.monotonic()
            for step in range(minutes * 60 // STEP_SECONDS + 1):
                time.sleep(max(0, start_time + step * STEP_SECONDS - time.monotonic()))
                if step and step * STEP_SECONDS % 60 == 0:
                    minute = step * STEP_SECONDS // 60
                    click.echo(json.dumps({"minute": minute} | measure_resources(service)))
                if step >= CAMERA_COUNT:
                    oldest_id = f"camera-{step - CAMERA_COUNT}"
                    service.http.delete(f"/v1/cameras/{oldest_id}").raise_for_status()
                url = f"simulated?students=12&seed={step}" if step % CAMERA_COUNT else "people.mp4"
                service.add_camera(f"camera-{step}", f"room-{step % ROOM_COUNT}", url)


if __name__ == "__main__":
    main()
