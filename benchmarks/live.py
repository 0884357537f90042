"""How many frames a second does the service analyse of N 1080p25 RTSP cameras, in what memory?

    python -m benchmarks.live VIDEO --cameras 6 --seconds 600

Run it from the checkout after `make test`. The start of VIDEO is encoded as a camera would send it
and looped through mediamtx, once per camera. The publishers share the machine with the service, but
only the service's processes count towards its memory. Then ultralytics' `track` reads the
same streams, a thread each. Exits with 1 if a target is missed.
"""

import json
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import click
import psutil

from benchmarks.analyze import export_peer
from benchmarks.service_metrics import (
    compute_p95_bound,
    measure_usage,
    read_latency_buckets,
    use_tools,
)
from classpulse.perception.runtime.weights import find_weights
from classpulse.schemas.settings import load_settings
from tests.rtsp import RtspServer
from tests.service.harness import ServiceProcess, wait_until

PEER_SHAPE, PEER_SECONDS = (736, 1280), 10
WIDTH, HEIGHT, FPS = 1920, 1080, 25
SAMPLE_SECONDS = 5
MEMORY_TARGET_GB = 4
# Counts reach the API up to a second late, so a minute's rate has this relative error.
RATE_TOLERANCE = 0.02


def encode_camera_clip(video: Path, output_path: Path, seconds: float) -> None:
    """H.264 High at 4 Mbit/s with a key frame every 2 s. Frames are selected by timestamp."""
    with av.open(str(video)) as source, av.open(str(output_path), "w") as output:
        stream = output.add_stream("libx264", FPS, options={"preset": "veryfast", "bf": "0"})
        stream.width, stream.height, stream.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        stream.bit_rate, stream.gop_size = 4_000_000, 2 * FPS
        frame_count, first = 0, None
        for frame in source.decode(video=0):
            first = frame.time if first is None else first
            offset = frame.time - first
            if offset >= seconds:
                break
            scaled = frame.reformat(WIDTH, HEIGHT, "yuv420p")
            scaled.time_base, scaled.pict_type = Fraction(1, FPS), av.video.frame.PictureType.NONE
            while frame_count <= offset * FPS + 1e-3:
                scaled.pts = frame_count
                output.mux(stream.encode(scaled))
                frame_count += 1
        output.mux(stream.encode())


def check_stream(url: str) -> None:
    """Exit unless the stream at `url` has the expected resolution and frame rate."""
    with av.open(url, options={"rtsp_transport": "tcp"}, timeout=20) as stream:
        frames = [(f.width, f.height, f.time) for f in islice(stream.decode(video=0), 5, 56)]
    rate = (len(frames) - 1) / (frames[-1][2] - frames[0][2])
    if {frame[:2] for frame in frames} != {(WIDTH, HEIGHT)} or abs(rate - FPS) > 0.1:
        sys.exit(f"The stream is {frames[0][0]}x{frames[0][1]} at {rate:.1f} frames/s.")


def take_sample(service: ServiceProcess) -> dict:
    cameras = service.http.get("/v1/cameras").raise_for_status().json()["items"]
    frame_counts = {camera["id"]: camera["frames"] for camera in cameras}
    sample = {"t": time.monotonic(), "frames": frame_counts}
    return sample | measure_usage(service.list_processes())


def summacompute_increase(samples: list[dict], camera: str) -> dict:
    def compute_increase(first: dict, last: dict, name: str) -> int:
        return last["frames"][camera][name] - first["frames"][camera][name]

    def compute_rate(first: dict, last: dict, name: str) -> float:
        return round(compute_increase(first, last, name) / (last["t"] - first["t"]), 2)

    endpoints = samples[0], samples[-1]
    minutes = zip(samples, samples[60 // SAMPLE_SECONDS :], strict=False)
    return {
        "received_per_second": compute_rate(*endpoints, "received"),
        "analysed_per_second": compute_rate(*endpoints, "analysed"),
        "worst_minute": min(
            (compute_rate(*minute, "analysed") for minute in minutes), default=None
        ),
        "dropped": compute_increase(*endpoints, "dropped"),
        "skipped": compute_increase(*endpoints, "skipped"),
    }


def measure_peer_rates(directory: Path, urls: list[str]) -> list[float]:
    """Return the frames per second that ultralytics tracks on each stream."""
    from ultralytics import YOLO
    from ultralytics.utils import LOGGER

    LOGGER.setLevel("ERROR")
    export = str(directory / "peer_openvino_model")
    export_peer({"weights": find_weights(load_settings()), "export": export, "shape": PEER_SHAPE})

    def track_stream(url: str) -> float:
        options = {"imgsz": PEER_SHAPE, "tracker": "bytetrack.yaml", "verbose": False}
        model, times = YOLO(export, task="pose"), []
        for _ in model.track(url, vid_stride=5, stream=True, device="cpu", **options):
            times.append(time.monotonic())
            if times[-1] - times[0] > 2 * PEER_SECONDS:
                break
        model.predictor.dataset.close()
        return round(sum(t > times[-1] - PEER_SECONDS for t in times) / PEER_SECONDS, 2)

    with ThreadPoolExecutor(len(urls)) as threads:
        return list(threads.map(track_stream, urls))


def list_missed_targets(result: dict, target_fps: float) -> list[str]:
    missed_targets = []
    for name, camera in result["cameras"].items():
        if camera["received_per_second"] < FPS * (1 - RATE_TOLERANCE):
            missed_targets.append(
                f"{name} was not sent {FPS} frames/s, so the measurement is invalid"
            )
        rates = (camera["analysed_per_second"], camera["worst_minute"])
        if min(rate for rate in rates if rate is not None) < target_fps * (1 - RATE_TOLERANCE):
            missed_targets.append(f"{name} fell below {target_fps:g} analysed frames/s")
    if (result["p95_at_most_seconds"] or 2) > 1:
        missed_targets.append("the 95th percentile from frame to aggregation is over 1 s")
    if result["peak_pss_gb"] >= MEMORY_TARGET_GB:
        missed_targets.append(f"memory reached {MEMORY_TARGET_GB} GB")
    return missed_targets


@click.command(help=__doc__)
@click.argument("video", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--cameras", default=6, show_default=True, type=click.IntRange(1))
@click.option("--seconds", default=600, show_default=True, type=click.IntRange(SAMPLE_SECONDS))
@click.option("--loop-seconds", default=60, show_default=True, help="How much of VIDEO is used.")
@click.option("--peer/--no-peer", default=True)
def main(video: Path, cameras: int, seconds: int, loop_seconds: int, peer: bool) -> None:
    use_tools()
    names = [f"camera-{number}" for number in range(1, cameras + 1)]
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        click.echo("Encoding the clip and starting the service...", err=True)
        encode_camera_clip(video, directory / "camera.mp4", loop_seconds)
        server = stack.enter_context(RtspServer(directory))
        service = stack.enter_context(ServiceProcess(directory))
        for name in names:
            stack.enter_context(server.publish_clip(directory / "camera.mp4", name))
            check_stream(server.get_url(name))
        for name in names:
            service.add_camera(name, name, server.get_url(name))
        wait_until(
            lambda: all(service.get_camera(n)["frames"]["analysed"] > 25 for n in names), 600
        )

        click.echo(f"Measuring for {seconds} s...", err=True)
        start_time, start_unix_time = time.monotonic(), time.time()
        samples, before = [], read_latency_buckets(service)
        for offset in range(0, seconds + 1, SAMPLE_SECONDS):
            time.sleep(max(0, start_time + offset - time.monotonic()))
            samples.append(take_sample(service))
        result = {
            "cores": psutil.cpu_count(),
            "seconds": round(samples[-1]["t"] - samples[0]["t"]),
            "cameras": {name: summacompute_increase(samples, name) for name in names},
            "p95_at_most_seconds": compute_p95_bound(before, read_latency_buckets(service)),
            "peak_pss_gb": round(max(sample["memory"] for sample in samples) / 1e9, 2),
        }
        result["cores_used"] = round((samples[-1]["cpu"] - samples[0]["cpu"]) / seconds, 2)
        for name in names:
            intervals = service.get_intervals(name, start_unix_time)
            result["cameras"][name] |= {
                "intervals": len(intervals),
                "lowest_coverage": min((item["coverage"] for item in intervals), default=None),
            }
        if peer:
            service.stop()
            result["ultralytics_per_second"] = measure_peer_rates(
                directory, [server.get_url(n) for n in names]
            )
    result["missed"] = list_missed_targets(result, load_settings().analysis_fps)
    click.echo(json.dumps(result, indent=2))
    sys.exit(bool(result["missed"]))


if __name__ == "__main__":
    main()
