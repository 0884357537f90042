"""Speed of `classpulse analyze` on the CPU, beside ultralytics' `track` on its OpenVINO export.

    python benchmarks/analyze.py lesson.mp4 --repeat 6

Each run is a separate process, and the two tools alternate. Both process every n-th frame of one
file. The export of the networks, which each tool does once per machine, is not timed.
"""

import argparse
import json
import math
import os
import platform
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import classpulse  # noqa: F401  (disables the libraries' telemetry)

WARM_UP_FRAMES = 10


def run_classpulse(job: dict[str, Any]) -> tuple[list[float], list[int]]:
    """Run the CLI command, and return each frame's completion time and track count."""
    from classpulse.cli import main
    from classpulse.perception.stage import Perception

    track_frames, times, track_counts = Perception.track_frames, [], []

    def track_and_record(self: Perception, frames: Any) -> Any:
        for frame in track_frames(self, frames):
            times.append(time.perf_counter())
            track_counts.append(len(frame.tracks))
            yield frame

    Perception.track_frames = track_and_record
    os.environ.update(CLASSPULSE_DEVICE="cpu", CLASSPULSE_ANALYSIS_FPS=str(job["fps"]))
    main(["analyze", job["video"], "--out", job["out"], "--force"], standalone_mode=False)
    times[-1] = time.perf_counter()  # includes the last predictions and the reports
    return times, track_counts


def run_peer(job: dict[str, Any]) -> tuple[list[float], list[int]]:
    """Run ultralytics with ByteTrack, which unlike its default tracker reads no pixels."""
    from ultralytics import YOLO

    times, track_counts = [], []
    for result in YOLO(job["export"], task="pose").track(
        job["video"],
        imgsz=job["shape"],
        vid_stride=job["stride"],
        tracker="bytetrack.yaml",
        device="cpu",
        stream=True,
        verbose=False,
    ):
        times.append(time.perf_counter())
        track_counts.append(len(result.boxes) if result.boxes.is_track else 0)
    return times, track_counts


def export_peer(job: dict[str, Any]) -> None:
    """Export job["weights"] to job["export"] with the static input job["shape"] (height, width).

    The shape is rectangular, so that the peer computes no padding beyond its stride.
    """
    from ultralytics import YOLO

    weights_copy = shutil.copy(job["weights"], Path(job["export"]).with_name("peer.pt"))
    YOLO(weights_copy).export(format="openvino", imgsz=job["shape"], device="cpu")


RUNNERS = {"classpulse": run_classpulse, "ultralytics": run_peer}


def run_worker(task: str, job: dict[str, Any]) -> None:
    if task == "export":
        return export_peer(job)
    times, track_counts = RUNNERS[task](job)
    warm_up_end = times[min(WARM_UP_FRAMES, len(times)) - 1]
    # This also excludes the rest of the last warm-up batch.
    steady_frame_count = sum(timestamp > warm_up_end for timestamp in times)
    steady_seconds = times[-1] - warm_up_end
    peak_rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    metrics = {
        "frames": len(times),
        "first frame s": times[0] - time.perf_counter() + time.time() - job["start_time"],
        "steady frames/s": steady_frame_count / steady_seconds if steady_frame_count else math.nan,
        "peak MB": peak_rss * (1 if sys.platform == "darwin" else 1024) / 1e6,
        "people per frame": statistics.mean(track_counts),
    }
    Path(job["metrics"]).write_text(json.dumps(metrics))


def spawn_worker(task: str, job: dict[str, Any]) -> float:
    """Run `task` in a subprocess, and return its wall time in seconds."""
    start_time = time.perf_counter()
    job_json = json.dumps(job | {"start_time": time.time()})
    command = [sys.executable, __file__, "--worker", task, job_json]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{task} failed:\n{result.stdout}{result.stderr}")
    return time.perf_counter() - start_time


def measure_run(task: str, job: dict[str, Any]) -> dict[str, float]:
    wall_seconds = spawn_worker(task, job)
    metrics = json.loads(Path(job["metrics"]).read_text())
    return metrics | {"wall s": wall_seconds, "overall frames/s": metrics["frames"] / wall_seconds}


def repeat_video(video: Path, target: Path, repeat_count: int, seconds: float = math.inf) -> str:
    """Copy the video's first `seconds`, `repeat_count` times, without re-encoding."""
    import av

    with av.open(video) as first, av.open(target, "w") as output:
        source = first.streams.video[0]
        stream, start = output.add_stream_from_template(source), source.start_time or 0
        pts_offset = 0
        for _ in range(repeat_count):
            with av.open(video) as container:
                length = 0
                for packet in _take_packets_before(
                    container.demux(video=0), start + seconds / source.time_base
                ):
                    length = max(length, packet.pts + packet.duration - start)
                    packet.pts += pts_offset - start
                    packet.dts = None if packet.dts is None else packet.dts + pts_offset - start
                    packet.stream = stream
                    output.mux(packet)
            pts_offset += length
    return str(target)


def _take_packets_before(packets: Iterable[Any], end_dts: float) -> Iterator[Any]:
    for packet in packets:
        if not packet.size or (packet.dts or 0) >= end_dts:
            return
        yield packet


def prepare_job(video: Path, repeat: int, peer_size: int, work_directory: Path) -> dict[str, Any]:
    from classpulse.perception.runtime.weights import find_weights
    from classpulse.schemas.settings import load_settings
    from classpulse.video.files import VideoFile

    settings, file = load_settings(), VideoFile(video)
    size = next(file.read_frames(1)).image.shape[:2]
    source_fps = sum(1 for _ in file.read_packets()) / file.end_time
    stride = max(1, round(source_fps / settings.analysis_fps))
    job = {
        "video": repeat_video(video, work_directory / f"long{video.suffix}", repeat)
        if repeat > 1
        else str(video),
        "stride": stride,
        "fps": source_fps / stride,  # the peer can only take every n-th frame
        "shape": [math.ceil(side * peer_size / max(size) / 32) * 32 for side in size],
        "weights": str(find_weights(settings)),
        "export": str(work_directory / "peer_openvino_model"),
        "out": str(work_directory / "out"),
        "metrics": str(work_directory / "metrics.json"),
    }
    spawn_worker("export", job)
    short_video = repeat_video(video, work_directory / f"short{video.suffix}", 1, seconds=1)
    for task in RUNNERS:  # fills classpulse's cache of exported models, and the disk cache
        spawn_worker(task, job | {"video": short_video})
    return job


def print_report(runs: dict[str, list[dict[str, float]]]) -> None:
    print(f"{'median (min-max)':<20}" + "".join(f"{task:>28}" for task in runs))
    for name in runs["classpulse"][0]:
        columns = [[run[name] for run in task_runs] for task_runs in runs.values()]
        cells = (f"{statistics.median(c):.1f} ({min(c):.1f}-{max(c):.1f})" for c in columns)
        print(f"{name:<20}" + "".join(f"{cell:>28}" for cell in cells))
    for name in ("steady frames/s", "overall frames/s"):
        classpulse_rate, peer_rate = (
            statistics.median(run[name] for run in task_runs) for task_runs in runs.values()
        )
        print(f"{name}: classpulse has {classpulse_rate / peer_rate:.2f} times the peer's")


def main() -> None:
    if sys.argv[1:2] == ["--worker"]:
        return run_worker(sys.argv[2], json.loads(sys.argv[3]))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("video", type=Path)
    parser.add_argument("--repeat", type=int, default=1, help="play the video this many times")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each")
    parser.add_argument("--peer-size", type=int, default=1280, help="long side of its input")
    arguments = parser.parse_args()
    runs: dict[str, list[dict[str, float]]] = {task: [] for task in RUNNERS}
    with tempfile.TemporaryDirectory() as work_directory:
        job = prepare_job(
            arguments.video, arguments.repeat, arguments.peer_size, Path(work_directory)
        )
        print(
            f"{arguments.video.name} x{arguments.repeat}, one frame in {job['stride']}, peer input "
            f"{job['shape'][1]}x{job['shape'][0]}; {os.cpu_count()} {platform.machine()} cores, "
            f"load {os.getloadavg()[0]:.1f}",
            flush=True,
        )
        for round_index in range(arguments.rounds):
            for task in sorted(RUNNERS, reverse=bool(round_index % 2)):
                runs[task].append(measure_run(task, job))
    print_report(runs)


if __name__ == "__main__":
    main()
