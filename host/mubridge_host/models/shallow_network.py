"""ShallowConvNet (Schirrmeister et al., 2017), arranged to train quickly and to stream."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mubridge_host.models.network import DEPTH, MAPS, TEMPORAL_HOPS, Network, as_array, fold
from mubridge_host.models.network_weights import POWER_FLOOR, POWER_HOPS, ShallowWeights

_SILENT = 1e-8


class ShallowNetwork(Network):
    span_hops = TEMPORAL_HOPS + POWER_HOPS
    scales_each_map = True
    mean_power: Tensor

    def __init__(self, channels: int, classes: int, hop_samples: int, dropout: float) -> None:
        super().__init__(channels, classes, hop_samples, dropout)
        self.register_buffer("mean_power", torch.ones(MAPS, 1))
        self.norm = nn.BatchNorm1d(MAPS)

    def stages(self, windows: Tensor) -> tuple[Tensor, ...]:
        """The filtered signal, its power by hop and by pool, and the logits."""
        filtered = self._filter(windows)
        by_hop = self._mean_by_hop(filtered * filtered)
        level = self._level(by_hop)
        by_hop = by_hop / level
        power = functional.avg_pool1d(by_hop, POWER_HOPS, 1)
        features = self.norm(torch.log(power + POWER_FLOOR).mean(2))
        if not self.training:  # only calibration reads it
            filtered = filtered * level.rsqrt()
        return filtered, by_hop, power, self.dense(self.dropout(features))

    def _level(self, by_hop: Tensor) -> Tensor:
        """Batch normalisation without centring, done after the square, where it is cheap."""
        if not self.training:
            return self.mean_power
        level = by_hop.mean((0, 2))[:, None] + _SILENT
        self.mean_power.lerp_(level.detach(), self.norm.momentum or 1.0)
        return level

    def weights(self, input_scale: float) -> ShallowWeights:
        gain, bias = fold(self.norm)
        dense, dense_bias = self._dense_arrays()
        spatial = as_array(self.spatial * self.mean_power.rsqrt()) * input_scale
        return ShallowWeights(
            kernel=spatial[:, :, None] * as_array(self.temporal).repeat(DEPTH, 0)[:, None],
            dense=dense * gain.T,
            dense_bias=dense_bias + dense @ bias,
        )
