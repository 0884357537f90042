"""Helpers for the tests of the networks."""

import torch

from classpulse.schemas.pipeline.messages import BOX, FEATURES, OBSERVED


def perturb_parameters(module):
    """Add noise: some parameters are initialised to zero, which would hide their terms."""
    for parameter in module.parameters():
        parameter += 0.3 * torch.randn_like(parameter)
    return module.eval()


def make_windows(column_count=FEATURES.start):
    windows = torch.rand(2, 16, column_count)
    windows[..., BOX], windows[..., OBSERVED] = torch.tensor([0.1, 0.1, 0.3, 0.6]), 1
    return windows


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
