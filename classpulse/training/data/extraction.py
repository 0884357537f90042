"""Builds a data set from labelled footage: windows, motion samples, tiles and patches."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
from torch import Tensor

from classpulse.perception.detection.detections import LOW_CONFIDENCE, Detections
from classpulse.perception.detection.detector_input import DetectorInput
from classpulse.perception.detection.proposals import decode_proposals, remove_duplicates
from classpulse.perception.runtime.backends import Backend, open_backend
from classpulse.perception.runtime.weights import compute_checksum, find_weights
from classpulse.perception.stage import Perception
from classpulse.schemas.atomic_files import replace_atomically
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.messages import OBSERVED, RISE, WINDOW_FRAMES, WindowMessage
from classpulse.schemas.settings import Settings
from classpulse.training.data.dataset import MANIFEST_FILE, MOTION_FILE, WINDOWS_FILE, Dataset
from classpulse.training.data.footage import Footage, compute_canvas_transform
from classpulse.training.data.formats.pyskl import read_skeleton_frames
from classpulse.training.data.observations import (
    LabelMatch,
    Observations,
    Observer,
    build_windows,
    compute_midpoint,
    match_labels,
    save_observations,
)
from classpulse.training.data.patches import write_patches
from classpulse.training.data.tiling import LabelledImage, plan_mosaics, write_tiles
from classpulse.training.parallel import count_processes, map_in_processes
from classpulse.training.progress import report_progress
from classpulse.video.files import VideoFile

TILES_PER_PERSON = 20
MAX_TILES = 26_000
IMAGE_SAMPLING_FPS = 5


class _BaseDetectorEstimator:
    """The detector without our heads, so that no trained weights leak into a data set."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.batch_size = backend.batch_size

    def estimate_poses(self, inputs: Iterable[DetectorInput]) -> list[Detections]:
        return self._backend.run_inference(inputs, self._decode_outputs)

    @staticmethod
    def _decode_outputs(
        inputs: Sequence[DetectorInput], maps: Sequence[Tensor]
    ) -> list[Detections]:
        detections = (
            remove_duplicates(proposals[proposals.scores > LOW_CONFIDENCE])
            for proposals in decode_proposals(*maps[:2])
        )
        return list(map(DetectorInput.to_frame_coordinates, inputs, detections, strict=True))


def extract_dataset(
    footage: list[Footage],
    labels: list[str],
    output_directory: Path,
    settings: Settings,
    *,
    jitter_videos: Sequence[Path] = (),
    tile_count: int | None = None,
    seed: int = 0,
    has_patches: bool = False,
) -> Dataset:
    """Write the data set. The manifest is written last, so an incomplete one is never read.

    `tile_count`: 0 stores skeletons only; None derives it from the number of labels.
    """
    if (output_directory / MANIFEST_FILE).exists():
        raise ClasspulseError(
            f"{output_directory} already holds a data set. Choose another directory."
        )
    if has_patches and (tile_count == 0 or all(item.kind == "skeletons" for item in footage)):
        raise ClasspulseError("--crops needs images or video, and cannot be used with --tiles 0.")
    output_directory.mkdir(parents=True, exist_ok=True)
    observations: Observations = {
        index: build_windows(read_skeleton_frames(item))
        for index, item in enumerate(footage)
        if item.kind == "skeletons"
    }
    people = (person for item in footage for person in item.iter_people())
    activities = sorted({person.activity for person in people if person.activity})
    detector_checksum, stored_tile_count, patch_count = None, 0, 0
    jitter_messages: list[WindowMessage] = []
    if len(observations) < len(footage):
        weights = find_weights(settings)
        backend = open_backend(settings, weights, None)
        estimator = _BaseDetectorEstimator(backend)
        for video in jitter_videos:
            frames = VideoFile(video).read_frames(settings.analysis_fps)
            jitter_messages += build_windows(Perception(settings, estimator).track_frames(frames))
        with tempfile.TemporaryDirectory(dir=output_directory) as image_directory:
            items = [pair for pair in enumerate(footage) if pair[0] not in observations]
            shard_count = count_processes()
            shards = [items[start::shard_count] for start in range(shard_count)]
            extract = partial(_extract_shard, settings, Path(image_directory), tile_count != 0)
            results = sorted(chain.from_iterable(map_in_processes(extract, shards)))
            observations |= {index: windows for index, windows, _ in results if windows is not None}
            images = [image for *_, item_images in results for image in item_images]
            if tile_count != 0:
                tile_count = _resolve_tile_count(images, tile_count)
                mosaics = plan_mosaics(images, tile_count, np.random.default_rng(seed))
                stored_tile_count = write_tiles(
                    output_directory, mosaics, labels, activities, backend, seed
                )
                if has_patches:
                    patch_count = write_patches(
                        output_directory, images, labels, activities, estimator, seed
                    )
                detector_checksum = compute_checksum(weights)
    save_observations(observations, output_directory / WINDOWS_FILE)
    np.save(output_directory / MOTION_FILE, _select_motion_windows(jitter_messages))
    dataset = Dataset(
        labels=labels,
        activities=activities if stored_tile_count else [],
        detector=detector_checksum,
        seed=seed,
        tiles=stored_tile_count,
        patches=patch_count,
        footage=footage,
    )
    with replace_atomically(output_directory / MANIFEST_FILE) as temporary_path:
        temporary_path.write_text(dataset.model_dump_json(), "utf-8")
    return dataset


def _extract_shard(
    settings: Settings, image_directory: Path, has_tiles: bool, items: list[tuple[int, Footage]]
) -> list[tuple[int, list[WindowMessage] | None, list[LabelledImage]]]:
    """Return each item's index, the windows to store for it if any, and its labelled images."""
    observer = Observer(
        settings,
        lambda _: _BaseDetectorEstimator(open_backend(settings, find_weights(settings), None)),
    )
    results = []
    for index, item in report_progress(items, "footage", len(items)):
        stores_windows = item.kind != "still" or not has_tiles
        messages = observer.observe_footage(item) if stores_windows or item.rest_are_other else []
        images = _extract_images(item, messages, image_directory / str(index)) if has_tiles else ()
        results.append((index, messages if stores_windows else None, list(images)))
    return results


def _resolve_tile_count(images: Sequence[LabelledImage], requested_count: int | None) -> int:
    person_count = sum(len(image.people) for image in images)
    if not person_count:
        raise ClasspulseError("No person was detected in the labelled footage.")
    return requested_count or min(TILES_PER_PERSON * person_count, MAX_TILES)


def _select_motion_windows(messages: Sequence[WindowMessage]) -> np.ndarray:
    """Return the windows (N, T, columns) whose first and last frames are observed."""
    parts = [message.windows[..., : RISE + 1] for message in messages]
    windows = np.concatenate([np.zeros((0, WINDOW_FRAMES, RISE + 1), np.float16), *parts])
    return windows[(windows[:, 0, OBSERVED] > 0) & (windows[:, -1, OBSERVED] > 0)]


def _extract_images(
    item: Footage, messages: list[WindowMessage], path_prefix: Path
) -> Iterator[LabelledImage]:
    """Yield a still itself, or one frame per message of a video, saved at `path_prefix`."""
    matches_by_message: dict[int, list[LabelMatch]] = defaultdict(list)
    for match in match_labels(item, messages):
        matches_by_message[match.message_index].append(match)
    if item.kind == "still":
        people = [match.person for match in matches_by_message[len(messages) - 1]]
        yield LabelledImage(item.path, item.group, people or item.people[0], item.non_people)
        return
    frames = item.read_source_frames(IMAGE_SAMPLING_FPS)
    for index, message in enumerate(messages):
        frame = next((frame for frame in frames if frame.t >= compute_midpoint(message)), None)
        if frame is None:
            return
        scale, left, top = compute_canvas_transform(frame.image)
        people = []
        for match in matches_by_message[index]:
            box = match.person.box
            if box is None and match.row is not None:
                box = tuple(((message.boxes[match.row] - [left, top] * 2) / scale).tolist())
            elif box is None and left:  # undetected, but the whole crop is one person
                box = (0, 0, frame.image.shape[1], frame.image.shape[0])
            if box is not None:
                people.append(match.person.model_copy(update={"box": box}))
        if people:
            path = path_prefix.with_name(f"{path_prefix.name}-{index}.jpg")
            cv2.imwrite(str(path), frame.image)
            yield LabelledImage(path, item.group, people)
