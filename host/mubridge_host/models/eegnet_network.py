"""EEGNet (Lawhern et al., 2018), arranged to train quickly and to stream."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from mubridge_host.models.network import (
    DEPTH,
    MAPS,
    TEMPORAL_HOPS,
    Network,
    Start,
    as_array,
    correlate,
    fold,
)
from mubridge_host.models.network_weights import EegNetWeights

SEPARABLE_HOPS = 13


class EegNetNetwork(Network):
    """The published batch normalisation between the first two filters is absorbed by the next."""

    span_hops = TEMPORAL_HOPS + SEPARABLE_HOPS
    scales_each_map = False

    def __init__(self, channels: int, classes: int, hop_samples: int, dropout: float) -> None:
        super().__init__(channels, classes, hop_samples, dropout)
        self.first_norm = nn.BatchNorm1d(MAPS)
        self.depthwise = nn.Conv1d(MAPS, MAPS, SEPARABLE_HOPS, groups=MAPS, bias=False)
        self.pointwise = nn.Conv1d(MAPS, MAPS, 1, bias=False)
        self.second_norm = nn.BatchNorm1d(MAPS)

    @torch.no_grad()
    def start_from(self, starts: Sequence[Start]) -> None:
        super().start_from(starts)
        self.depthwise.weight.fill_(SEPARABLE_HOPS**-0.5)
        self.pointwise.weight[:, :, 0] = torch.eye(MAPS)

    def stages(self, windows: Tensor) -> tuple[Tensor, ...]:
        """The first ELU's input, its pooled output, the second ELU's input, and the logits."""
        first = self.first_norm(self._filter(windows).contiguous())
        pooled = self._mean_by_hop(functional.elu(first))
        # torch's own convolutions take several times as long at these sizes.
        separate = correlate(self.dropout(pooled), self.depthwise.weight[:, 0])
        mix = self.pointwise.weight[:, :, 0].expand(len(windows), -1, -1).bmm
        second = self.second_norm(mix(separate))
        summary = self._summary(functional.elu(second))
        return first, pooled, second, self.dense(self.dropout(summary))

    def _summary(self, maps: Tensor) -> Tensor:
        return maps.mean(2)

    def weights(self, input_scale: float) -> EegNetWeights:
        first_gain, first_bias = fold(self.first_norm)
        second_gain, second_bias = fold(self.second_norm)
        dense, dense_bias = self._dense_arrays()
        return EegNetWeights(
            spatial=as_array(self.spatial) * input_scale,
            temporal=as_array(self.temporal).repeat(DEPTH, 0) * first_gain,
            temporal_bias=first_bias,
            depthwise=as_array(self.depthwise.weight)[:, 0],
            pointwise=as_array(self.pointwise.weight)[:, :, 0] * second_gain,
            pointwise_bias=second_bias,
            dense=dense,
            dense_bias=dense_bias,
        )
