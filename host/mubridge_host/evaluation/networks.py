"""Training of any PyTorch module that maps (windows, channels, samples) to class scores."""

from collections.abc import Callable

import numpy as np
import torch

from mubridge_host.models.network_descent import BATCH, training_step

LEARNING_RATE = 1e-3


class _Scores(torch.nn.Module):
    """Scales microvolts to about 1, and averages the outputs of a network that gives several."""

    def __init__(self, network: torch.nn.Module, level_uv: float, n_outputs: int) -> None:
        super().__init__()
        self.network, self.level_uv, self.n_outputs = network, level_uv, n_outputs

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        scores = self.network(windows / self.level_uv)
        if (shape := tuple(scores.shape))[:2] != (len(windows), self.n_outputs):
            raise ValueError(f"its output is shaped {shape}, not (windows, {self.n_outputs})")
        return scores.reshape(*shape[:2], -1).mean(2)


def fit_network(
    network: torch.nn.Module, windows: np.ndarray, targets: np.ndarray, epochs: int
) -> Callable[[np.ndarray], np.ndarray]:
    """Returns the trained network as a function from windows to scores."""
    counts = np.bincount(targets)
    level_uv = float(np.median(windows[:: max(1, len(windows) // 1000)].std(axis=2)))
    model = _Scores(network, level_uv, len(counts)).train()
    like = next(model.parameters())
    steps = max(1, epochs * len(windows) // BATCH)
    optimiser = torch.optim.AdamW(model.parameters(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    inputs, labels, balance = map(torch.from_numpy, (windows, targets, 1 / counts[targets]))
    for _ in range(steps):
        batch = torch.multinomial(balance, BATCH, replacement=True)
        training_step(model, optimiser, inputs[batch].to(like), labels[batch].to(like.device))
        schedule.step()
    model.eval()

    def predict(windows: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return model(torch.from_numpy(windows).to(like)).cpu().numpy()

    return predict
