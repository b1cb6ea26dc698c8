"""Float ONNX models: band-passed microvolts, (batch, channels, samples), to logits."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from mubridge.bundle import Bundle
from mubridge.decoders.csp_lda import lda_weights
from mubridge_host.models.eegnet_weights import WEIGHTS_FILE, EegNetWeights

_OPSET = 13
_IR_VERSION = 7

#: An operator, the constants that follow its input (None repeats the input), and its attributes.
_Layer = tuple[str, list[np.ndarray | None], dict[str, Any]]
_MEAN_OVER_TIME: _Layer = ("ReduceMean", [], {"axes": [2], "keepdims": 0})


def _csp_lda(bundle: Bundle) -> list[_Layer]:
    weights = lda_weights(bundle).real
    return [
        ("Mul", [None], {}),
        _MEAN_OVER_TIME,
        ("Log", [], {}),
        ("Gemm", [weights[:, :-1].T, weights[:, -1]], {}),
    ]


def _eegnet(bundle: Bundle) -> list[_Layer]:
    weights = EegNetWeights.from_bytes(bundle.files[WEIGHTS_FILE])
    each_map, hop = {"group": len(weights.temporal)}, [bundle.hop_samples]
    return [
        ("Conv", [weights.spatial[:, :, None]], {}),
        ("Conv", [weights.temporal[:, None], weights.temporal_bias], each_map),
        ("Elu", [], {}),
        ("AveragePool", [], {"kernel_shape": hop, "strides": hop}),
        ("Conv", [weights.depthwise[:, None]], each_map),
        ("Conv", [weights.pointwise[:, :, None], weights.pointwise_bias], {}),
        ("Elu", [], {}),
        _MEAN_OVER_TIME,
        ("Gemm", [weights.dense.T, weights.dense_bias], {}),
    ]


_LAYERS = {"csp-lda": _csp_lda, "eegnet": _eegnet}


def onnx_model(bundle: Bundle) -> bytes:
    projection: _Layer = ("Conv", [bundle.spatial.real.T[:, :, None]], {})
    layers = [projection, *_LAYERS[bundle.model](bundle)]
    values = ["signal", *(f"layer_{index}" for index in range(1, len(layers))), "logits"]
    nodes, constants = [], []
    for index, (operator, operands, attributes) in enumerate(layers):
        inputs = [values[index]]
        for operand in operands:
            inputs.append(values[index] if operand is None else f"constant_{len(constants)}")
            if operand is not None:
                constants.append(numpy_helper.from_array(operand.astype(np.float32), inputs[-1]))
        nodes.append(helper.make_node(operator, inputs, [values[index + 1]], **attributes))
    shape = ["batch", len(bundle.channels), bundle.window_samples]
    graph = helper.make_graph(
        nodes,
        bundle.model,
        [helper.make_tensor_value_info("signal", TensorProto.FLOAT, shape)],
        [
            helper.make_tensor_value_info(
                "logits", TensorProto.FLOAT, ["batch", len(bundle.classes)]
            )
        ],
        constants,
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    return helper.make_model(
        graph, opset_imports=opsets, ir_version=_IR_VERSION
    ).SerializeToString()
