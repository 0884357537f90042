"""Mixed precision, for training only: inference must give the same result on every CPU."""

import torch


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def enable_autocast(device: torch.device) -> torch.autocast:
    """Return a context that computes in bfloat16 on hardware that supports it."""
    return torch.autocast(device.type, torch.bfloat16, has_bfloat16(device))
