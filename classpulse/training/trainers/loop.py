"""The resumable training loop that all networks share."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from classpulse.schemas.atomic_files import replace_atomically
from classpulse.training.precision import enable_autocast, has_bfloat16
from classpulse.training.progress import report_progress

CHECKPOINT_INTERVAL_SECONDS = 30
MIN_STEPS = 10
WARMUP_FRACTION, DECAY_FRACTION = 0.1, 0.7
"""The learning rate rises linearly over the first of these, and falls over the last."""


@dataclass(frozen=True)
class TrainingConfig:
    checkpoint_name: str
    """The checkpoint's file stem. Changing it stops runs of earlier releases from resuming."""
    step_count: int
    """At an effort of 1."""
    learning_rate: float
    weight_decay: float
    max_gradient_norm: float = 5.0


@dataclass(frozen=True)
class Trainer:
    """Seeds each step by its index, so a resumed run gives the weights of an uninterrupted one."""

    directory: Path
    seed: int
    effort: float
    device: torch.device

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if has_bfloat16(self.device) else torch.float32

    def fit_network(
        self,
        network: nn.Module,
        compute_loss: Callable[[np.random.Generator], Tensor],
        config: TrainingConfig,
        parameter_groups: list[dict[str, Any]] | None = None,
    ) -> None:
        """Train `network` in place, and freeze it. `compute_loss` samples its batch itself.

        `parameter_groups` may override the learning rate and weight decay of `config`.
        """
        step_count = max(MIN_STEPS, round(config.step_count * self.effort))
        network.to(self.device).train().requires_grad_(True)
        optimizer = torch.optim.AdamW(
            parameter_groups or network.parameters(),
            config.learning_rate,
            weight_decay=config.weight_decay,
            fused=True,
        )
        peak_rates = [group["lr"] for group in optimizer.param_groups]
        checkpoint_path = self.directory / f"{config.checkpoint_name}.checkpoint"
        first_step, saved_at = 0, time.monotonic()
        if checkpoint_path.exists():
            first_step, network_state, optimizer_state = torch.load(
                checkpoint_path, self.device, weights_only=True
            )
            network.load_state_dict(network_state)
            optimizer.load_state_dict(optimizer_state)
        description = f"{self.directory.name}: {type(network).__name__}"
        steps = range(first_step, step_count)
        for step in report_progress(steps, description, step_count, first_step):
            rng = np.random.default_rng([self.seed, step])
            torch.manual_seed(rng.integers(2**31))
            progress = (step + 1) / step_count
            factor = min(progress / WARMUP_FRACTION, (1.01 - progress) / DECAY_FRACTION, 1)
            for group, peak_rate in zip(optimizer.param_groups, peak_rates, strict=True):
                group["lr"] = peak_rate * factor
            with enable_autocast(self.device):
                loss = compute_loss(rng)
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), config.max_gradient_norm)
            optimizer.step()
            if step + 1 == step_count or time.monotonic() - saved_at > CHECKPOINT_INTERVAL_SECONDS:
                checkpoint = (step + 1, network.state_dict(), optimizer.state_dict())
                with replace_atomically(checkpoint_path) as temporary_path:
                    torch.save(checkpoint, temporary_path)
                saved_at = time.monotonic()
        network.eval().requires_grad_(False)
