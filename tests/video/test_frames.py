import numpy as np
import pytest
import torch

from classpulse.video.decoding.device_frames import DeviceFrame
from classpulse.video.files import VideoFile
from classpulse.video.frames import Frame
from classpulse.video.transforms import Transform
from tests.media import write_people_clip


@pytest.mark.parametrize("rotation", [0, 90])
def test_decoded_and_device_frames_match_an_array_frame(tmp_path, rotation):
    clip = write_people_clip(tmp_path / "a.mp4", 0.1, rotation=rotation)
    decoded_frame = next(VideoFile(clip).read_frames(5))
    rotated_rgb = np.rot90(decoded_frame.image, -rotation // 90)[..., ::-1].copy()
    device_frame = DeviceFrame(0, torch.from_numpy(rotated_rgb).permute(2, 0, 1))
    device_frame = device_frame.apply_transform(Transform(-rotation))
    reference, region = Frame(0, decoded_frame.image), (101, 51, 901, 651)

    for frame in (decoded_frame, device_frame):
        assert frame.size == (1280, 720)
        for size in ((200, 150), (1000, 750)):
            actual = np.asarray(frame.resize_region(region, size), int)
            assert np.abs(actual - reference.resize_region(region, size)).mean() < 2
        thumbnails = [item.to_grayscale((128, 72)).ravel() for item in (frame, reference)]
        assert np.corrcoef(*thumbnails)[0, 1] > 0.97
