"""Each model's .tflite files. A full-window model takes (1, 1, samples, components)."""

import numpy as np

from mubridge.bundle import Bundle
from mubridge.decoders.csp_lda import lda_weights
from mubridge.decoders.network import STREAMING_FILE, WINDOW_FILE
from mubridge_host.tflite import Graph


def _csp_lda(bundle: Bundle) -> dict[str, bytes]:
    graph, weights = Graph(), lda_weights(bundle).real.astype(np.float32)
    window, features = (1, 1, bundle.window_samples, bundle.components), (1, bundle.components)
    signal = graph.activation("signal", window)
    squares = graph.operator(
        "MUL", 1, [signal, signal], graph.activation("squares", window), "MulOptions"
    )
    axes = graph.constant(np.array([1, 2], np.int32))
    power = graph.operator(
        "MEAN", 1, [squares, axes], graph.activation("power", features), "ReducerOptions"
    )
    log_power = graph.operator("LOG", 1, [power], graph.activation("log_power", features))
    logits = graph.operator(
        "FULLY_CONNECTED",
        1,
        [log_power, graph.constant(weights[:, :-1]), graph.constant(weights[:, -1])],
        graph.activation("logits", (1, len(weights))),
        "FullyConnectedOptions",
    )
    return {WINDOW_FILE: graph.serialise([signal], [logits])}


def _network(bundle: Bundle) -> dict[str, bytes]:
    return {name: bundle.files[name] for name in (STREAMING_FILE, WINDOW_FILE)}


TFLITE_MODELS = {
    "csp-lda": _csp_lda,
    "csp-svm": _csp_lda,
    "eegnet": _network,
    "shallow": _network,
    "ensemble": _network,
}
