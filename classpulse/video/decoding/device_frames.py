"""Frames stored as tensors on the device that decoded them."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from classpulse.video.frames import Frame, Image, Region


class DeviceFrame(Frame):
    def __init__(self, t: float, rgb: Tensor) -> None:
        """`rgb`: (3, height, width) uint8. It is copied, because decoders reuse their buffers."""
        self.t = t
        self._bgr = rgb.flip(0)
        self.size = (self._bgr.shape[2], self._bgr.shape[1])

    @property
    def image(self) -> Image:
        return np.ascontiguousarray(self._bgr.permute(1, 2, 0).cpu().numpy())

    def to_grayscale(self, size: tuple[int, int]) -> Image:
        green = self._bgr[None, 1:2].float()  # approximates luma at a third of the cost
        return functional.adaptive_avg_pool2d(green, size[::-1])[0, 0].round().byte().cpu().numpy()

    def resize_region(self, region: Region, size: tuple[int, int]) -> Tensor:
        left, top, right, bottom = region
        crop = self._bgr[None, :, top:bottom, left:right].float()
        mode = "area" if 2 * size[0] < right - left else "bilinear"
        resized = functional.interpolate(crop, size[::-1], mode=mode)
        return resized[0].round_().to(torch.uint8).permute(1, 2, 0)
