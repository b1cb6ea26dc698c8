"""braindecode's networks, trained for as many batches of 64 as the recipes train theirs."""

from typing import Any

import numpy as np
import torch
from braindecode.models import EEGNetv4, ShallowFBCSPNet
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import train_test_split

BATCH = 64


def batches(windows: int) -> int:
    """Ten epochs, within limits."""
    return int(np.clip(10 * windows // BATCH, 80, 3000))


class Network:
    def __init__(self, architecture: Any, windows: np.ndarray, classes: int, steps: int) -> None:
        torch.manual_seed(0)
        self.scale = windows.std()
        self.model = architecture(
            windows.shape[1], classes, n_times=windows.shape[2], final_conv_length="auto"
        )
        self.optimiser = torch.optim.AdamW(self.model.parameters(), lr=0.01)
        self.schedule = torch.optim.lr_scheduler.CosineAnnealingLR(self.optimiser, steps)

    def train(self, windows: np.ndarray, labels: np.ndarray, steps: int) -> "Network":
        inputs, targets = torch.tensor(windows / self.scale).float(), torch.tensor(labels).long()
        balance = torch.tensor(1 / np.bincount(labels)[labels])
        self.model.train()
        for _ in range(steps):
            batch = torch.multinomial(balance, BATCH, replacement=True)
            self.optimiser.zero_grad()
            torch.nn.functional.cross_entropy(self.model(inputs[batch]), targets[batch]).backward()
            self.optimiser.step()
            self.schedule.step()
        return self

    @torch.no_grad()
    def probabilities(self, windows: np.ndarray) -> np.ndarray:
        inputs = torch.tensor(windows / self.scale).float()
        self.model.eval()
        return torch.cat([self.model(part) for part in inputs.split(BATCH)]).softmax(1).numpy()


def eegnet(windows: np.ndarray, labels: np.ndarray, tested: np.ndarray) -> np.ndarray:
    steps = batches(len(labels))
    network = Network(EEGNetv4, windows, labels.max() + 1, steps).train(windows, labels, steps)
    return network.probabilities(tested).argmax(axis=1)


def hierarchy(windows: np.ndarray, labels: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """Standing or moving, then which way. Class 0 is standing."""
    moving = labels > 0
    first = _vote(windows, moving.astype(int), tested) * [1, labels.max()]
    second = _vote(windows[moving], labels[moving] - 1, tested)
    return np.hstack([first[:, :1], first[:, 1:] * second]).argmax(axis=1)


def _vote(windows: np.ndarray, labels: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """Each member is weighed halfway through, on a fifth that it has not seen yet."""
    classes, steps = labels.max() + 1, batches(len(labels)) // 2
    kept, held = train_test_split(
        np.arange(len(labels)), test_size=0.2, stratify=labels, random_state=0
    )
    votes, merits = [], []
    for architecture in (EEGNetv4, ShallowFBCSPNet):
        network = Network(architecture, windows, classes, steps)
        network.train(windows[kept], labels[kept], steps // 2)
        guessed = network.probabilities(windows[held]).argmax(axis=1)
        merits.append(0.1 + max(0, balanced_accuracy_score(labels[held], guessed) - 1 / classes))
        votes.append(network.train(windows, labels, steps - steps // 2).probabilities(tested))
    return np.average(votes, axis=0, weights=merits)


def cross_predict(
    model: Any, windows: np.ndarray, labels: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    predicted = np.empty(len(labels), int)
    for fold in np.unique(folds):
        tested = folds == fold
        predicted[tested] = model(windows[~tested], labels[~tested], windows[tested])
    return predicted
