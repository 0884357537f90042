"""Settings of the stages from decoded frame to prediction."""

from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path
from pydantic import BaseModel, Field


class RecognitionOptions(BaseModel):
    analysis_fps: float = Field(
        default=5, ge=1, le=30, description="Frames analysed per second of video."
    )
    input_size: int = Field(
        default=1280,
        ge=320,
        le=2560,
        multiple_of=32,
        description="Long side of the detector's input. Smaller is faster and misses far students.",
    )
    device: Literal["auto", "cpu", "cuda", "mps"] = Field(
        default="auto", description="Where the networks run; auto selects CUDA if available."
    )
    openvino: bool = Field(
        default=True, description="On x86 CPUs, run the detector on OpenVINO instead of PyTorch."
    )
    int8: bool = Field(
        default=True,
        description="On OpenVINO, run the detector in 8-bit integers, which is faster.",
    )
    focus: bool = Field(
        default=True,
        description="Detect in the region of interest around the people, enlarged if small.",
    )
    exact: bool = Field(
        default=False,
        description="Run the detector on every analysed frame, also where nothing has changed.",
    )
    detector: str = Field(
        default="yolo11n-pose.pt",
        description="Ultralytics weights, by path or by name in the models directory.",
    )
    rtmpose: Path | None = Field(
        default=None,
        description="An RTMPose ONNX file: if set, it estimates a pose in each detector box.",
    )
    models_dir: Path | None = Field(
        default=None, description="Directory searched first for the detector's weights."
    )
    cache_dir: Path = Field(
        default=user_cache_path("classpulse"),
        description="Directory for downloaded weights and converted networks.",
    )
    model: Path | None = Field(
        default=None, description="Weights from `classpulse train`; unset, the default model."
    )
    companion_models: list[Path] = Field(
        default=[], description="Weights from `train --task`, replacing the default ones."
    )
    switch_on: list[str] = Field(
        default=[],
        description="Companion recognisers, or single classes of them, that are off by default.",
    )
