"""The training loop of every network."""

import numpy as np
import torch
from torch.nn import functional

from mubridge_host.models.estimator import Progress
from mubridge_host.models.network import Network

BATCH = 64
_EPOCHS = 10
_STEP_LIMITS = (80, 3000)
_NORM_MEMORY_STEPS = 10


def usual_steps(windows: int) -> int:
    return int(np.clip(_EPOCHS * windows // BATCH, *_STEP_LIMITS))


def training_step(
    network: torch.nn.Module,
    optimiser: torch.optim.Optimizer,
    windows: torch.Tensor,
    targets: torch.Tensor,
) -> None:
    optimiser.zero_grad()
    functional.cross_entropy(network(windows), targets).backward()
    optimiser.step()


class Descent:
    """One falling schedule of `steps`, which may be taken in parts and on different windows."""

    def __init__(self, network: Network, steps: int, flip_signs: bool, progress: Progress) -> None:
        self.network = network
        self._steps, self._taken = steps, 0
        self._flip_signs, self._progress = flip_signs, progress
        self._optimiser = torch.optim.AdamW(network.parameters(), lr=0.01, fused=True)
        self._schedule = torch.optim.lr_scheduler.CosineAnnealingLR(self._optimiser, steps)

    def advance(self, inputs: torch.Tensor, targets: np.ndarray, until: float = 1.0) -> None:
        """Train up to that share of the schedule, on batches with the classes in balance."""
        balance = torch.from_numpy(1 / np.bincount(targets)[targets])
        labels = torch.from_numpy(targets).to(inputs.device)
        norms = [part for part in self.network.modules() if isinstance(part, torch.nn.BatchNorm1d)]
        self.network.train()
        while self._taken < until * self._steps:
            # A short training would otherwise end with the made-up first statistics still in.
            for norm in norms:
                norm.momentum = 1 / min(self._taken + 1, _NORM_MEMORY_STEPS)
            batch = torch.multinomial(balance, BATCH, replacement=True).to(inputs.device)
            windows = inputs[batch]
            if self._flip_signs:
                windows *= 2 * torch.randint(2, (BATCH, 1, 1)).to(inputs) - 1
            training_step(self.network, self._optimiser, windows, labels[batch])
            self._schedule.step()
            self._taken += 1
            self._progress(1 / self._steps)
        self.network.eval()
