"""Checks the GPU path against the CPU's, and times it beside ultralytics' batched fp16 `predict`.

    python -m benchmarks.gpu VIDEO --cameras 25

VIDEO should be 1080p25 H.264. This measures one worker group; the service runs four per GPU.
benchmarks.live measures the path from RTSP to predictions. `--device cpu` tests the script itself.
Exits with status 1 if the predictions differ by more than the tolerance.
"""

import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import click

from benchmarks.skipping import compute_agreement, count_matches
from classpulse.models.classifier import Classifier
from classpulse.perception.runtime.weights import find_weights
from classpulse.perception.stage import Perception
from classpulse.recordings.pipeline import verdicts
from classpulse.schemas.pipeline.messages import Origin, PredictionMessage
from classpulse.schemas.settings import Settings
from classpulse.video.files import VideoFile
from classpulse.video.frames import Frame

MIN_F1, MIN_PERSON_SECONDS = 0.95, 50
"""MIN_F1 applies to each label that the CPU predicts for at least MIN_PERSON_SECONDS."""


def predict_on_device(device: str, video: Path) -> list[PredictionMessage]:
    settings = Settings(device=device, exact=True, int8=False)
    perception, origin = Perception(settings), Origin(camera="camera", room="room")
    frames = VideoFile(video).read_frames(5, perception.open_codec)
    return list(verdicts(frames, perception, Classifier(settings), origin))


def measure_frame_rate(run_task: Callable[[], object], frame_count: int) -> float:
    run_task()  # warm-up, which includes compilation
    start_time = time.perf_counter()
    run_task()
    return round(frame_count / (time.perf_counter() - start_time), 1)


@click.command(help=__doc__)
@click.argument("video", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--cameras", "camera_count", default=25, show_default=True)
@click.option("--device", default="cuda", show_default=True)
def main(video: Path, camera_count: int, device: str) -> None:
    from ultralytics import YOLO

    counts = count_matches(predict_on_device("cpu", video), predict_on_device(device, video))
    agreement = compute_agreement(counts)
    settings = Settings(device=device)
    perception, peer = Perception(settings), YOLO(find_weights(settings))

    def decode_frames() -> list[Frame]:
        return list(islice(VideoFile(video).read_frames(5, perception.open_codec), 50))

    def decode_all_cameras() -> None:
        with ThreadPoolExecutor() as executor:
            list(executor.map(lambda _: len(decode_frames()), range(camera_count)))

    def track_all_cameras() -> None:
        states = [perception.create_camera_state() for _ in range(camera_count)]
        for frame in frames:
            perception.process_batch([(state, frame) for state in states])

    def run_peer() -> None:
        options = {"imgsz": settings.input_size, "verbose": False}
        options |= {"quantize": 16} if device == "cuda" else {}
        for image in images:
            peer.predict([image] * camera_count, device=device, **options)

    frames = decode_frames()
    images = [frame.image for frame in islice(VideoFile(video).read_frames(5), len(frames))]
    tasks = {"decoded": decode_all_cameras, "tracked": track_all_cameras, "ultralytics": run_peer}
    frame_count = camera_count * len(frames)
    rates = {name: measure_frame_rate(task, frame_count) for name, task in tasks.items()}
    metrics = {"frame type": type(frames[0]).__name__, "analysed frames/s": rates}
    click.echo(json.dumps(metrics | {"agreement with the CPU": agreement}, indent=1))
    checked_rows = [row for row in agreement.values() if row["exact"] >= MIN_PERSON_SECONDS]
    sys.exit(any(row["f1"] < MIN_F1 for row in checked_rows))


if __name__ == "__main__":
    main()
