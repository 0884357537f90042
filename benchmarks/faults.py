"""Kill components of a three-node cluster at random times, and check the stored intervals.

    python -m benchmarks.faults --kills 100

One room is a seeded simulated lesson. Another plays a file, so that there is a detector to kill.
Prints a line per kill. Exits with 1 if a recovery is late or the audit finds a fault.
"""

import json
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import click

from benchmarks.service_metrics import use_tools
from classpulse.schemas.settings import Settings
from tests.deployment.cluster import LocalCluster
from tests.deployment.faults import (
    COMPONENTS,
    MAX_RECOVERY_SECONDS,
    audit_intervals,
    kill_component,
    wait_for_results,
)
from tests.media import write_people_clip
from tests.service.harness import wait_until

SETTINGS = {"interval_seconds": 2, "input_size": 640}


@click.command(help=__doc__)
@click.option("--kills", default=100, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(kills: int, seed: int) -> None:
    use_tools()
    rng, recoveries = random.Random(seed), defaultdict(list)
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        write_people_clip(directory / "people.mp4")
        with LocalCluster(directory, media_dir=directory, **SETTINGS) as cluster:
            cluster.deploy_overlay("cpu")
            cluster.add_camera("front", "filmed", "people.mp4")
            cluster.add_camera("demo", "demo", f"simulated?students=20&seed={seed}")
            cluster.wait_for_covered_intervals("filmed")
            schedule = [COMPONENTS[index % len(COMPONENTS)] for index in range(kills)]
            for component in rng.sample(schedule, kills):
                time.sleep(rng.uniform(0, 2))
                start_time = time.time()
                kill_component(cluster, component, rng)
                wait_for_results(cluster, time.time())
                recoveries[component].append(duration := time.time() - start_time)
                click.echo(f"{component}: {duration:.1f} s", err=True)
            now = time.time()
            wait_until(
                lambda: cluster.restart_dead_processes() or cluster.get_intervals("demo", now)
            )
            histories = {room: cluster.get_intervals(room) for room in ("filmed", "demo")}
            faults, window_count = audit_intervals(
                histories, directory / "redis", Settings(**SETTINGS)
            )
    summaries = {
        component: {
            "kills": len(durations),
            "median_seconds": round(statistics.median(durations), 1),
            "longest_seconds": round(max(durations), 1),
            "late": sum(duration > MAX_RECOVERY_SECONDS[component] for duration in durations),
        }
        for component, durations in recoveries.items()
    }
    report = {"recoveries": summaries, "windows": window_count, "faults": faults}
    click.echo(json.dumps(report, indent=1))
    sys.exit(bool(faults) or any(summary["late"] for summary in summaries.values()))


if __name__ == "__main__":
    main()
