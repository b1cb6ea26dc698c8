"""Float ONNX models: band-passed microvolts, (batch, channels, samples), to logits."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from mubridge.bundle import Bundle
from mubridge.decoders.csp_lda import lda_weights
from mubridge.decoders.ensemble import vote_weights
from mubridge_host.models import network_weights
from mubridge_host.models.network_weights import EegNetWeights, ShallowWeights, Weights

_OPSET = 13
_IR_VERSION = 7


class OnnxGraph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *operands: str | np.ndarray, **attributes: Any) -> str:
        """Operands are earlier values, by name, or constants. Returns the name of the result."""
        inputs = [each if isinstance(each, str) else self._constant(each) for each in operands]
        result = f"value_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [result], **attributes))
        return result

    def _constant(self, values: np.ndarray) -> str:
        name = f"constant_{len(self.constants)}"
        stored = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(stored, name))
        return name

    def mean_over_time(self, values: str) -> str:
        return self.add("ReduceMean", values, axes=[2], keepdims=0)


def _csp_lda(graph: OnnxGraph, signal: str, bundle: Bundle) -> str:
    weights = lda_weights(bundle).real
    power = graph.mean_over_time(graph.add("Mul", signal, signal))
    return graph.add("Gemm", graph.add("Log", power), weights[:, :-1].T, weights[:, -1])


def _eegnet(graph: OnnxGraph, signal: str, weights: EegNetWeights, hop: int) -> str:
    add, maps = graph.add, len(weights.temporal)
    mixed = add("Conv", signal, weights.spatial[:, :, None])
    first = add("Conv", mixed, weights.temporal[:, None], weights.temporal_bias, group=maps)
    pooled = add("AveragePool", add("Elu", first), kernel_shape=[hop], strides=[hop])
    smoothed = add("Conv", pooled, weights.depthwise[:, None], group=maps)
    return add("Elu", add("Conv", smoothed, weights.pointwise[:, :, None], weights.pointwise_bias))


def _shallow(graph: OnnxGraph, signal: str, weights: ShallowWeights, hop: int) -> str:
    add, size = graph.add, network_weights.POWER_HOPS * hop
    filtered = add("Conv", signal, weights.kernel)
    power = add("AveragePool", add("Mul", filtered, filtered), kernel_shape=[size], strides=[hop])
    return add("Log", add("Add", power, np.array(network_weights.POWER_FLOOR)))


def _members(graph: OnnxGraph, signal: str, bundle: Bundle) -> list[str]:
    """The logits of each network in the bundle."""

    def logits(weights: Weights) -> str:
        if isinstance(weights, EegNetWeights):
            maps = _eegnet(graph, signal, weights, bundle.hop_samples)
        else:
            maps = _shallow(graph, signal, weights, bundle.hop_samples)
        return graph.add("Gemm", graph.mean_over_time(maps), weights.dense.T, weights.dense_bias)

    return list(map(logits, network_weights.from_bytes(bundle.files[network_weights.WEIGHTS_FILE])))


def _network(graph: OnnxGraph, signal: str, bundle: Bundle) -> str:
    return _members(graph, signal, bundle)[0]


def _ensemble(graph: OnnxGraph, signal: str, bundle: Bundle) -> str:
    """Log probabilities serve as the logits."""
    add, members = graph.add, iter(_members(graph, signal, bundle))
    voted = [
        add("Sum", *(add("Mul", add("Softmax", next(members)), np.array(vote)) for vote in votes))
        for votes in vote_weights(bundle).real
    ]
    probabilities = voted[0]
    if len(voted) > 1:
        rest, moving = (add("Gather", voted[0], np.array([index]), axis=1) for index in (0, 1))
        probabilities = add("Concat", rest, add("Mul", moving, voted[1]), axis=1)
    return add("Log", add("Max", probabilities, np.array(np.finfo(np.float32).tiny)))


#: Each adds a model to a graph, from the front end's output, and returns the logits' name.
ONNX_MODELS: dict[str, Callable[[OnnxGraph, str, Bundle], str]] = {
    "csp-lda": _csp_lda,
    "csp-svm": _csp_lda,
    "eegnet": _network,
    "shallow": _network,
    "ensemble": _ensemble,
}


def onnx_model(bundle: Bundle) -> bytes:
    graph = OnnxGraph()
    projected = graph.add("Conv", "signal", bundle.spatial.real.T[:, :, None])
    logits = ONNX_MODELS[bundle.model](graph, projected, bundle)
    shapes = {
        "signal": ["batch", len(bundle.channels), bundle.window_samples],
        "logits": ["batch", len(bundle.classes)],
    }
    into, out_of = (helper.make_tensor_value_info(n, TensorProto.FLOAT, shapes[n]) for n in shapes)
    nodes = [*graph.nodes, helper.make_node("Identity", [logits], ["logits"])]
    return helper.make_model(
        helper.make_graph(nodes, bundle.model, [into], [out_of], graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    ).SerializeToString()
