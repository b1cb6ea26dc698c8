"""What the torch networks share: their interface, and their first and last layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from mubridge_host.models.network_weights import Weights

TEMPORAL_FILTERS = 8
DEPTH = 2
MAPS = TEMPORAL_FILTERS * DEPTH
TEMPORAL_HOPS = 6


@dataclass(frozen=True, eq=False)
class Start:
    """A temporal kernel and the (any, channels) spatial filters that go with it."""

    kernel: np.ndarray
    spatial: np.ndarray


class Network(nn.Module):
    """Takes (batch, channels, samples); returns logits.

    Each begins with temporal and spatial filters, and ends in a dense layer on a mean over time.
    """

    #: How many hops one value before that mean depends on.
    span_hops: ClassVar[int]
    #: Whether int8 can give each map of a stage a range of its own.
    scales_each_map: ClassVar[bool]

    def __init__(self, channels: int, classes: int, hop_samples: int, dropout: float) -> None:
        super().__init__()
        self.hop_samples, self.taps = hop_samples, temporal_taps(hop_samples)
        self.spatial = nn.Parameter(torch.randn(MAPS, channels) / channels**0.5)
        self.temporal = nn.Parameter(torch.randn(TEMPORAL_FILTERS, self.taps) / self.taps**0.5)
        self.dense = nn.Linear(MAPS, classes)
        self.dropout = nn.Dropout(dropout)

    @torch.no_grad()
    def start_from(self, starts: Sequence[Start]) -> None:
        """Share the kernels out among `starts`. Maps beyond their spatial filters stay random."""
        shares = np.array_split(np.arange(TEMPORAL_FILTERS), len(starts))
        for start, share in zip(starts, shares, strict=True):
            self.temporal[share] = _unit(start.kernel)
            spatial = _unit(start.spatial[: DEPTH * len(share)])
            self.spatial[DEPTH * share[0] :][: len(spatial)] = spatial
        self.dense.weight.zero_()
        self.dense.bias.zero_()

    def stages(self, windows: Tensor) -> tuple[Tensor, ...]:
        """Each (batch, maps, time) value that int8 needs a range for, and then the logits."""
        raise NotImplementedError

    def weights(self, input_scale: float) -> Weights:
        """For an input that is `input_scale` times smaller than in training."""
        raise NotImplementedError

    def forward(self, windows: Tensor) -> Tensor:
        return self.stages(windows)[-1]

    def _filter(self, windows: Tensor) -> Tensor:
        """Both filters are linear, so mixing channels first is the same function for less work."""
        mix = self.spatial.expand(len(windows), -1, -1).bmm
        if windows.shape[1] > MAPS:
            spectra = _spectra(mix(windows))
        else:  # fewer transforms, and none that needs a gradient
            parts = torch.view_as_real(_spectra(windows)).flatten(2)
            spectra = torch.view_as_complex(mix(parts).unflatten(2, (-1, 2)))
        return _correlated(spectra, windows.shape[2], self.temporal.repeat_interleave(DEPTH, 0))

    def _mean_by_hop(self, values: Tensor) -> Tensor:
        hop = self.hop_samples
        by_hop = values[..., : values.shape[2] // hop * hop].unflatten(2, (-1, hop))
        return by_hop @ by_hop.new_full((hop,), 1 / hop)

    def _dense_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Softmax ignores what all logits share, and int8 has no range to spare for it."""
        dense, bias = as_array(self.dense.weight), as_array(self.dense.bias)
        return dense - dense.mean(axis=0), bias - bias.mean()


def temporal_taps(hop_samples: int) -> int:
    return TEMPORAL_HOPS * hop_samples + 1


def correlate(signals: Tensor, kernels: Tensor) -> Tensor:
    """An unpadded convolution layer along the last axis, by FFT."""
    return _correlated(_spectra(signals), signals.shape[-1], kernels)


def _spectra(signals: Tensor) -> Tensor:
    return torch.fft.rfft(signals, 1 << (signals.shape[-1] - 1).bit_length())


def _correlated(spectra: Tensor, samples: int, kernels: Tensor) -> Tensor:
    product = spectra * torch.fft.rfft(kernels, 2 * (spectra.shape[-1] - 1)).conj()
    return torch.fft.irfft(product)[..., : samples - kernels.shape[-1] + 1]


def _unit(rows: np.ndarray) -> Tensor:
    return torch.tensor(rows / np.linalg.norm(rows, axis=-1, keepdims=True)).float()


def as_array(tensor: Tensor | None) -> np.ndarray:
    assert tensor is not None
    return tensor.detach().cpu().double().numpy()


def fold(norm: nn.BatchNorm1d) -> tuple[np.ndarray, np.ndarray]:
    """The (maps, 1) gain and the bias that stand for a trained batch normalisation."""
    gain = as_array(norm.weight) / np.sqrt(as_array(norm.running_var) + norm.eps)
    return gain[:, None], as_array(norm.bias) - gain * as_array(norm.running_mean)
