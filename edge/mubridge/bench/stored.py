"""Results as JSON: an object for one, and a list for several."""

import json
from collections.abc import Sequence
from dataclasses import is_dataclass, replace
from inspect import Parameter, signature
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from mubridge.bench.result import FORMAT, FORMAT_VERSION, Result, printable
from mubridge.errors import MubridgeError

MAX_BYTES = 4 * 2**20
_LARGEST = 1e12


def to_json(results: Sequence[Result]) -> str:
    stored = [{"format": FORMAT, "version": FORMAT_VERSION, **_plain(each)} for each in results]
    return json.dumps(stored if len(stored) > 1 else stored[0], indent=2)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {name: _plain(item) for name, item in vars(value).items()}
    if hasattr(value, "_asdict"):
        return value._asdict()
    return list(map(_plain, value)) if isinstance(value, tuple) else value


def read_results(path: Path) -> list[Result]:
    if not path.is_file():
        raise MubridgeError(f"There is no result {path}. Make one with `mubridge bench -o FILE`.")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError("it is too large")
        try:
            stored = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise ValueError("it is not whole JSON") from error
        listed = stored if isinstance(stored, list) and stored else [stored]
        return [_result(each, path) for each in listed]
    except ValueError as error:
        raise MubridgeError(
            f"{path} is damaged, or is neither a bundle nor a result of `mubridge bench`: "
            f"{error}. Give a .mubridge file, or the JSON that `bench` wrote."
        ) from error


def _result(stored: Any, path: Path) -> Result:
    if not isinstance(stored, dict) or stored.get("format", FORMAT) != FORMAT:
        raise ValueError("it is of another format")
    version = _typed(int, stored.get("version", 0), "version")
    if version > FORMAT_VERSION:
        raise MubridgeError(
            f"{path} has result format version {version}, and this mubridge reads up to version "
            f"{FORMAT_VERSION}. Upgrade mubridge."
        )
    result = _typed(Result, stored, "the result")
    if not version and result.live_error:  # it could quote the user's paths
        result = replace(result, live_error="It could not run.")
    return replace(result, bundle=result.bundle or printable(path.name))


def _typed(kind: Any, value: Any, name: str) -> Any:
    """`value` as the annotation `kind` has it. Keys that this release does not know are skipped."""
    parts, origin = get_args(kind), get_origin(kind)
    if origin is UnionType and NoneType in parts:
        return None if value is None else _typed(parts[0], value, name)
    if origin is tuple and isinstance(value, list):
        kinds = parts[:1] * len(value) if parts[-1] is ... else parts
        if len(kinds) == len(value):
            return tuple(_typed(*pair, name) for pair in zip(kinds, value, strict=True))
    elif origin is dict and isinstance(value, dict):
        return {printable(key): _typed(parts[1], item, name) for key, item in value.items()}
    elif kind is str and isinstance(value, str):
        return printable(value)
    elif kind is bool and isinstance(value, bool):
        return value
    elif kind in (int, float) and type(value) in (int, kind):
        signed = name.startswith(("temperature", "filter"))
        if (-_LARGEST if signed else 0) <= value < _LARGEST:
            return kind(round(value, 6))  # so that no ratio overflows
    elif (is_dataclass(kind) or hasattr(kind, "_fields")) and isinstance(value, dict):
        return _record(kind, value, name)
    raise ValueError(f"{name} has an impossible value")


def _record(kind: Any, stored: dict[str, Any], name: str) -> Any:
    for key, parameter in signature(kind).parameters.items():
        if key not in stored and parameter.default is Parameter.empty:
            raise ValueError(f"{name} lacks {key}")
    hints = get_type_hints(kind)
    return kind(**{key: _typed(hints[key], stored[key], key) for key in hints if key in stored})
