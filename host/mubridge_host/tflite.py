"""Writes .tflite files with LiteRT's own schema classes."""

from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated

schema: Any = schema_py_generated  # generated without usable types

_TYPES = {"float32": "FLOAT32", "int32": "INT32", "int8": "INT8"}
_BUFFER_ALIGNMENT = 16


@dataclass(frozen=True)
class Quantisation:
    """real = scale * (stored - zero_point)"""

    scale: float
    zero_point: int = 0

    @classmethod
    def covering(cls, low: float, high: float) -> "Quantisation":
        low, high = min(low, 0.0), max(high, 1e-3)
        scale = float(np.float32((high - low) / 255))
        return cls(scale, round(-128 - low / scale))


@dataclass(frozen=True)
class Tensor:
    index: int
    shape: tuple[int, ...]
    quantisation: Quantisation | None


class _AlignedBuffer(schema.BufferT):
    """The generated class packs its bytes unaligned, and kernels read them in place."""

    def Pack(self, builder: flatbuffers.Builder) -> int:
        if self.data is not None:
            builder.Prep(_BUFFER_ALIGNMENT, len(self.data))
        return super().Pack(builder)


def _make(kind: Any, **fields: Any) -> Any:
    made = kind()
    vars(made).update(fields)
    return made


class Graph:
    def __init__(self) -> None:
        self._tensors: list[Any] = []
        self._operators: list[Any] = []
        self._buffers = [_AlignedBuffer()]
        self._codes: list[tuple[str, int]] = []

    def _add(self, shape: tuple[int, ...], dtype: str, **fields: Any) -> int:
        kind = getattr(schema.TensorType, _TYPES[dtype])
        fields["name"] = fields.get("name") or f"t{len(self._tensors)}"
        self._tensors.append(_make(schema.TensorT, shape=list(shape), type=kind, **fields))
        return len(self._tensors) - 1

    def activation(
        self, name: str | None, shape: tuple[int, ...], quantisation: Quantisation | None = None
    ) -> Tensor:
        """Int8 if it has a quantisation, or else float32."""
        if quantisation is None:
            return Tensor(self._add(shape, "float32", name=name), shape, None)
        parameters = _parameters([quantisation.scale], quantisation.zero_point)
        return Tensor(
            self._add(shape, "int8", name=name, quantization=parameters), shape, quantisation
        )

    def rename(self, tensor: Tensor, name: str) -> None:
        self._tensors[tensor.index].name = name

    def constant(
        self, values: np.ndarray, scales: np.ndarray | None = None, axis: int = 0
    ) -> Tensor:
        """`scales` has one entry, or one for each position along `axis`."""
        self._buffers.append(_make(_AlignedBuffer, data=np.frombuffer(values.tobytes(), np.uint8)))
        parameters = None if scales is None else _parameters(scales.tolist(), 0, axis)
        buffer = len(self._buffers) - 1
        index = self._add(values.shape, values.dtype.name, buffer=buffer, quantization=parameters)
        return Tensor(index, values.shape, None)

    def operator(
        self,
        code: str,
        version: int,
        inputs: list[Tensor],
        output: Tensor,
        options: str | None = None,
        **settings: Any,
    ) -> Tensor:
        if (code, version) not in self._codes:
            self._codes.append((code, version))
        self._operators.append(
            _make(
                schema.OperatorT,
                opcodeIndex=self._codes.index((code, version)),
                inputs=[tensor.index for tensor in inputs],
                outputs=[output.index],
                builtinOptionsType=getattr(schema.BuiltinOptions, options or "NONE"),
                builtinOptions=options and _make(getattr(schema, f"{options}T"), **settings),
            )
        )
        return output

    def serialise(self, inputs: list[Tensor], outputs: list[Tensor]) -> bytes:
        codes = []
        for name, version in self._codes:
            code = getattr(schema.BuiltinOperator, name)
            both = {"builtinCode": code, "deprecatedBuiltinCode": min(code, 127)}
            codes.append(_make(schema.OperatorCodeT, version=version, **both))
        subgraph = _make(
            schema.SubGraphT,
            tensors=self._tensors,
            operators=self._operators,
            inputs=[tensor.index for tensor in inputs],
            outputs=[tensor.index for tensor in outputs],
        )
        model = _make(
            schema.ModelT,
            version=3,
            description="mubridge",
            operatorCodes=codes,
            subgraphs=[subgraph],
            buffers=self._buffers,
        )
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


def _parameters(scales: list[float], zero_point: int, axis: int = 0) -> Any:
    return _make(
        schema.QuantizationParametersT,
        scale=scales,
        zeroPoint=[zero_point] * len(scales),
        quantizedDimension=axis,
    )
