"""Inference backends for the crop classifier: OpenVINO and PyTorch."""

import math
from pathlib import Path

import numpy as np
import torch

from classpulse.models.card import Card, get_model_path, read_card
from classpulse.models.crop_classifier import CropClassifier
from classpulse.models.recognizer import Recognizer, select_device
from classpulse.perception.crops import CropScorer
from classpulse.perception.runtime.backends import compile_model, uses_openvino
from classpulse.perception.runtime.export import get_or_export_model
from classpulse.schemas.pipeline.skeleton import Floats
from classpulse.schemas.settings import Settings
from classpulse.video.frames import Image


class TorchCropScorer:
    def __init__(self, model_path: Path, device: torch.device) -> None:
        recognizer = Recognizer.load(model_path)
        self.card, self._device = recognizer.card, device
        self._network = CropClassifier.from_compressed(self.card, recognizer.crop_weights)
        self._network.to(device)

    @torch.inference_mode()
    def compute_logits(self, images: Image, coverage: Floats) -> Floats:
        inputs = (torch.from_numpy(array).to(self._device) for array in (images, coverage))
        with torch.autocast(self._device.type, torch.float16, self._device.type == "cuda"):
            return self._network(*inputs).float().cpu().numpy()


class OpenVinoCropScorer:
    """Runs each crop on one core."""

    def __init__(self, card: Card, exported_path: Path, core_count: int) -> None:
        self.card = card
        compiled_model, stream_count = compile_model(exported_path, core_count)
        self._requests = [compiled_model.create_infer_request() for _ in range(2 * stream_count)]

    def compute_logits(self, images: Image, coverage: Floats) -> Floats:
        logits = []
        for start in range(0, len(images), len(self._requests)):
            requests = self._requests[: len(images) - start]
            for index, request in enumerate(requests, start):
                request.start_async([images[index, None], coverage[index, None]])
            for request in requests:
                request.wait()
                logits.append(request.get_output_tensor().data.copy())
        return np.concatenate(logits)


def open_crop_scorer(settings: Settings) -> CropScorer | None:
    """Return the model's crop classifier, or None if the model has none."""
    model_path = get_model_path(settings)
    card = read_card(model_path)
    if card.crop_classifier is None:
        return None
    if not uses_openvino(settings):
        return TorchCropScorer(model_path, select_device(settings.device))
    exported_path = get_or_export_model(settings.cache_dir, None, model_path, int8=False)
    return OpenVinoCropScorer(card, exported_path, math.ceil(settings.reserve_cpus))
