"""Inference backends for the detector: OpenVINO and PyTorch."""

import math
import queue
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from classpulse.models.recognizer import Recognizer, select_device
from classpulse.perception.detection.detector_input import MAX_STRIDE, PADDING_VALUE, DetectorInput
from classpulse.perception.detection.network import TappedDetector
from classpulse.perception.runtime.export import get_or_export_model
from classpulse.schemas.settings import Settings
from classpulse.video.frames import Frame

type OutputDecoder[T] = Callable[[Sequence[DetectorInput], Sequence[Tensor]], list[T]]
"""Maps a batch of inputs and the outputs of TappedDetector to one result per input."""

GPU_PADDING_MULTIPLE = 128
_CPU_BATCH_SIZE = 2
_GPU_BATCH_SIZE = 32
_DEFAULT_MAX_STREAMS = 8


class Backend(Protocol):
    batch_size: int
    device: torch.device

    def run_inference[T](
        self, inputs: Iterable[DetectorInput], decode: OutputDecoder[T]
    ) -> list[T]:
        """Return one result per input. The output tensors are valid only while `decode` runs."""


class TorchBackend:
    """Batches inputs of the same padded shape, across cameras."""

    def __init__(
        self, detector: TappedDetector, device: torch.device, *, padding_multiple: int = MAX_STRIDE
    ) -> None:
        """Input sides are padded to a multiple of `padding_multiple`; raising it merges batches."""
        self.device, self._padding_multiple = device, padding_multiple
        self.batch_size = _CPU_BATCH_SIZE
        self._detector: Callable[[Tensor], tuple[Tensor, ...]] = detector.to(device)
        if device.type == "cuda":
            self.batch_size = _GPU_BATCH_SIZE
            detector.half().to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def run_inference[T](
        self, inputs: Iterable[DetectorInput], decode: OutputDecoder[T]
    ) -> list[T]:
        inputs, indices_by_shape = list(inputs), defaultdict(list)
        for index, detector_input in enumerate(inputs):
            shape = tuple(side + -side % self._padding_multiple for side in detector_input.shape)
            indices_by_shape[shape].append(index)
        results: dict[int, T] = {}
        for shape, indices in indices_by_shape.items():
            batch = [inputs[index] for index in indices]
            outputs = self._detector(self._stack_images(batch, shape))
            results.update(zip(indices, decode(batch, outputs), strict=True))
        return [results[index] for index in range(len(inputs))]

    def _stack_images(self, batch: list[DetectorInput], shape: tuple[int, ...]) -> Tensor:
        """Return (B, H, W, 3) uint8 on the device, padded at the right and bottom to `shape`."""
        size = (len(batch), *shape, 3)
        images = torch.full(size, PADDING_VALUE, dtype=torch.uint8, device=self.device)
        for image, detector_input in zip(images, batch, strict=True):
            crop = torch.as_tensor(detector_input.crop_region())
            image[: crop.shape[0], : crop.shape[1]] = crop
        return images


def compile_model(model_path: Path, core_count: int) -> tuple[Any, int]:
    """Return an OpenVINO model with one stream per core (0: all cores), and the stream count."""
    import openvino

    runtime = openvino.Core()
    _, max_stream_count = runtime.get_property("CPU", "RANGE_FOR_STREAMS")
    stream_count = min(max_stream_count, core_count or _DEFAULT_MAX_STREAMS)
    options = {
        "PERFORMANCE_HINT": "THROUGHPUT",
        # The default is bfloat16 on CPUs that have it, which would make results depend on the CPU.
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": False,
        "NUM_STREAMS": stream_count,
        "INFERENCE_NUM_THREADS": core_count,
    }
    return runtime.compile_model(model_path, "CPU", options), stream_count


def uses_openvino(settings: Settings) -> bool:
    is_cpu = select_device(settings.device).type == "cpu"
    return is_cpu and settings.openvino and find_spec("openvino") is not None


class OpenVinoBackend:
    """Runs each input on one core, which is faster than sharing all cores over a batch."""

    device = torch.device("cpu")

    def __init__(self, model_path: Path, core_count: int = 0) -> None:
        """A `core_count` of 0 uses all cores."""
        compiled_model, stream_count = compile_model(model_path, core_count)
        self.batch_size = 2 * stream_count  # a spare request per stream, so none waits for Python
        self._idle_requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for _ in range(self.batch_size):
            self._idle_requests.put(compiled_model.create_infer_request())
        self._executor = ThreadPoolExecutor(self.batch_size, "detector")
        torch.set_num_threads(1)  # torch's idle threads would spin on the cores that OpenVINO needs
        # OpenVINO's bindings initialize on first use, and deadlock if two threads do so at once.
        blank_frame = Frame(0, np.zeros((MAX_STRIDE, MAX_STRIDE, 3), np.uint8))
        warm_up_input = DetectorInput(blank_frame, (0, 0, MAX_STRIDE, MAX_STRIDE), 1)
        self._run_request(warm_up_input, lambda inputs, _: list(inputs))

    def run_inference[T](
        self, inputs: Iterable[DetectorInput], decode: OutputDecoder[T]
    ) -> list[T]:
        return list(self._executor.map(lambda item: self._run_request(item, decode), inputs))

    @torch.inference_mode()
    def _run_request[T](self, detector_input: DetectorInput, decode: OutputDecoder[T]) -> T:
        image = detector_input.render_image()
        request = self._idle_requests.get()
        try:
            request.start_async([image[None]], share_inputs=True)
            request.wait()
            outputs = [torch.from_numpy(tensor.data) for tensor in request.output_tensors]
            return decode([detector_input], outputs)[0]
        finally:
            self._idle_requests.put(request)


def open_backend(settings: Settings, weights: Path, heads: Path | None) -> Backend:
    """Load the detector with the heads of the model file `heads`, or with raw maps if None."""
    device = select_device(settings.device)
    if not uses_openvino(settings):
        detector = TappedDetector(weights, Recognizer.load(heads) if heads else None)
        padding_multiple = GPU_PADDING_MULTIPLE if device.type == "cuda" else MAX_STRIDE
        return TorchBackend(detector, device, padding_multiple=padding_multiple)
    # Raw maps are for training the heads, which uses the unquantized network.
    int8 = settings.int8 and heads is not None
    model_path = get_or_export_model(settings.cache_dir, weights, heads, int8=int8)
    return OpenVinoBackend(model_path, math.ceil(settings.reserve_cpus))
