"""Trained networks as one wholly int8 graph, with ranges taken from their training windows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mubridge_host.models.int8_layers import Layers
from mubridge_host.models.network_weights import (
    POWER_FLOOR,
    POWER_HOPS,
    EegNetWeights,
    ShallowWeights,
    Weights,
)
from mubridge_host.tflite import Quantisation, Tensor

_ELU_SATURATES = -4.5  # ELU is within 0.011 of -1 below this, so range spent there is wasted
# Later EEG outgrows the training windows, and two saturated logits would tie.
_LOGIT_HEADROOM = 1.5


@dataclass(frozen=True, eq=False)
class Calibrated:
    weights: Weights
    extents: Sequence[np.ndarray]  #: low and high of each stage before the logits
    widest_logit: float


def _eegnet(
    layers: Layers, weights: EegNetWeights, extents: Sequence[np.ndarray], logits: Quantisation
) -> Tensor:
    def convolve_elu(
        source: Tensor, kernel: np.ndarray, bias: np.ndarray, extent: np.ndarray
    ) -> Tensor:
        low, high = max(extent[0], _ELU_SATURATES), extent[1]
        linear = layers.convolve(source, kernel, bias, Quantisation.covering(low, high))
        return layers.apply("ELU", linear, Quantisation.covering(math.expm1(min(low, 0)), high))

    hop = layers.hop_samples
    # Each pair of convolutions is fused: long depthwise kernels are slow in XNNPACK.
    kernel = weights.temporal[:, :, None] * weights.spatial[:, None, :]
    first = convolve_elu(layers.signal, kernel, weights.temporal_bias, extents[0])
    pooled = layers.pool(first, hop, hop, Quantisation.covering(*extents[1]))
    kernel = weights.depthwise.T[None] * weights.pointwise[:, None, :]
    second = convolve_elu(pooled, kernel, weights.pointwise_bias, extents[2])
    steps = (layers.window_samples - weights.temporal.shape[1] + 1) // hop - kernel.shape[1] + 1
    return layers.classify(second, steps, weights.dense, weights.dense_bias, logits)


def _shallow(
    layers: Layers, weights: ShallowWeights, extents: Sequence[np.ndarray], logits: Quantisation
) -> Tensor:
    """Squares span the most range, so each map is scaled to fill int8 at every stage.

    The log turns those gains into a constant, which the dense layer's bias takes back.
    """
    amplitude, hop_power, power = (np.abs(extent).max(axis=0) + POWER_FLOOR for extent in extents)
    hop, unit = layers.hop_samples, Quantisation.covering(0, 1)
    kernel = weights.kernel.transpose(0, 2, 1) / amplitude[:, None, None]
    filtered = layers.convolve(layers.signal, kernel, np.zeros(len(kernel)), Quantisation(1 / 127))
    by_hop = layers.pool(layers.square(filtered, unit), hop, hop, unit, amplitude**2 / hop_power)
    pooled = layers.pool(by_hop, POWER_HOPS, 1, unit, hop_power / power, POWER_FLOOR / power)
    log_power = layers.apply("LOG", pooled, Quantisation.covering(math.log(unit.scale / 2), 0))
    steps = (layers.window_samples - kernel.shape[1] + 1) // hop - POWER_HOPS + 1
    bias = weights.dense_bias + weights.dense @ np.log(power)
    return layers.classify(log_power, steps, weights.dense, bias, logits)


def build_tflite(networks: Sequence[Calibrated], layers: Layers) -> bytes:
    widest = max(0.1, *(network.widest_logit for network in networks))
    logits = Quantisation(_LOGIT_HEADROOM * widest / 127)
    return layers.serialise(
        [
            _eegnet(layers, each.weights, each.extents, logits)
            if isinstance(each.weights, EegNetWeights)
            else _shallow(layers, each.weights, each.extents, logits)
            for each in networks
        ]
    )
