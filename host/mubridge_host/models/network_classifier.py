"""What every network model does around its training: whitening, calibration and deployment."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

import numpy as np
import torch

from mubridge.decoders.network import STREAMING_FILE, WINDOW_FILE
from mubridge.errors import MubridgeError
from mubridge.fixed_point import FixedPoint
from mubridge.timing import HOPS_PER_SECOND
from mubridge_host.models import network_weights
from mubridge_host.models.covariance import whitener
from mubridge_host.models.estimator import Progress, WindowClassifier
from mubridge_host.models.int8_layers import Layers
from mubridge_host.models.int8_networks import Calibrated, build_tflite
from mubridge_host.models.network import Network, Start, temporal_taps
from mubridge_host.models.network_descent import BATCH, Descent, usual_steps
from mubridge_host.models.network_start import RHYTHMS_FROM_HZ, first_filters

_CALIBRATION_WINDOWS = 256
_CLIPPED_SHARE = 1e-4


@contextmanager
def _one_thread() -> Iterator[None]:
    """The network is too small to gain from more, and on a busy machine they stall each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _extent(values: torch.Tensor, each_map: bool = False) -> np.ndarray:
    shares = [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE]
    return np.quantile(values.numpy(), shares, axis=(0, 2) if each_map else None).astype(float)


@torch.no_grad()
def logits_of(network: Network, inputs: torch.Tensor) -> np.ndarray:
    return torch.cat([network(batch) for batch in inputs.split(4 * BATCH)]).cpu().double().numpy()


class NetworkClassifier(WindowClassifier):
    """By default it makes about 10 passes over the data, on CUDA if there is such a device.

    `band_hz` says what the windows were filtered to.
    """

    architectures: ClassVar[tuple[type[Network], ...]]

    def __init__(
        self,
        rate_hz: int = 125,
        steps: int | None = None,
        dropout: float = 0.25,
        seed: int = 0,
        device: str | None = None,
        band_hz: tuple[float, float] = (8.0, 30.0),
    ) -> None:
        self.rate_hz = rate_hz
        self.steps = steps
        self.dropout = dropout
        self.seed = seed
        self.device = device
        self.band_hz = band_hz

    @property
    def _hop_samples(self) -> int:
        return self.rate_hz // HOPS_PER_SECOND

    @_one_thread()
    def _fit(self, windows: np.ndarray, targets: np.ndarray, progress: Progress) -> None:
        shortest = max(each.span_hops for each in self.architectures) * self._hop_samples
        if windows.shape[2] <= shortest:
            raise MubridgeError(f"This model needs windows of more than {shortest} samples.")
        has_cuda = torch.cuda.is_available()
        device = torch.device(self.device or ("cuda" if has_cuda else "cpu"))
        if device.type == "cuda" and not has_cuda:
            raise MubridgeError("PyTorch finds no CUDA device here. Use --device cpu.")
        self.whitener_ = self._input_matrix(windows, targets)
        inputs = self._whiten(windows)
        with (
            torch.random.fork_rng([device] if device.type == "cuda" else []),
            torch.backends.cudnn.flags(enabled=True, deterministic=True),
        ):
            # Not `torch.manual_seed`, which also seeds the GPUs whose state is not put back.
            torch.default_generator.manual_seed(self.seed)
            if device.type == "cuda":
                with torch.cuda.device(device):
                    torch.cuda.manual_seed(self.seed)
            networks = self._train(inputs.to(device), targets, progress)
        self.networks_ = [network.cpu() for network in networks]
        self._calibrate(inputs[:: max(1, len(inputs) // _CALIBRATION_WINDOWS)])

    def _input_matrix(self, windows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Neighbouring electrodes are nearly equal, and int8 would round their difference away."""
        return whitener(windows, targets, shrinkage=0.01)

    def _train(
        self, inputs: torch.Tensor, targets: np.ndarray, progress: Progress
    ) -> list[Network]:
        starts = self._first_filters(inputs, targets)
        (descent,) = self._begin(starts, inputs, len(self.classes_), 1.0, progress)
        descent.advance(inputs, targets)
        return [descent.network]

    def _first_filters(self, inputs: torch.Tensor, targets: np.ndarray) -> list[Start]:
        taps = temporal_taps(self._hop_samples)
        return first_filters(inputs.cpu(), targets, self.rate_hz, taps, self.band_hz)

    def _begin(
        self,
        starts: list[Start],
        inputs: torch.Tensor,
        outcomes: int,
        step_share: float,
        progress: Progress,
    ) -> list[Descent]:
        """A new network of each architecture, with that share of the steps usual for `inputs`."""
        networks = self._new_networks(starts, inputs, outcomes)
        # A rhythm's power does not depend on its sign, but a slow wave's meaning does.
        flip_signs = self.band_hz[0] >= RHYTHMS_FROM_HZ
        steps = self.steps or round(step_share * usual_steps(len(inputs)))
        return [Descent(each.to(inputs.device), steps, flip_signs, progress) for each in networks]

    def _new_networks(
        self, starts: list[Start], inputs: torch.Tensor, outcomes: int
    ) -> list[Network]:
        shape = inputs.shape[1], outcomes, self._hop_samples
        networks = [architecture(*shape, self.dropout) for architecture in self.architectures]
        for network in networks:
            network.start_from(starts)
        return networks

    def _whiten(self, windows: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(self.whitener_.T.astype(np.float32) @ windows.astype(np.float32))

    @torch.no_grad()
    def _calibrate(self, inputs: torch.Tensor) -> None:
        self.input_scale_ = float(_extent(inputs.abs())[1]) / 127
        self.window_samples_ = inputs.shape[2]
        self.calibrated_ = []
        for network in self.networks_:
            *stages, logits = network.stages(inputs)
            extents = [_extent(stage, network.scales_each_map) for stage in stages]
            widest = float((logits - logits.mean(1, keepdim=True)).abs().max())
            self.calibrated_.append(Calibrated(network.weights(self.input_scale_), extents, widest))

    def _scores(self, windows: np.ndarray) -> np.ndarray:
        return logits_of(self.networks_[0], self._whiten(windows))

    def deploy(self) -> tuple[FixedPoint, dict[str, bytes]]:
        shape = len(self.whitener_), self._hop_samples, self.window_samples_
        networks = self.calibrated_
        return FixedPoint.quantise(self.whitener_ / self.input_scale_), {
            STREAMING_FILE: build_tflite(networks, Layers(*shape, streaming=True)),
            WINDOW_FILE: build_tflite(networks, Layers(*shape, streaming=False)),
            network_weights.WEIGHTS_FILE: network_weights.to_bytes([n.weights for n in networks]),
        }
