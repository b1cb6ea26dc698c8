"""The usual stack, for comparison: a stateful `sosfilt`, a 2 s window, and a whole-window model."""

import io
import warnings
from collections.abc import Callable

import mne
import numpy as np
import onnxruntime
import torch
from ai_edge_litert.interpreter import Interpreter
from mne.decoding import CSP
from scipy import signal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from decoding_peers import PEERS
from mubridge.stopwatch import Step
from mubridge_host.tflite import Graph, Tensor, schema

CLASSES = 3
WINDOW_SECONDS = 2
Model = Callable[[np.ndarray], np.ndarray]  #: (channels, samples) to probabilities


def standard_eegnet(channels: int, samples: int, taps: int) -> nn.Sequential:
    """EEGNet-8,2 as published, on (batch, 1, channels, samples)."""
    return nn.Sequential(
        nn.Conv2d(1, 8, (1, taps), padding=(0, taps // 2), bias=False),
        nn.BatchNorm2d(8),
        nn.Conv2d(8, 16, (channels, 1), groups=8, bias=False),
        nn.BatchNorm2d(16),
        nn.ELU(),
        nn.AvgPool2d((1, 4)),
        nn.Dropout(0.25),
        nn.Conv2d(16, 16, (1, 15), padding=(0, 7), groups=16, bias=False),
        nn.Conv2d(16, 16, 1, bias=False),
        nn.BatchNorm2d(16),
        nn.ELU(),
        nn.AvgPool2d((1, 8)),
        nn.Dropout(0.25),
        nn.Flatten(),
        nn.Linear(16 * (samples // 32), CLASSES),
    )


def _for_inference(network: nn.Sequential) -> nn.Sequential:
    layers: list[nn.Module] = []
    for layer in network.eval():
        if isinstance(layer, nn.BatchNorm2d) and isinstance(convolution := layers[-1], nn.Conv2d):
            layers[-1] = fuse_conv_bn_eval(convolution, layer)
        elif not isinstance(layer, nn.Dropout):
            layers.append(layer)
    return nn.Sequential(*layers, nn.Softmax(1)).requires_grad_(False)


def _to_tflite(network: nn.Sequential, example: torch.Tensor) -> bytes:
    """The same layers in fp32, channels last."""
    graph = Graph()
    first = source = graph.activation("input", tuple(example.permute(0, 2, 3, 1).shape))
    for index, layer in enumerate(network):
        example = layer(example)
        if not isinstance(layer, nn.Flatten):
            shape = example.permute(0, 2, 3, 1).shape if example.ndim == 4 else example.shape
            source = _add_layer(graph, layer, source, graph.activation(str(index), tuple(shape)))
    return graph.serialise([first], [source])


def _add_layer(graph: Graph, layer: nn.Module, source: Tensor, output: Tensor) -> Tensor:
    if isinstance(layer, nn.Conv2d):
        bias = torch.zeros(layer.out_channels) if layer.bias is None else layer.bias
        kernel = layer.weight.permute((0, 2, 3, 1) if layer.groups == 1 else (1, 2, 3, 0))
        inputs = [source, graph.constant(kernel.numpy()), graph.constant(bias.numpy())]
        padding = schema.Padding.SAME if layer.padding[1] else schema.Padding.VALID
        settings = {"padding": padding, "strideW": 1, "strideH": 1}
        if layer.groups == 1:
            return graph.operator("CONV_2D", 1, inputs, output, "Conv2DOptions", **settings)
        settings["depthMultiplier"] = layer.out_channels // layer.groups
        options = "DepthwiseConv2DOptions"
        return graph.operator("DEPTHWISE_CONV_2D", 1, inputs, output, options, **settings)
    if isinstance(layer, nn.AvgPool2d):
        width = int(np.max(layer.kernel_size))
        settings = {"filterWidth": width, "strideW": width, "filterHeight": 1, "strideH": 1}
        settings["padding"] = schema.Padding.VALID
        return graph.operator("AVERAGE_POOL_2D", 1, [source], output, "Pool2DOptions", **settings)
    if isinstance(layer, nn.Linear):
        kernel = layer.weight.reshape(CLASSES, 16, -1).transpose(1, 2).flatten(1)
        inputs = [source, graph.constant(kernel.numpy()), graph.constant(layer.bias.numpy())]
        return graph.operator("FULLY_CONNECTED", 1, inputs, output, "FullyConnectedOptions")
    if isinstance(layer, nn.Softmax):
        return graph.operator("SOFTMAX", 1, [source], output, "SoftmaxOptions", beta=1.0)
    return graph.operator("ELU", 1, [source], output)


def eegnet_models(channels: int, rate_hz: int) -> dict[str, Model]:
    """One network in three runtimes, each on one thread. Timing does not need trained weights."""
    example = torch.randn(1, 1, channels, WINDOW_SECONDS * rate_hz)
    network = _for_inference(standard_eegnet(channels, example.shape[3], rate_hz // 2 | 1))

    interpreter = Interpreter(model_content=_to_tflite(network, example), num_threads=1)
    interpreter.allocate_tensors()
    into, out_of = interpreter.get_input_details()[0], interpreter.get_output_details()[0]

    def litert(window: np.ndarray) -> np.ndarray:
        interpreter.set_tensor(into["index"], window[None, :, :, None])
        interpreter.invoke()
        return interpreter.get_tensor(out_of["index"])

    exported = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(network, (example,), exported, input_names=["x"], dynamo=False)  # pyright: ignore[reportArgumentType]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.getvalue(), options)
    models: dict[str, Model] = {
        "LiteRT fp32": litert,
        "ONNX Runtime": lambda window: np.asarray(session.run(None, {"x": window[None, None]})[0]),
        "torch": lambda window: network(torch.from_numpy(window)[None, None]).numpy(),
    }
    for model in models.values():
        np.testing.assert_allclose(model(example[0, 0].numpy()), network(example), atol=1e-4)
    return models


def csp_lda_models(channels: int, rate_hz: int) -> dict[str, Model]:
    mne.set_log_level("ERROR")
    windows = np.random.default_rng(0).normal(size=(30, channels, WINDOW_SECONDS * rate_hz))
    labels = np.arange(len(windows)) % 2
    csp = CSP(4, log=True)
    lda = LinearDiscriminantAnalysis().fit(csp.fit_transform(windows, labels), labels)
    return {"MNE + scikit-learn": lambda window: lda.predict_proba(csp.transform(window[None]))}


def riemann_models(channels: int, rate_hz: int) -> dict[str, Model]:
    """One band, where ours has two."""
    windows = np.random.default_rng(0).normal(size=(30, channels, WINDOW_SECONDS * rate_hz))
    model = PEERS["pyRiemann + LR"]().fit(windows, np.arange(len(windows)) % CLASSES)
    return {"pyRiemann": lambda window: model.predict_proba(window[None].astype(float))}


def streaming_step(model: Model, channels: int, rate_hz: int) -> Step:
    sections = signal.butter(4, (8, 30), "bandpass", fs=rate_hz, output="sos")
    state = np.zeros((4, channels, 2))
    window = np.random.default_rng(0).standard_normal(
        (channels, WINDOW_SECONDS * rate_hz), np.float32
    )

    def step(raw: np.ndarray) -> np.ndarray:
        nonlocal state
        filtered, state = signal.sosfilt(sections, raw.T, zi=state)
        window[:, : -len(raw)] = window[:, len(raw) :]
        window[:, -len(raw) :] = filtered
        return model(window)

    return step
