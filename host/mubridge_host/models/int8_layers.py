"""Int8 layers, in streaming or full-window form.

Both forms have the same layers and integers. The streaming one is given a single hop, and puts
remembered values in front of each layer that looks back. Tensors are (1, 1, time, maps).
"""

from collections.abc import Sequence

import numpy as np

from mubridge_host.tflite import Graph, Quantisation, Tensor, schema

#: Copies of the logits, each biased by a further eighth of a step. Their mean has 11 bits.
LOGIT_ROWS = 8


class Layers:
    def __init__(
        self, components: int, hop_samples: int, window_samples: int, streaming: bool
    ) -> None:
        self.hop_samples, self.window_samples = hop_samples, window_samples
        self._streaming = streaming
        self._graph = Graph()
        self._states_in: list[Tensor] = []
        self._states_out: list[Tensor] = []
        self._remembered: dict[tuple[Tensor, int], Tensor] = {}
        shape = (1, 1, hop_samples if streaming else window_samples, components)
        self.signal = self._graph.activation("signal", shape, Quantisation(1.0))

    def _remember(self, new: Tensor, steps: int) -> Tensor:
        """Layers that look equally far back over one tensor share its state."""
        if not self._streaming or not steps:
            return new
        if (new, steps) in self._remembered:
            return self._remembered[new, steps]
        graph, number = self._graph, len(self._states_in)
        (_, _, fresh, maps), quantisation = new.shape, new.quantisation
        shape = (1, 1, steps, maps)
        old = graph.activation(f"state_in_{number}", shape, quantisation)
        joined = graph.activation(None, (1, 1, steps + fresh, maps), quantisation)
        kept = graph.activation(f"state_out_{number}", shape, quantisation)
        graph.operator("CONCATENATION", 2, [old, new], joined, "ConcatenationOptions", axis=2)
        bounds = [graph.constant(np.array(v, np.int32)) for v in ((0, 0, fresh, 0), shape)]
        graph.operator("SLICE", 2, [joined, *bounds], kept, "SliceOptions")
        self._states_in.append(old)
        self._states_out.append(kept)
        self._remembered[new, steps] = joined
        return joined

    def _parameters(
        self, source: Tensor, counts: np.ndarray, scales: np.ndarray, bias: np.ndarray, axis: int
    ) -> list[Tensor]:
        """The source, an int8 kernel with one scale or a scale along `axis`, and an int32 bias."""
        assert source.quantisation
        bias_scales = scales.ravel() * np.float32(source.quantisation.scale)
        bias_counts = np.rint(bias / bias_scales).clip(-(2**30), 2**30)
        return [
            source,
            self._graph.constant(counts.astype(np.int8), scales.ravel(), axis),
            self._graph.constant(bias_counts.astype(np.int32), bias_scales),
        ]

    def convolve(
        self, new: Tensor, kernel: np.ndarray, bias: np.ndarray, output: Quantisation
    ) -> Tensor:
        """`kernel` is (maps out, taps, maps in)."""
        maps, taps, _ = kernel.shape
        source = self._remember(new, taps - 1)
        scales = _scales(np.abs(kernel).max(axis=(1, 2), keepdims=True))
        return self._graph.operator(
            "CONV_2D",
            3,
            self._parameters(source, np.rint(kernel / scales)[:, None], scales, bias, axis=0),
            self._graph.activation(None, (1, 1, source.shape[2] - taps + 1, maps), output),
            "Conv2DOptions",
            padding=schema.Padding.VALID,
            strideW=1,
            strideH=1,
        )

    def apply(self, function: str, source: Tensor, output: Quantisation) -> Tensor:
        """ELU or LOG."""
        result = self._graph.activation(None, source.shape, output)
        return self._graph.operator(function, {"ELU": 1, "LOG": 2}[function], [source], result)

    def square(self, source: Tensor, output: Quantisation) -> Tensor:
        result = self._graph.activation(None, source.shape, output)
        return self._graph.operator("MUL", 2, [source, source], result, "MulOptions")

    def pool(
        self,
        new: Tensor,
        size: int,
        stride: int,
        output: Quantisation,
        gain: np.ndarray | float = 1.0,
        bias: np.ndarray | float = 0.0,
    ) -> Tensor:
        """Each map's mean, times `gain`, plus `bias`. Int8 AVERAGE_POOL has no fast kernel."""
        source = self._remember(new, size - stride)
        _, _, length, maps = source.shape
        scales = _scales(np.full(maps, gain / size))
        counts = np.full((1, 1, size, maps), 127)
        return self._graph.operator(
            "DEPTHWISE_CONV_2D",
            3,
            self._parameters(source, counts, scales, np.full(maps, bias), axis=3),
            self._graph.activation(None, (1, 1, (length - size) // stride + 1, maps), output),
            "DepthwiseConv2DOptions",
            padding=schema.Padding.VALID,
            strideW=stride,
            strideH=1,
            depthMultiplier=1,
        )

    def classify(
        self, new: Tensor, steps: int, dense: np.ndarray, bias: np.ndarray, output: Quantisation
    ) -> Tensor:
        """The mean over time and the dense layer, as one product: (LOGIT_ROWS, classes)."""
        graph, classes = self._graph, len(dense)
        source = self._remember(new, steps - 1)
        scale = _scales(np.abs(dense / steps).max(keepdims=True))
        # Rounding the running sum keeps a weight's error from repeating at every step.
        running = np.rint(np.arange(steps + 1)[:, None] * (dense / steps / scale)[:, None])
        counts = np.diff(running, axis=1).clip(-127, 127).reshape(classes, -1)
        biases = bias + output.scale * np.arange(LOGIT_ROWS)[:, None] / LOGIT_ROWS
        flat = graph.operator(
            "FULLY_CONNECTED",
            4,
            self._parameters(source, np.tile(counts, (LOGIT_ROWS, 1)), scale, biases.ravel(), 0),
            graph.activation(None, (1, biases.size), output),
            "FullyConnectedOptions",
        )
        shape = graph.constant(np.array(biases.shape, np.int32))
        rows = graph.activation(None, biases.shape, output)
        return graph.operator("RESHAPE", 1, [flat, shape], rows)

    def serialise(self, heads: Sequence[Tensor]) -> bytes:
        """The graph whose logits are those of the `heads`, side by side."""
        graph, logits = self._graph, heads[0]
        if len(heads) > 1:
            shape = (LOGIT_ROWS, sum(head.shape[1] for head in heads))
            logits = graph.activation(None, shape, logits.quantisation)
            graph.operator("CONCATENATION", 2, [*heads], logits, "ConcatenationOptions", axis=1)
        graph.rename(logits, "logits")
        return graph.serialise([self.signal, *self._states_in], [logits, *self._states_out])


def _scales(peaks: np.ndarray) -> np.ndarray:
    return (np.maximum(peaks, 1e-6) / 127).astype(np.float32)
