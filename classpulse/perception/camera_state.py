"""The per-camera state of perception, and the detector inputs that it schedules for each frame."""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np

from classpulse.perception.crops import CropCascade
from classpulse.perception.detection.detections import Detections
from classpulse.perception.detection.detector_input import DetectorInput
from classpulse.perception.detection.estimator import PoseEstimator
from classpulse.perception.scheduling.motion import (
    MotionDetector,
    MotionPatch,
    merge_patch_detections,
)
from classpulse.perception.scheduling.region_of_interest import RegionScheduler
from classpulse.perception.scheduling.scene_cuts import (
    GRAYSCALE_SIZE,
    SceneCutDetector,
    SceneObservation,
)
from classpulse.perception.tracking.tracker import Tracker
from classpulse.perception.view.displays import DisplayFilter
from classpulse.perception.view.monitor import ViewMonitor, ViewObservation
from classpulse.schemas.pipeline.skeleton import TrackedFrame
from classpulse.schemas.settings import Settings
from classpulse.video.frames import Frame

_NO_DETECTIONS = Detections(
    np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros((0, 17, 3), np.float32)
)


@dataclass
class Scene:
    """The state that a scene cut, camera motion or a resolution change discards."""

    index: int
    region_scheduler: RegionScheduler
    tracker: Tracker
    crop_cascade: CropCascade = field(default_factory=CropCascade)
    motion_detector: MotionDetector | None = None
    """None if skipping is disabled."""
    detections: Detections | None = None
    """The latest detection of every person."""
    display_filter: DisplayFilter = field(default_factory=DisplayFilter)
    latest_result: TrackedFrame | None = None


@dataclass(eq=False)
class FrameJob:
    """The detector's work on one frame: a full-frame pass if one is due, then the ROI pass.

    The full-frame pass only updates the region of interest (ROI). The frame's detections come from
    the ROI pass, which is therefore planned after it.
    """

    frame: Frame
    scene: Scene
    observation: SceneObservation
    view: ViewObservation
    view_monitor: ViewMonitor
    full_frame_inputs: list[DetectorInput]
    roi_inputs: list[DetectorInput] = field(default_factory=list)
    """The entire ROI, one input per item of `patches`, or none if nothing has changed."""
    patches: list[MotionPatch] = field(default_factory=list)
    is_key_frame: bool = False
    """The entire ROI is processed, and the result updates it. Skipping does not affect this."""
    is_deferred: bool = False
    """The frame has motion that the rate limit defers, so it must not update the tracker."""

    @property
    def may_move_roi(self) -> bool:
        return self.is_key_frame or bool(self.full_frame_inputs)

    def plan_roi_pass(self, *, is_skipping_enabled: bool) -> None:
        if self.view.fault:
            return
        scene, frame, grayscale = self.scene, self.frame, self.observation.grayscale
        roi = scene.region_scheduler.build_roi_input(frame)
        self.is_key_frame = scene.region_scheduler.claim_key_frame(frame.t)
        if self.is_key_frame or not is_skipping_enabled or scene.motion_detector is None:
            self.roi_inputs = [roi]
            if is_skipping_enabled:
                scene.motion_detector = MotionDetector(grayscale, frame.t)
        else:
            patches = scene.motion_detector.plan_patches(roi, grayscale)
            self.is_deferred, self.patches = patches is None, patches or []
            self.roi_inputs = [patch.detector_input for patch in self.patches]

    def finish_roi_pass(self, results: list[Detections]) -> Detections:
        """Return the frame's detections, given one item of `results` per item of `roi_inputs`."""
        scene = self.scene
        if self.view.fault:
            return _NO_DETECTIONS
        detections = results[0] if self.roi_inputs and not self.patches else scene.detections
        assert detections is not None
        for patch, patch_detections in zip(self.patches, results, strict=False):
            detections = merge_patch_detections(detections, patch, patch_detections)
        if self.is_key_frame:
            scene.region_scheduler.update_region(self.frame.t, detections)
            self.view_monitor.set_people(self.view, detections)
            if scene.motion_detector:
                scene.motion_detector.set_people(detections)
        scene.detections = detections
        return detections


class CameraState:
    """One camera's current scene, and the counters that outlive it."""

    def __init__(self, settings: Settings, estimator: PoseEstimator) -> None:
        self._settings = settings
        self._view_monitor = ViewMonitor(estimator, GRAYSCALE_SIZE)
        self._latest_job: FrameJob | None = None
        self._scene_cut_detector = SceneCutDetector()
        self._track_ids = itertools.count(1)
        self._scene_indices = itertools.count()

    def create_job(self, frame: Frame) -> FrameJob:
        """Frames must arrive in time order. The first one always starts a scene."""
        settings, monitor, previous = self._settings, self._view_monitor, self._latest_job
        view = monitor.observe_frame(frame)
        frame = view.frame
        if previous and view.fault:
            # The scene outlasts an unusable image, so that tracks and seats resume after it.
            observation = replace(previous.observation, is_new_scene=False, flags=frozenset())
            return FrameJob(frame, previous.scene, observation, view, monitor, [])
        if previous and view.transform != previous.view.transform:
            self._scene_cut_detector = SceneCutDetector()
        observation = self._scene_cut_detector.observe_frame(frame, view.grayscale)
        if observation.flags:
            monitor.geometry.reopen_search()
        if observation.is_new_scene:
            self._scene = Scene(
                next(self._scene_indices),
                RegionScheduler(frame.size, settings.input_size, is_adaptive=settings.focus),
                Tracker(settings.analysis_fps, self._track_ids),
            )
        scheduler = self._scene.region_scheduler
        inputs = [] if view.fault else scheduler.claim_full_frame_pass(frame, observation.thumbnail)
        self._latest_job = FrameJob(frame, self._scene, observation, view, monitor, inputs)
        return self._latest_job
