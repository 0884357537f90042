"""Makes two threads call OpenVINO's bindings at once, in the first inferences of a new process."""

import operator
import threading
from functools import partial

import numpy as np

from classpulse.perception.detection.detector_input import DetectorInput
from classpulse.perception.stage import open_estimator
from classpulse.schemas.settings import Settings
from classpulse.video.frames import Frame


def main():
    import openvino  # after classpulse, which disables its telemetry

    estimator = open_estimator(Settings())
    barrier, to_dtype = threading.Barrier(2), openvino.Type.to_dtype

    def to_dtype_under_contention(element_type):
        # The sum runs until the other thread requests the GIL. No bytecode runs between the sum
        # and to_dtype, so this thread still holds the GIL when it enters the bindings.
        hold_gil = partial(sum, range(5_000_000 * barrier.wait()))
        return list(map(operator.call, [hold_gil, partial(to_dtype, element_type)]))[-1]

    openvino.Type.to_dtype = to_dtype_under_contention
    blank_input = DetectorInput(Frame(0, np.zeros((64, 64, 3), np.uint8)), (0, 0, 64, 64), 1)
    print([len(detections) for detections in estimator.estimate_poses([blank_input] * 2)])


if __name__ == "__main__":
    main()
