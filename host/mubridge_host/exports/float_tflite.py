"""A bundle's networks as one float, full-window .tflite: the plain way to run them on LiteRT.

Its input is `window.tflite`'s, and its output one row of the same logits.
"""

import numpy as np

from mubridge.bundle import Bundle
from mubridge_host.models import network_weights
from mubridge_host.models.network_weights import EegNetWeights, Weights
from mubridge_host.tflite import Graph, Tensor, schema


class _Layers(Graph):
    """Tensors are (1, 1, time, maps)."""

    def _floats(self, *arrays: np.ndarray) -> list[Tensor]:
        return [self.constant(array.astype(np.float32)) for array in arrays]

    def convolve(self, source: Tensor, kernel: np.ndarray, bias: np.ndarray) -> Tensor:
        """`kernel` is (maps out, taps, maps in)."""
        maps, taps, _ = kernel.shape
        inputs = [source, *self._floats(kernel[:, None], bias)]
        output = self.activation(None, (1, 1, source.shape[2] - taps + 1, maps))
        settings = {"padding": schema.Padding.VALID, "strideW": 1, "strideH": 1}
        return self.operator("CONV_2D", 1, inputs, output, "Conv2DOptions", **settings)

    def pool(self, source: Tensor, size: int, stride: int) -> Tensor:
        _, _, length, maps = source.shape
        output = self.activation(None, (1, 1, (length - size) // stride + 1, maps))
        settings = {"filterWidth": size, "strideW": stride, "filterHeight": 1, "strideH": 1}
        settings["padding"] = schema.Padding.VALID
        return self.operator("AVERAGE_POOL_2D", 1, [source], output, "Pool2DOptions", **settings)

    def apply(self, function: str, *operands: Tensor, options: str | None = None) -> Tensor:
        output = self.activation(None, operands[0].shape)
        return self.operator(function, 1, [*operands], output, options)

    def logits(self, signal: Tensor, weights: Weights, hop: int) -> Tensor:
        if isinstance(weights, EegNetWeights):
            # Fused as in the int8 graph, so that the comparison does not rest on a slow layout.
            kernel = weights.temporal[:, :, None] * weights.spatial[:, None, :]
            first = self.apply("ELU", self.convolve(signal, kernel, weights.temporal_bias))
            kernel = weights.depthwise.T[None] * weights.pointwise[:, None, :]
            second = self.convolve(self.pool(first, hop, hop), kernel, weights.pointwise_bias)
            maps = self.apply("ELU", second)
        else:
            kernel = weights.kernel.transpose(0, 2, 1)
            filtered = self.convolve(signal, kernel, np.zeros(len(kernel)))
            squares = self.apply("MUL", filtered, filtered, options="MulOptions")
            power = self.pool(squares, network_weights.POWER_HOPS * hop, hop)
            floor = self._floats(np.array([network_weights.POWER_FLOOR]))
            maps = self.apply("LOG", self.apply("ADD", power, *floor, options="AddOptions"))
        mean = self.pool(maps, maps.shape[2], 1)
        inputs = [mean, *self._floats(weights.dense, weights.dense_bias)]
        output = self.activation(None, (1, len(weights.dense)))
        return self.operator("FULLY_CONNECTED", 1, inputs, output, "FullyConnectedOptions")


def float_tflite(bundle: Bundle) -> bytes:
    graph = _Layers()
    signal = graph.activation("signal", (1, 1, bundle.window_samples, bundle.components))
    networks = network_weights.from_bytes(bundle.files[network_weights.WEIGHTS_FILE])
    heads = [graph.logits(signal, weights, bundle.hop_samples) for weights in networks]
    logits = heads[0]
    if len(heads) > 1:
        logits = graph.activation(None, (1, sum(head.shape[1] for head in heads)))
        graph.operator("CONCATENATION", 1, heads, logits, "ConcatenationOptions", axis=1)
    graph.rename(logits, "logits")
    return graph.serialise([signal], [logits])
