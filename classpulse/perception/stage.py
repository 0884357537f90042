"""The stage from decoded frames to tracked skeletons. No pixels leave it."""

import itertools
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np

from classpulse.models.card import get_model_path, read_card
from classpulse.models.recognizer import select_device
from classpulse.perception.camera_state import CameraState, FrameJob
from classpulse.perception.crop_backends import open_crop_scorer
from classpulse.perception.crops import CropScorer
from classpulse.perception.detection.crowd_prior import apply_crowd_prior
from classpulse.perception.detection.detections import MAX_PEOPLE, Detections
from classpulse.perception.detection.estimator import PoseEstimator
from classpulse.perception.detection.one_stage import OneStageEstimator
from classpulse.perception.detection.ultralytics_estimator import UltralyticsEstimator
from classpulse.perception.runtime.weights import compute_checksum, find_weights
from classpulse.perception.view.monitor import ViewObservation, backdate_freezes, clear_tracks
from classpulse.schemas.pipeline.skeleton import TOO_MANY_PEOPLE, TrackedFrame
from classpulse.schemas.settings import Settings
from classpulse.video.decoding.nvdec import select_codec_factory
from classpulse.video.frames import Frame

type CameraFrame = tuple[CameraState, Frame]
type DetectedBatch = list[tuple[FrameJob, Detections]]


def open_estimator(settings: Settings) -> PoseEstimator:
    """Select RTMPose if it is set, else the one-stage estimator if the heads fit the detector."""
    weights = find_weights(settings)
    if settings.rtmpose:
        from classpulse.perception.detection.top_down import TopDownEstimator

        box_detector = UltralyticsEstimator(settings, weights, boxes_only=True)
        return TopDownEstimator(box_detector, settings.rtmpose, settings.device)
    if read_card(get_model_path(settings)).detector == compute_checksum(weights):
        return OneStageEstimator(settings, weights)
    return UltralyticsEstimator(settings, weights)


class Perception:
    """Detects and tracks people. The results do not depend on how frames are batched."""

    def __init__(
        self,
        settings: Settings,
        estimator: PoseEstimator | None = None,
        crop_scorer: CropScorer | None = None,
    ) -> None:
        """Without `estimator`, both it and `crop_scorer` are those that `settings` selects."""
        self._settings = settings
        self._estimator = estimator or open_estimator(settings)
        self._crop_scorer = crop_scorer
        if estimator is None and isinstance(self._estimator, OneStageEstimator):
            self._crop_scorer = open_crop_scorer(settings)
        self._labels = read_card(get_model_path(settings)).labels
        device = select_device(settings.device)
        # A GPU gains more from full batches of one shape than from processing fewer pixels.
        self._is_skipping_enabled = not settings.exact and device.type != "cuda"
        self.batch_size = self._estimator.batch_size * (2 if self._is_skipping_enabled else 1)
        """The number of frames that saturates the estimator."""
        self.open_codec = select_codec_factory(device)
        """Creates codecs that decode to the detector's device."""

    def create_camera_state(self) -> CameraState:
        return CameraState(self._settings, self._estimator)

    def process_batch(self, batch: Iterable[CameraFrame]) -> list[TrackedFrame]:
        """Return one result per frame. Cameras may be mixed; each one's frames are in order."""
        detected = itertools.chain.from_iterable(self._detect_in_batches(batch))
        return list(itertools.starmap(self._finish_job, detected))

    def track_frames(self, frames: Iterable[Frame]) -> Generator[TrackedFrame]:
        """Track one recording. A thread detects the next batch while this one is tracked."""
        with closing(self._track_recording(frames)) as results:
            yield from backdate_freezes(results)

    def _track_recording(
        self, frames: Iterable[Frame]
    ) -> Generator[tuple[ViewObservation, TrackedFrame]]:
        camera = self.create_camera_state()
        batches = self._detect_in_batches((camera, frame) for frame in frames)
        with ThreadPoolExecutor(1, "perception") as executor:
            next_batch = executor.submit(next, batches, None)
            while batch := next_batch.result():
                next_batch = executor.submit(next, batches, None)
                yield from ((job.view, self._finish_job(job, people)) for job, people in batch)

    def _detect_in_batches(self, frames: Iterable[CameraFrame]) -> Iterator[DetectedBatch]:
        """Split `frames` into batches, and run the detector on each.

        A frame that may move its camera's region of interest must finish before the camera's next
        frame is planned, so that next frame starts a new batch.
        """
        remaining = iter(frames)
        pending = next(remaining, None)

        def plan_batch() -> Iterator[FrameJob]:
            nonlocal pending
            blocked_cameras: set[CameraState] = set()
            for _ in range(2 * self.batch_size):
                if pending is None or pending[0] in blocked_cameras:
                    return
                camera, frame = pending
                job = camera.create_job(frame)
                if not job.full_frame_inputs:
                    job.plan_roi_pass(is_skipping_enabled=self._is_skipping_enabled)
                if job.may_move_roi:
                    blocked_cameras.add(camera)
                yield job
                pending = next(remaining, None)

        while pending is not None:
            yield self._detect_batch(plan_batch())

    def _detect_batch(self, lazy_jobs: Iterable[FrameJob]) -> DetectedBatch:
        """Run the jobs in two calls of the estimator.

        The first call has the full-frame passes, and the ROI passes of the frames that have none.
        It consumes `lazy_jobs`, so inference can start while later frames are still being decoded.
        The second call has the ROI passes that depend on a full-frame pass.
        """
        lazy_jobs, jobs = itertools.tee(lazy_jobs)
        first_inputs = (
            item for job in lazy_jobs for item in job.full_frame_inputs or job.roi_inputs
        )
        first_results = iter(self._estimator.estimate_poses(first_inputs))

        planned_jobs = list(jobs)
        roi_results: dict[FrameJob, list[Detections]] = {}
        for job in planned_jobs:
            if job.full_frame_inputs:
                full_frame_results = [next(first_results) for _ in job.full_frame_inputs]
                scheduler = job.scene.region_scheduler
                scheduler.update_from_full_frame_pass(job.frame.t, *full_frame_results)
                job.plan_roi_pass(is_skipping_enabled=self._is_skipping_enabled)
            else:
                roi_results[job] = [next(first_results) for _ in job.roi_inputs]

        dependent_jobs = [job for job in planned_jobs if job.full_frame_inputs]
        second_inputs = (item for job in dependent_jobs for item in job.roi_inputs)
        second_results = iter(self._estimator.estimate_poses(second_inputs))
        for job in dependent_jobs:
            roi_results[job] = [next(second_results) for _ in job.roi_inputs]
        return [(job, job.finish_roi_pass(roi_results[job])) for job in planned_jobs]

    def _finish_job(self, job: FrameJob, detections: Detections) -> TrackedFrame:
        """Track the people who are in the room, and add the state of the view."""
        frame, scene, view = job.frame, job.scene, job.view
        if view.fault:
            tracked = scene.latest_result or TrackedFrame(
                frame.t, frame.size, np.zeros(0, np.int64), detections.boxes, detections.keypoints
            )
            tracked = replace(clear_tracks(tracked, frozenset()), t=frame.t, scene=scene.index)
        else:
            detections = scene.display_filter.remove_depicted_people(
                frame.t, view.grayscale, frame.size, detections
            )
            tracked = scene.latest_result = self._track_people(job, detections)
        return replace(
            tracked,
            flags=tracked.flags | view.get_flags(len(tracked.tracks)),
            transform=(view.transform.rotation, view.transform.pixel_aspect),
        )

    def _track_people(self, job: FrameJob, detections: Detections) -> TrackedFrame:
        frame, tracker = job.frame, job.scene.tracker
        if not job.is_deferred:
            tracker.update_tracks(frame.t, apply_crowd_prior(detections, self._labels))
        track_ids, tracked = tracker.latest_tracks
        if self._crop_scorer is not None:
            cascade = job.scene.crop_cascade
            track_ids, tracked = cascade.add_crop_scores(
                self._crop_scorer, frame, track_ids, tracked
            )
        limit_flags = {TOO_MANY_PEOPLE} if len(detections) >= MAX_PEOPLE else set()
        return TrackedFrame(
            t=frame.t,
            size=frame.size,
            tracks=track_ids,
            boxes=tracked.boxes,
            keypoints=tracked.keypoints,
            appearance_scores=tracked.appearance_scores,
            hand_joints=tracked.hand_joints,
            scene=job.scene.index,
            flags=job.observation.flags | limit_flags,
        )
