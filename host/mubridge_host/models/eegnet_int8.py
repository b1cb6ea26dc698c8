"""EEGNet as a wholly int8 graph, in streaming or full-window form.

Both forms have the same layers and integers. The streaming one is given a single hop, and puts
remembered values in front of each layer that looks back. Tensors are (1, 1, time, maps).
"""

import math
from dataclasses import dataclass

import numpy as np

from mubridge_host.models.eegnet_weights import EegNetWeights
from mubridge_host.tflite import Graph, Quantisation, Tensor, schema

_ELU_SATURATES = -4.5  # ELU is within 0.011 of -1 below this, so range spent there is wasted


@dataclass(frozen=True)
class Ranges:
    """The real values that each stage must hold."""

    first: tuple[float, float]
    pooled: tuple[float, float]
    second: tuple[float, float]
    logit: float


class _Layers:
    def __init__(self, streaming: bool) -> None:
        self.graph = Graph()
        self.states_in: list[Tensor] = []
        self.states_out: list[Tensor] = []
        self._streaming = streaming

    def remember(self, new: Tensor, steps: int) -> Tensor:
        if not self._streaming:
            return new
        graph, number = self.graph, len(self.states_in)
        (_, _, fresh, maps), quantisation = new.shape, new.quantisation
        shape = (1, 1, steps, maps)
        old = graph.activation(f"state_in_{number}", shape, quantisation)
        joined = graph.activation(f"joined_{number}", (1, 1, steps + fresh, maps), quantisation)
        kept = graph.activation(f"state_out_{number}", shape, quantisation)
        graph.operator("CONCATENATION", 2, [old, new], joined, "ConcatenationOptions", axis=2)
        bounds = [graph.constant(np.array(v, np.int32)) for v in ((0, 0, fresh, 0), shape)]
        graph.operator("SLICE", 2, [joined, *bounds], kept, "SliceOptions")
        self.states_in.append(old)
        self.states_out.append(kept)
        return joined

    def _parameters(
        self, source: Tensor, kernel: np.ndarray, bias: np.ndarray, axis: int | None
    ) -> list[Tensor]:
        """The source, an int8 kernel scaled along `axis` or as a whole, and an int32 bias."""
        assert source.quantisation
        others = tuple(index for index in range(kernel.ndim) if index != axis)
        peaks = np.maximum(np.abs(kernel).max(others, keepdims=True), 1e-6)
        scales = (peaks / 127).astype(np.float32)
        bias_scales = scales.ravel() * np.float32(source.quantisation.scale)
        counts = np.rint(bias / bias_scales).clip(-(2**30), 2**30)
        return [
            source,
            self.graph.constant(
                np.rint(kernel / scales).astype(np.int8), scales.ravel(), axis or 0
            ),
            self.graph.constant(counts.astype(np.int32), bias_scales),
        ]

    def convolve_elu(
        self,
        name: str,
        new: Tensor,
        kernel: np.ndarray,
        bias: np.ndarray,
        extent: tuple[float, float],
    ) -> Tensor:
        """`kernel` is (maps out, taps, maps in)."""
        maps, taps, _ = kernel.shape
        source = self.remember(new, taps - 1)
        shape = (1, 1, source.shape[2] - taps + 1, maps)
        low, high = max(extent[0], _ELU_SATURATES), extent[1]
        linear = self.graph.operator(
            "CONV_2D",
            3,
            self._parameters(source, kernel[:, None], bias, axis=0),
            self.graph.activation(name, shape, Quantisation.covering(low, high)),
            "Conv2DOptions",
            padding=schema.Padding.VALID,
            strideW=1,
            strideH=1,
        )
        activated = Quantisation.covering(math.expm1(min(low, 0)), high)
        return self.graph.operator(
            "ELU", 1, [linear], self.graph.activation(f"{name}_elu", shape, activated)
        )

    def pool(self, source: Tensor, size: int, extent: tuple[float, float]) -> Tensor:
        """A strided depthwise convolution, since int8 AVERAGE_POOL has no fast kernel."""
        _, _, length, maps = source.shape
        shape = (1, 1, length // size, maps)
        return self.graph.operator(
            "DEPTHWISE_CONV_2D",
            3,
            self._parameters(source, np.full((1, 1, size, maps), 1 / size), np.zeros(maps), axis=3),
            self.graph.activation("pooled", shape, Quantisation.covering(*extent)),
            "DepthwiseConv2DOptions",
            padding=schema.Padding.VALID,
            strideW=size,
            strideH=1,
            depthMultiplier=1,
        )

    def classify(self, new: Tensor, weights: EegNetWeights, steps: int, extent: float) -> Tensor:
        """The mean over time and the dense layer, as one product."""
        source = self.remember(new, steps - 1)
        kernel = np.tile(weights.dense / steps, steps)
        return self.graph.operator(
            "FULLY_CONNECTED",
            4,
            self._parameters(source, kernel, weights.dense_bias, axis=None),
            self.graph.activation("logits", (1, len(kernel)), Quantisation(max(extent, 0.1) / 127)),
            "FullyConnectedOptions",
        )


def build_tflite(
    weights: EegNetWeights, ranges: Ranges, hop_samples: int, window_samples: int, streaming: bool
) -> bytes:
    layers = _Layers(streaming)
    shape = (1, 1, hop_samples if streaming else window_samples, weights.spatial.shape[1])
    signal = layers.graph.activation("signal", shape, Quantisation(1.0))
    # Each pair of convolutions is fused: long depthwise kernels are slow in XNNPACK.
    kernel = weights.temporal[:, :, None] * weights.spatial[:, None, :]
    first = layers.convolve_elu("first", signal, kernel, weights.temporal_bias, ranges.first)
    pooled = layers.pool(first, hop_samples, ranges.pooled)
    kernel = weights.depthwise.T[None] * weights.pointwise[:, None, :]
    second = layers.convolve_elu("second", pooled, kernel, weights.pointwise_bias, ranges.second)
    pooled_steps = (window_samples - weights.temporal.shape[1] + 1) // hop_samples
    steps = pooled_steps - weights.depthwise.shape[1] + 1
    logits = layers.classify(second, weights, steps, ranges.logit)
    return layers.graph.serialise([signal, *layers.states_in], [logits, *layers.states_out])
