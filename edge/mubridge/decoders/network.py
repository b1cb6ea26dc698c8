"""An int8 streaming network in LiteRT.

Its first input is a hop of signal and its first output the logits. Each further output is state,
to be fed to the input at the same position on the next hop. The logits may come as several rows
that round at different points: their mean is finer than one int8 step.
"""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from mubridge.decoders.softmax import softmax

if TYPE_CHECKING:
    from ai_edge_litert.interpreter import Interpreter

    from mubridge.bundle import Bundle

STREAMING_FILE = "streaming.tflite"
# The same network over a whole window, for other runtimes and for `bench` to time beside it.
WINDOW_FILE = "window.tflite"
FLOAT_WINDOW_FILE = "window_float.tflite"
ONNX_WINDOW_FILE = "window_float.onnx"


@contextmanager
def without_banner() -> Iterator[None]:
    """LiteRT announces its delegate on stderr, from C++, and has no switch for it."""
    stderr = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def lite_interpreter(model: bytes) -> "Interpreter":
    with warnings.catch_warnings():
        # JetPack 6 has only Python 3.10, so its users can do nothing about this.
        warnings.filterwarnings("ignore", "ai-edge-litert support for Python", FutureWarning)
        from ai_edge_litert.interpreter import Interpreter

    return Interpreter(model_content=model, num_threads=1)


class StreamingNetwork:
    def __init__(self, bundle: "Bundle", outputs: int) -> None:
        model = lite_interpreter(bundle.files[STREAMING_FILE])
        with without_banner():
            model.allocate_tensors()
        signal, *states_in = model.get_input_details()
        logits, *states_out = model.get_output_details()
        shape = (bundle.hop_samples, bundle.components)
        if tuple(signal["shape"][-2:]) != shape or logits["shape"][-1] != outputs:
            raise ValueError("the network does not fit its classes and channels")
        for state in states_in:
            model.set_tensor(state["index"], np.zeros(state["shape"], np.int8))
        self._set, self._get, self._invoke = model.set_tensor, model.get_tensor, model.invoke
        self._signal, self._logits = signal["index"], logits["index"]
        self._states = [
            (old["index"], new["index"]) for old, new in zip(states_in, states_out, strict=True)
        ]
        self.logit_scale: float = logits["quantization"][0] / int(logits["shape"][0])
        self._input = np.zeros(signal["shape"], np.int8)
        self._counts = self._input.reshape(shape)
        self._rounded = np.zeros(shape)
        self._lowest, self._highest = np.full(shape, -128.0), np.full(shape, 127.0)

    def logits(self, signal: np.ndarray) -> list[float]:
        """One hop on; the result is in units of `logit_scale`."""
        # The spatial matrix has already scaled the signal to int8 counts.
        rounded = np.rint(signal, self._rounded)
        np.minimum(rounded, self._highest, out=rounded)
        self._counts[...] = np.maximum(rounded, self._lowest, out=rounded)
        self._set(self._signal, self._input)
        self._invoke()
        for old, new in self._states:
            self._set(old, self._get(new))
        return list(map(sum, self._get(self._logits).T.tolist()))


class NetworkDecoder(StreamingNetwork):
    def __init__(self, bundle: "Bundle") -> None:
        super().__init__(bundle, len(bundle.classes))

    def step(self, signal: np.ndarray) -> list[float]:
        return softmax(self.logits(signal), self.logit_scale)
