"""ONNX Runtime and LiteRT behind one interface, for networks that mubridge did not write."""

import os
import re
import sys
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from mubridge.decoders.network import lite_interpreter, without_banner
from mubridge.errors import MubridgeError

ONNX_FILE = "model.onnx"
TFLITE_FILE = "model.tflite"
CPU_PROVIDER = "CPUExecutionProvider"

Shape = tuple[int, ...]

_ONNX_TYPES = {"tensor(float)": "f4", "tensor(double)": "f8", "tensor(float16)": "f2"}
# The key that names a tensor's file, after the last byte of its length, however that is encoded.
_EXTERNAL_DATA_KEY = re.compile(rb"[\x00\x08]location")
_READS_FILES = "The network refers to files outside itself, which a bundle may not read."


class Network(Protocol):
    input_shape: tuple[int | None, ...]  #: None where the size is dynamic

    def bind(self, shape: Shape) -> tuple[np.ndarray, Callable[[], list[float]]]:
        """A float array to fill, and a function that runs the network on it. Keep both."""
        ...


def has_external_data(onnx_model: bytes) -> bool:
    return _EXTERNAL_DATA_KEY.search(onnx_model) is not None


def _one_each(inputs: list[Any], outputs: list[Any]) -> tuple[Any, Any]:
    if (len(inputs), len(outputs)) != (1, 1):
        raise MubridgeError(
            f"The network has {len(inputs)} input(s) and {len(outputs)} output(s). Export it with "
            "one input, a window of EEG, and one output, a score for each class."
        )
    return inputs[0], outputs[0]


def _failure(runtime: str, error: Exception) -> MubridgeError:
    cause = " ".join(str(error).split()).rstrip(".")[:300]
    return MubridgeError(
        f"{runtime} cannot run the network: {cause}. Check the sizes that were declared for it, "
        f"export it again with standard operators, or upgrade {runtime}."
    )


def _onnx_runtime() -> Any:
    # Its official builds otherwise start a thread that reports to Microsoft.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
    except ModuleNotFoundError as error:
        raise MubridgeError(
            "An ONNX network needs onnxruntime, which comes with mubridge[onnx]. In mubridge's "
            f"folder, run: {sys.executable} -m pip install '.[onnx]'"
        ) from error
    return onnxruntime


def onnx_providers() -> list[str]:
    """Those installed that compute on this machine, the CPU's first."""
    offered = set(_onnx_runtime().get_available_providers())
    return [CPU_PROVIDER, *sorted(offered - {CPU_PROVIDER, "AzureExecutionProvider"})]


class OnnxNetwork:
    """Runs wholly on `provider`, or refuses."""

    def __init__(self, model: bytes, provider: str = CPU_PROVIDER) -> None:
        if has_external_data(model):  # ONNX Runtime would look for it in the working folder
            raise MubridgeError(f"{_READS_FILES} `mubridge import` copies them in.")
        runtime = _onnx_runtime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # each error also comes as an exception
        options.add_session_config_entry("session.load_model_format", "ONNX")
        self._on_cpu = provider == CPU_PROVIDER
        if not self._on_cpu:
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        try:
            self._session = runtime.InferenceSession(
                model,
                options,
                [provider],
                read_config_from_model=0,
                enable_fallback=0,
            )
        except Exception as error:  # its errors have no narrower base
            raise _failure("ONNX Runtime", error) from error
        if self._session.get_providers()[0] != provider:
            raise MubridgeError(f"{provider} did not start. Check its libraries and its driver.")
        self._input, self._output = _one_each(
            self._session.get_inputs(), self._session.get_outputs()
        )
        if not {self._input.type, self._output.type} <= set(_ONNX_TYPES):
            raise MubridgeError(
                f"The network takes {self._input.type} and gives {self._output.type}. "
                "Export it with a float input, and with float scores rather than a label."
            )
        self.input_shape = tuple(n if isinstance(n, int) else None for n in self._input.shape)

    def bind(self, shape: Shape) -> tuple[np.ndarray, Callable[[], list[float]]]:
        window = np.zeros(shape, _ONNX_TYPES[self._input.type])
        session, binding = self._session, self._session.io_binding()
        try:
            (first,) = session.run(None, {self._input.name: window})
        except Exception as error:
            raise _failure("ONNX Runtime", error) from error
        # Bound by address, a call allocates and converts nothing.
        scores = np.array(first)
        binding.bind_input(self._input.name, "cpu", 0, window.dtype.type, shape, window.ctypes.data)
        binding.bind_output(
            self._output.name, "cpu", 0, scores.dtype.type, scores.shape, scores.ctypes.data
        )

        def run() -> list[float]:
            try:
                if self._on_cpu:
                    session.run_with_iobinding(binding)
                else:  # a binding would give another device only its first copy of the window
                    (scores[...],) = session.run(None, {self._input.name: window})
            except Exception as error:
                raise _failure("ONNX Runtime", error) from error
            return scores.ravel().tolist()

        return window, run


class LiteNetwork:
    def __init__(self, model: bytes) -> None:
        try:
            self._interpreter = lite_interpreter(model)
        except (RuntimeError, ValueError) as error:
            raise _failure("LiteRT", error) from error
        _check_self_contained(model)
        self._input, self._output = _one_each(
            self._interpreter.get_input_details(), self._interpreter.get_output_details()
        )
        for tensor in (self._input, self._output):
            if not (np.issubdtype(tensor["dtype"], np.floating) or tensor["quantization"][0]):
                raise MubridgeError(
                    f"The network's {tensor['name']} holds plain integers. Export it with a float "
                    "or quantised input, and with scores rather than a label."
                )
        self.input_shape = tuple(
            n if n > 0 else None for n in self._input["shape_signature"].tolist()
        )

    def bind(self, shape: Shape) -> tuple[np.ndarray, Callable[[], list[float]]]:
        interpreter, into, out_of = self._interpreter, self._input["index"], self._output["index"]
        try:
            interpreter.resize_tensor_input(into, shape)
            with without_banner():
                interpreter.allocate_tensors()
        except (RuntimeError, ValueError) as error:
            raise _failure("LiteRT", error) from error
        dtype, (step, zero) = self._input["dtype"], self._input["quantization"]
        limits = np.iinfo(dtype) if np.issubdtype(dtype, np.integer) else None
        window = np.zeros(shape, np.float32 if limits else dtype)
        score_step, score_zero = self._output["quantization"]

        def run() -> list[float]:
            values = window
            if limits:
                values = (np.rint(window / step) + zero).clip(limits.min, limits.max).astype(dtype)
            try:
                # A fused LSTM would carry its state over from the last window.
                interpreter.reset_all_variables()
                interpreter.set_tensor(into, values)
                interpreter.invoke()
            except (RuntimeError, ValueError) as error:
                raise _failure("LiteRT", error) from error
            scores = interpreter.get_tensor(out_of).ravel().tolist()
            return [score_step * (score - score_zero) for score in scores] if score_step else scores

        return window, run


def _check_self_contained(model: bytes) -> None:
    """Custom operators include TensorFlow's own ("Flex"), and some of those open files."""
    from ai_edge_litert.schema_py_generated import Model

    root: Any = Model.GetRootAs(model)
    if hasattr(root, "ExternalBuffersLength") and root.ExternalBuffersLength():
        raise MubridgeError(f"{_READS_FILES} Convert it with its weights inside.")
    for index in range(root.OperatorCodesLength()):
        if name := root.OperatorCodes(index).CustomCode():
            raise MubridgeError(
                f"The network uses the custom operator {name.decode(errors='replace')!r}, which a "
                "bundle may not. Convert it with LiteRT's built-in operators alone."
            )


RUNTIMES: dict[str, Callable[[bytes], Network]] = {ONNX_FILE: OnnxNetwork, TFLITE_FILE: LiteNetwork}
