"""EEGNet (Lawhern et al., 2018), arranged to train quickly and to stream."""

import numpy as np
import torch
from scipy.signal import firwin
from torch import Tensor, nn
from torch.nn import functional

from mubridge_host.models.eegnet_weights import EegNetWeights

TEMPORAL_FILTERS = 8
DEPTH = 2
MAPS = TEMPORAL_FILTERS * DEPTH
TEMPORAL_HOPS = 6
SEPARABLE_HOPS = 13
_BANDS_HZ = ((7, 14), (13, 30))


class Network(nn.Module):
    """Takes (batch, channels, samples); returns logits.

    The published network filters every channel in time and then mixes channels. Both steps are
    linear, so mixing first is the same function, on 16 signals instead of 8 for each channel.
    The batch normalisation between them is absorbed by the one that follows.
    """

    def __init__(self, channels: int, classes: int, hop_samples: int, dropout: float) -> None:
        super().__init__()
        taps = TEMPORAL_HOPS * hop_samples + 1
        self.hop_samples = hop_samples
        self.spatial = nn.Parameter(torch.randn(MAPS, channels) / channels**0.5)
        self.temporal = nn.Parameter(torch.randn(TEMPORAL_FILTERS, taps) / taps**0.5)
        self.first_norm = nn.BatchNorm1d(MAPS)
        self.depthwise = nn.Conv1d(MAPS, MAPS, SEPARABLE_HOPS, groups=MAPS, bias=False)
        self.pointwise = nn.Conv1d(MAPS, MAPS, 1, bias=False)
        self.second_norm = nn.BatchNorm1d(MAPS)
        self.dense = nn.Linear(MAPS, classes)
        self.dropout = nn.Dropout(dropout)

    @torch.no_grad()
    def start_as_band_power(self, filters: np.ndarray, rate_hz: int) -> None:
        """Begin as a detector of mu and beta power in these (channels, any) spatial filters.

        From random weights, a few dozen trials give a result that depends much on the seed.
        """
        half, taps = MAPS // len(_BANDS_HZ), self.temporal.shape[1]
        spatial = torch.from_numpy(filters.T[:half] / np.linalg.norm(filters, axis=0)[:half, None])
        for index, band in enumerate(_BANDS_HZ):
            kernel = torch.from_numpy(firwin(taps, band, pass_zero=False, fs=rate_hz))
            self.temporal.chunk(len(_BANDS_HZ))[index][:] = kernel / kernel.norm()
            self.spatial.chunk(len(_BANDS_HZ))[index][: len(spatial)] = spatial
        self.depthwise.weight.fill_(SEPARABLE_HOPS**-0.5)
        self.pointwise.weight[:, :, 0] = torch.eye(MAPS)
        self.dense.weight.zero_()

    def stages(self, windows: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The first ELU's input, its pooled output, the second ELU's input, and the logits."""
        samples, taps = windows.shape[2], self.temporal.shape[1]
        size = 1 << (samples - 1).bit_length()
        mixed = torch.fft.rfft(self.spatial.expand(len(windows), -1, -1).bmm(windows), size)
        kernels = torch.fft.rfft(self.temporal.repeat_interleave(DEPTH, 0), size).conj()
        filtered = torch.fft.irfft(mixed * kernels, size)[..., : samples - taps + 1]
        first = self.first_norm(filtered.contiguous())
        whole_hops = first.shape[2] // self.hop_samples * self.hop_samples
        by_hop = functional.elu(first)[..., :whole_hops].unflatten(2, (-1, self.hop_samples))
        pooled = by_hop @ by_hop.new_full((self.hop_samples,), 1 / self.hop_samples)
        second = self.second_norm(self.pointwise(self.depthwise(self.dropout(pooled))))
        return first, pooled, second, self.dense(self.dropout(functional.elu(second).mean(2)))

    def forward(self, windows: Tensor) -> Tensor:
        return self.stages(windows)[-1]

    def weights(self, input_scale: float) -> EegNetWeights:
        """For an input that is `input_scale` times smaller than in training."""
        first_gain, first_bias = _fold(self.first_norm)
        second_gain, second_bias = _fold(self.second_norm)
        dense, dense_bias = _array(self.dense.weight), _array(self.dense.bias)
        return EegNetWeights(
            spatial=_array(self.spatial) * input_scale,
            temporal=_array(self.temporal).repeat(DEPTH, 0) * first_gain,
            temporal_bias=first_bias,
            depthwise=_array(self.depthwise.weight)[:, 0],
            pointwise=_array(self.pointwise.weight)[:, :, 0] * second_gain,
            pointwise_bias=second_bias,
            # Softmax ignores what all logits share, and int8 has no range to spare for it.
            dense=dense - dense.mean(axis=0),
            dense_bias=dense_bias - dense_bias.mean(),
        )


def _array(tensor: Tensor | None) -> np.ndarray:
    assert tensor is not None
    return tensor.detach().cpu().double().numpy()


def _fold(norm: nn.BatchNorm1d) -> tuple[np.ndarray, np.ndarray]:
    gain = _array(norm.weight) / np.sqrt(_array(norm.running_var) + norm.eps)
    return gain[:, None], _array(norm.bias) - gain * _array(norm.running_mean)
