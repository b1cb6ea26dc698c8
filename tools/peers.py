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
from sklearn.svm import LinearSVC
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from decoding_peers import PEERS
from mubridge.stopwatch import Step
from mubridge_host.tflite import Graph, Tensor, schema

CLASSES = 3
WINDOW_SECONDS = 2
Model = Callable[[np.ndarray], np.ndarray]  #: (channels, samples) to probabilities


class _Square(nn.Module):
    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return values * values


class _Log(nn.Module):
    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return values.log()


def standard_shallow(channels: int, rate_hz: int) -> nn.Sequential:
    """ShallowConvNet as published, with its first two convolutions fused as braindecode does."""
    taps, pool, stride = (round(seconds * rate_hz) for seconds in (0.1, 0.3, 0.06))
    pools = (WINDOW_SECONDS * rate_hz - taps + 1 - pool) // stride + 1
    return nn.Sequential(
        nn.Conv2d(1, 40, (channels, taps)),
        _Square(),
        nn.AvgPool2d((1, pool), (1, stride)),
        _Log(),
        nn.Flatten(),
        nn.Linear(40 * pools, CLASSES),
    )


def standard_eegnet(channels: int, rate_hz: int) -> nn.Sequential:
    """EEGNet-8,2 as published, on (batch, 1, channels, samples)."""
    samples, taps = WINDOW_SECONDS * rate_hz, rate_hz // 2 | 1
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
        width, stride = int(np.max(layer.kernel_size)), int(np.max(layer.stride))
        settings = {"filterWidth": width, "strideW": stride, "filterHeight": 1, "strideH": 1}
        settings["padding"] = schema.Padding.VALID
        return graph.operator("AVERAGE_POOL_2D", 1, [source], output, "Pool2DOptions", **settings)
    if isinstance(layer, nn.Linear):
        kernel = layer.weight.reshape(CLASSES, source.shape[-1], -1).transpose(1, 2).flatten(1)
        inputs = [source, graph.constant(kernel.numpy()), graph.constant(layer.bias.numpy())]
        return graph.operator("FULLY_CONNECTED", 1, inputs, output, "FullyConnectedOptions")
    if isinstance(layer, nn.Softmax):
        return graph.operator("SOFTMAX", 1, [source], output, "SoftmaxOptions", beta=1.0)
    if isinstance(layer, _Square):
        return graph.operator("MUL", 1, [source, source], output, "MulOptions")
    return graph.operator("LOG" if isinstance(layer, _Log) else "ELU", 1, [source], output)


def _example(channels: int, rate_hz: int) -> torch.Tensor:
    return torch.randn(1, 1, channels, WINDOW_SECONDS * rate_hz)


def eegnet_tflite(channels: int, rate_hz: int) -> bytes:
    network = _for_inference(standard_eegnet(channels, rate_hz))
    return _to_tflite(network, _example(channels, rate_hz))


def _in_each_runtime(trainable: nn.Sequential, example: torch.Tensor) -> dict[str, Model]:
    """One network in three runtimes, each on one thread. Timing does not need trained weights."""
    network = _for_inference(trainable)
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
    runtimes: dict[str, Model] = {
        "LiteRT fp32": litert,
        "ONNX Runtime": lambda window: np.asarray(session.run(None, {"x": window[None, None]})[0]),
        "torch": lambda window: network(torch.from_numpy(window)[None, None]).numpy(),
    }
    for model in runtimes.values():
        np.testing.assert_allclose(model(example[0, 0].numpy()), network(example), atol=1e-4)
    return runtimes


def _two_stage_vote(eegnet: Model, shallow: Model) -> Model:
    """Each stage has its own weights in use. Sharing them here can only help the peer."""
    return lambda window: np.multiply(*[eegnet(window) + shallow(window) for _ in range(2)])


def models(channels: int, rate_hz: int) -> dict[str, dict[str, Model]]:
    """By the model of ours that each stands against, and then by its library."""
    mne.set_log_level("ERROR")
    example = _example(channels, rate_hz)
    eegnet = _in_each_runtime(standard_eegnet(channels, rate_hz), example)
    shallow = _in_each_runtime(standard_shallow(channels, rate_hz), example)
    windows = np.random.default_rng(0).normal(size=(30, channels, WINDOW_SECONDS * rate_hz))
    labels, csp = np.arange(len(windows)), CSP(4, log=True)
    features = csp.fit_transform(windows, labels % 2)
    lda = LinearDiscriminantAnalysis().fit(features, labels % 2).predict_proba
    svm = LinearSVC().fit(features, labels % 2).decision_function
    # One band, where ours has two.
    tangent = PEERS["pyRiemann + LR"]().fit(windows, labels % CLASSES).predict_proba
    return {
        "eegnet": eegnet,
        "shallow": shallow,
        "ensemble": {name: _two_stage_vote(eegnet[name], shallow[name]) for name in eegnet},
        "csp-lda": {"MNE + scikit-learn": lambda window: lda(csp.transform(window[None]))},
        "csp-svm": {"MNE + scikit-learn": lambda window: svm(csp.transform(window[None]))},
        "riemann": {"pyRiemann": lambda window: tangent(window[None].astype(float))},
    }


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
