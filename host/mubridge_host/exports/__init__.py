"""A bundle's parts as files for other runtimes. docs/formats.md describes them."""

import json
import logging
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from mubridge.atomic import atomic_write
from mubridge.bundle import Bundle
from mubridge.decoders.network import (
    FLOAT_WINDOW_FILE,
    ONNX_WINDOW_FILE,
    STREAMING_FILE,
    WINDOW_FILE,
)
from mubridge.decoders.riemann import RIEMANN_FILE
from mubridge.errors import MubridgeError
from mubridge_host import band_pass
from mubridge_host.bundles import BundleLike, open_bundle
from mubridge_host.exports.c_header import c_header
from mubridge_host.exports.float_tflite import float_tflite
from mubridge_host.exports.tflite_models import TFLITE_MODELS

DESCRIPTION_VERSION = 1
ONNX_FILE = "model.onnx"

log = logging.getLogger("mubridge")


def _description(bundle: Bundle) -> bytes:
    description = {
        "version": DESCRIPTION_VERSION,
        "model": bundle.model,
        "classes": bundle.classes,
        "channels": bundle.channels,
        "rate_hz": bundle.rate_hz,
        "window_samples": bundle.window_samples,
        "sos": band_pass.to_scipy(bundle.biquads.real).tolist(),
        "biquads": bundle.biquads.to_json(),
        "counts_per_uv": band_pass.COUNTS_PER_UV,
        "spatial": bundle.spatial.real.tolist(),
    }
    return json.dumps(description, indent=1).encode()


def _tflite_files(bundle: Bundle) -> dict[str, bytes]:
    if bundle.model not in TFLITE_MODELS:
        log.warning("No .tflite or ONNX file is written, except for %s.", ", ".join(TFLITE_MODELS))
        return {}
    return TFLITE_MODELS[bundle.model](bundle)


def _onnx_files(bundle: Bundle) -> dict[str, bytes]:
    if bundle.model not in TFLITE_MODELS:
        return {}
    if not find_spec("onnx"):
        log.warning("No ONNX file: that needs mubridge[deep].")
        return {}
    from mubridge_host.exports.onnx_models import onnx_model

    return {ONNX_FILE: onnx_model(bundle)}


def with_float_graphs(bundle: Bundle) -> Bundle:
    """Add a network's plain float forms, which the base install can time but cannot build."""
    if STREAMING_FILE not in bundle.files or bundle.wavelet:
        return bundle
    graphs = {FLOAT_WINDOW_FILE: float_tflite(bundle)}
    if find_spec("onnx"):
        graphs[ONNX_WINDOW_FILE] = _onnx_files(bundle)[ONNX_FILE]
    return replace(bundle, files={**bundle.files, **graphs})


def export(bundle: BundleLike, folder: str | Path) -> list[Path]:
    """Write the files into `folder`, and return their paths."""
    bundle, folder = open_bundle(bundle), Path(folder)
    if folder.exists() and not folder.is_dir():
        raise MubridgeError(f"Cannot export to {folder}: it is a file. Give a folder.")
    if bundle.wavelet:
        raise MubridgeError(
            "This bundle denoises each window with wavelets, which no exported file can do, and "
            "its model would be wrong without that. Train it again without --wavelet to export it."
        )
    band_pass.check(bundle.biquads, bundle.rate_hz)
    files = {
        "front_end.json": _description(bundle),
        "mubridge_model.h": c_header(bundle).encode(),
        **{name: data for name, data in bundle.files.items() if name == RIEMANN_FILE},
        **_tflite_files(bundle),
        **_onnx_files(bundle),
    }
    # Another model's file beside these would be taken for part of them.
    stale = sorted({STREAMING_FILE, WINDOW_FILE, ONNX_FILE, RIEMANN_FILE} - set(files))
    if left_over := [name for name in stale if (folder / name).exists()]:
        raise MubridgeError(
            f"{folder} holds {', '.join(left_over)} from another export. Give an empty folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        with atomic_write(folder / name) as file:
            file.write(data)
    return [folder / name for name in files]
