"""Training of EEGNet, and its calibration for int8."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch.nn import functional

from mubridge.decoders.eegnet import STREAMING_FILE
from mubridge.errors import MubridgeError
from mubridge.fixed_point import FixedPoint
from mubridge.timing import HOPS_PER_SECOND
from mubridge_host.models.covariance import whitener
from mubridge_host.models.csp_lda import CspLda
from mubridge_host.models.eegnet_int8 import Ranges, build_tflite
from mubridge_host.models.eegnet_network import SEPARABLE_HOPS, TEMPORAL_HOPS, Network
from mubridge_host.models.eegnet_weights import WEIGHTS_FILE, WINDOW_FILE
from mubridge_host.models.estimator import Progress, WindowClassifier

BATCH = 64
_EPOCHS = 10
_STEP_LIMITS = (80, 3000)
_CALIBRATION_WINDOWS = 256
_CLIPPED_SHARE = 1e-4
# The surest windows may saturate: finer steps decide more of the close ones as float does.
_LOGIT_SHARE = 0.8


@contextmanager
def _one_thread() -> Iterator[None]:
    """The network is too small to gain from more, and on a busy machine they stall each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def training_step(
    network: torch.nn.Module,
    optimiser: torch.optim.Optimizer,
    windows: torch.Tensor,
    targets: torch.Tensor,
) -> None:
    optimiser.zero_grad()
    functional.cross_entropy(network(windows), targets).backward()
    optimiser.step()


class EegNet(WindowClassifier):
    """By default it makes about 10 passes over the data, on CUDA if there is such a device."""

    def __init__(
        self,
        rate_hz: int = 125,
        steps: int | None = None,
        dropout: float = 0.25,
        seed: int = 0,
        device: str | None = None,
    ) -> None:
        self.rate_hz = rate_hz
        self.steps = steps
        self.dropout = dropout
        self.seed = seed
        self.device = device

    @_one_thread()
    def _fit(self, windows: np.ndarray, targets: np.ndarray, progress: Progress) -> None:
        hop_samples = self.rate_hz // HOPS_PER_SECOND
        if windows.shape[2] <= (shortest := (TEMPORAL_HOPS + SEPARABLE_HOPS) * hop_samples):
            raise MubridgeError(f"EEGNet needs windows of more than {shortest} samples.")
        has_cuda = torch.cuda.is_available()
        device = torch.device(self.device or ("cuda" if has_cuda else "cpu"))
        if device.type == "cuda" and not has_cuda:
            raise MubridgeError("PyTorch finds no CUDA device here. Use --device cpu.")
        # Neighbouring electrodes are nearly equal, and int8 would round their difference away.
        self.whitener_ = whitener(windows, targets, shrinkage=0.01)
        inputs = self._whiten(windows)
        filters = np.linalg.pinv(self.whitener_, 1e-8) @ CspLda().fit(windows, targets).filters_
        with (
            torch.random.fork_rng([device] if device.type == "cuda" else []),
            torch.backends.cudnn.flags(enabled=True, deterministic=True),
        ):
            torch.manual_seed(self.seed)
            network = Network(inputs.shape[1], len(self.classes_), hop_samples, self.dropout)
            network.start_as_band_power(filters, self.rate_hz)
            self._descend(network.to(device), inputs.to(device), targets, progress)
        self.network_ = network.cpu().eval()
        self._calibrate(inputs[:: max(1, len(inputs) // _CALIBRATION_WINDOWS)])

    def _descend(
        self, network: Network, inputs: torch.Tensor, targets: np.ndarray, progress: Progress
    ) -> None:
        steps = self.steps or int(np.clip(_EPOCHS * len(inputs) // BATCH, *_STEP_LIMITS))
        optimiser = torch.optim.AdamW(network.parameters(), lr=0.01, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        balance = torch.from_numpy(1 / np.bincount(targets)[targets])
        labels = torch.from_numpy(targets).to(inputs.device)
        for _ in range(steps):
            batch = torch.multinomial(balance, BATCH, replacement=True).to(inputs.device)
            # A rhythm's power does not depend on its sign, and nor should the answer.
            signs = 2 * torch.randint(2, (BATCH, 1, 1)).to(inputs) - 1
            training_step(network, optimiser, inputs[batch] * signs, labels[batch])
            schedule.step()
            progress(1 / steps)

    def _whiten(self, windows: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(self.whitener_.T.astype(np.float32) @ windows.astype(np.float32))

    @torch.no_grad()
    def _calibrate(self, inputs: torch.Tensor) -> None:
        def extent(values: torch.Tensor) -> tuple[float, float]:
            low, high = np.quantile(values.numpy(), [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE])
            return float(low), float(high)

        first, pooled, second, logits = self.network_.stages(inputs)
        widest = float((logits - logits.mean(1, keepdim=True)).abs().max())
        self.input_scale_ = extent(inputs.abs())[1] / 127
        self.ranges_ = Ranges(extent(first), extent(pooled), extent(second), _LOGIT_SHARE * widest)
        self.window_samples_ = inputs.shape[2]

    @torch.no_grad()
    def _scores(self, windows: np.ndarray) -> np.ndarray:
        batches = self._whiten(windows).split(4 * BATCH)
        return torch.cat([self.network_(batch) for batch in batches]).double().numpy()

    def deploy(self) -> tuple[FixedPoint, dict[str, bytes]]:
        weights = self.network_.weights(self.input_scale_)
        shape = self.network_.hop_samples, self.window_samples_
        return FixedPoint.quantise(self.whitener_ / self.input_scale_), {
            STREAMING_FILE: build_tflite(weights, self.ranges_, *shape, streaming=True),
            WINDOW_FILE: build_tflite(weights, self.ranges_, *shape, streaming=False),
            WEIGHTS_FILE: weights.to_bytes(),
        }
