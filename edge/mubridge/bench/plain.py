"""A bundle's model as it is usually run: afresh over the whole window, every hop.

Each has our front end before it, so only the decoder differs.
"""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mubridge.bundle import Bundle
from mubridge.decoders import network
from mubridge.decoders.csp_lda import lda_weights
from mubridge.decoders.imported import ImportedDecoder
from mubridge.decoders.imported_runtimes import (
    CPU_PROVIDER,
    ONNX_FILE,
    OnnxNetwork,
    onnx_providers,
)
from mubridge.decoders.recentring import Reference
from mubridge.decoders.riemann import RiemannModel, loading
from mubridge.decoders.sliding import sliding_window
from mubridge.decoders.softmax import softmax
from mubridge.decoders.whole_window import window_network
from mubridge.errors import MubridgeError
from mubridge.stopwatch import Step, behind_front_end

log = logging.getLogger("mubridge")

#: A decoder, and the spatial matrix that its front end needs.
_Decoder = tuple[Step, np.ndarray]
#: A runtime's name, and how to start the model on it.
_Candidate = tuple[str, Callable[[], _Decoder]]


def plain_steps(bundle: Bundle, source_hz: float) -> tuple[dict[str, Step], list[str]]:
    """The step on each runtime, and a note for each that is left out."""
    steps, notes = {}, []
    for candidate in _candidates(bundle):
        if isinstance(candidate, str):
            notes.append(candidate)
            continue
        runtime, start = candidate
        try:
            decode, spatial = start()
            decode(np.ones((bundle.hop_samples, spatial.shape[1])))
        except (MubridgeError, ValueError) as error:
            log.warning("%s: %s", runtime, error)  # not in the note, since it may quote a path
            notes.append(f"{runtime} is left out: it could not run the whole model by itself.")
        else:
            steps[runtime] = behind_front_end(decode, bundle, spatial, source_hz)
    return steps, notes


def _candidates(bundle: Bundle) -> Iterator[_Candidate | str]:
    files = bundle.files
    if bundle.wavelet:
        yield "A bundle with wavelet denoising already runs over its whole window."
    elif bundle.model in _RECOMPUTED:
        yield "NumPy", partial(_recomputed, bundle)
        yield f"A {bundle.model} bundle holds no graph for LiteRT or ONNX Runtime."
    elif network.STREAMING_FILE in files:
        graphs = {"LiteRT int8": network.WINDOW_FILE, "LiteRT fp32": network.FLOAT_WINDOW_FILE}
        for runtime, name in graphs.items():
            if name in files:
                yield runtime, partial(_on_litert, bundle, name)
        if not {network.FLOAT_WINDOW_FILE, network.ONNX_WINDOW_FILE} <= set(files):
            yield "This bundle lacks the float graphs. Train it again, with mubridge[deep]."
        elif not find_spec("onnxruntime"):
            yield "ONNX Runtime is not installed. mubridge[onnx] adds it."
        else:
            for provider in onnx_providers():
                yield _named(provider), partial(_on_onnx_runtime, bundle, provider)
    else:
        yield "An imported network already runs over its whole window."
        for provider in onnx_providers() if ONNX_FILE in files else ():
            if provider != CPU_PROVIDER:
                yield _named(provider), partial(_imported, bundle, provider)


def _named(provider: str) -> str:
    return f"ONNX Runtime {provider.removesuffix('ExecutionProvider')}"


def _on_litert(bundle: Bundle, name: str) -> _Decoder:
    score = window_network(bundle, name)
    slide = sliding_window(bundle.window_samples, bundle.hop_samples, bundle.components)
    return lambda signal: score(slide(signal)), bundle.spatial.real


def _on_onnx_runtime(bundle: Bundle, provider: str) -> _Decoder:
    """The graph holds the spatial matrix and any vote."""
    channels, size = len(bundle.channels), bundle.window_samples
    model = OnnxNetwork(bundle.files[network.ONNX_WINDOW_FILE], provider)
    window, run = model.bind((1, channels, size))
    slide = sliding_window(size, bundle.hop_samples, channels)

    def decode(signal: np.ndarray) -> list[float]:
        window[0] = slide(signal).T
        return softmax(run())

    return decode, np.eye(channels)


def _imported(bundle: Bundle, provider: str) -> _Decoder:
    decoder = ImportedDecoder(bundle, OnnxNetwork(bundle.files[ONNX_FILE], provider))
    return decoder.step, bundle.spatial.real


def _recomputed(bundle: Bundle) -> _Decoder:
    score = _RECOMPUTED[bundle.model](bundle)
    slide = sliding_window(bundle.window_samples, bundle.hop_samples, bundle.components, np.float64)
    return lambda signal: softmax(score(slide(signal)).tolist()), bundle.spatial.real


def _csp_lda(bundle: Bundle) -> Step:
    table = lda_weights(bundle).real
    weights, bias = table[:, :-1], table[:, -1]
    return lambda window: weights @ np.log((window * window).mean(axis=0)) + bias


def _riemann(bundle: Bundle) -> Step:
    model = RiemannModel.of(bundle)
    reference = Reference(model.reference, model.trusted_s, model.drift_bound)
    kernels, floor = model.bank[:, ::-1].T, loading(model.reference)
    weights = model.weights.reshape(len(model.bias), -1)

    def score(window: np.ndarray) -> np.ndarray:
        spans = sliding_window_view(window, len(kernels), axis=0)
        bands = np.tensordot(kernels, spans, (0, 2))  # (bands, time, components)
        covariances = bands.swapaxes(1, 2) @ bands / len(spans) + floor
        return weights @ reference.tangent(covariances)[0].ravel() + model.bias

    return score


_RECOMPUTED = {"csp-lda": _csp_lda, "csp-svm": _csp_lda, "riemann": _riemann}
