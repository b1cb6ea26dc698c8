"""From the user's own ONNX or TFLite network to a bundle."""

import hashlib
import logging
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np

from mubridge import electrodes
from mubridge.bundle import CLASS_NAME, MAX_CHANNELS, MAX_UNPACKED_BYTES, REST, Bundle
from mubridge.decoders.imported import (
    INTERFACE_FILE,
    RATES_HZ,
    SCORES,
    STANDARDISED_AXIS,
    Interface,
    WindowScorer,
    are_probabilities,
    input_shape,
)
from mubridge.decoders.imported_resampling import samples_needed
from mubridge.decoders.imported_runtimes import ONNX_FILE, RUNTIMES, has_external_data
from mubridge.errors import MubridgeError
from mubridge.fixed_point import FixedPoint
from mubridge.policy import PolicySettings
from mubridge.timing import HOP_SECONDS, HOPS_PER_SECOND
from mubridge.units import MICROVOLTS_IN
from mubridge_host import band_pass

WINDOW_SECONDS = (0.2, 10.0)
_BUNDLE_RATES_HZ = range(125, 1001, HOPS_PER_SECOND)
_FLAT_SHARE = 0.32  # of the bundle's rate: the front end's low-pass takes 0.4 dB here
_EYE_BAND_HZ = 7
_LARGEST_BYTES = MAX_UNPACKED_BYTES - 2**22  # the rest is for the bundle's other members
_PROBE_LEVELS_UV = (2, 5, 10, 20, 50, 100)

_warn = logging.getLogger("mubridge").warning


def import_model(
    model: str | Path,
    *,
    channels: Sequence[str],
    classes: Sequence[str],
    rate_hz: float,
    window_seconds: float,
    band_hz: tuple[float, float],
    unit: str | None = None,
    standardise: str | None = None,
    average_reference: bool = False,
    layout: str | None = None,
    scores: str | None = None,
) -> Bundle:
    """Bundle a network. It gives probabilities, but no commands until its policy is tuned.

    `channels` and `classes` are in the network's order. The arguments are `mubridge import`'s.
    """
    names, outputs = _channel_names(channels), _class_names(classes)
    _check_choice("--standardise", standardise, list(STANDARDISED_AXIS))
    _check_choice("--scores", scores, SCORES)
    _check_timing(rate_hz, window_seconds, band_hz)
    bundle_hz = next(
        (hz for hz in _BUNDLE_RATES_HZ if band_hz[1] <= _FLAT_SHARE * hz), _BUNDLE_RATES_HZ[-1]
    )
    biquads = band_pass.design(band_hz, bundle_hz)
    spatial = _spatial(len(names), unit, average_reference)

    member, content, sha256 = _read(Path(model))
    network = RUNTIMES[member](content)
    layout, samples = _fit_input(network.input_shape, len(names), rate_hz, window_seconds, layout)
    interface = Interface(member, rate_hz, samples, layout, standardise, SCORES[0], outputs)
    probes = _probe(WindowScorer(network, interface, len(names)), samples, spatial, len(outputs))
    interface = replace(interface, scores=_kind_of_scores(probes, scores))
    if unit is None and standardise is None and _are_stuck(probes, interface.scores):
        raise MubridgeError(
            "On noise of EEG's size in microvolts, the network's output is stuck or always "
            "certain, so it may want another unit. Say which with --unit V, mV or uV, or give "
            "--standardise."
        )
    _warn_of_weak_points(names, band_hz, bundle_hz)

    window_hops = math.ceil(
        samples_needed(samples, bundle_hz, rate_hz) * HOPS_PER_SECOND / bundle_hz
    )
    if window_hops > WINDOW_SECONDS[1] * HOPS_PER_SECOND:
        raise MubridgeError(
            f"{samples} samples at {rate_hz:g} Hz are more than a bundle's window holds. "
            f"Export the network for a --window under {WINDOW_SECONDS[1]:g} s."
        )
    return Bundle(
        model="imported",
        classes=tuple(dict.fromkeys([REST, *outputs])),
        channels=names,
        rate_hz=bundle_hz,
        window_hops=window_hops,
        band_hz=(float(band_hz[0]), float(band_hz[1])),
        biquads=biquads,
        spatial=FixedPoint.quantise(spatial),
        files={member: content, INTERFACE_FILE: interface.to_json()},
        policy=PolicySettings(threshold=None),
        training={"source_sha256": sha256},
    )


def _channel_names(channels: Sequence[str]) -> tuple[str, ...]:
    names = tuple(map(electrodes.clean_name, channels))
    if isinstance(channels, str) or not 1 <= len(names) <= MAX_CHANNELS or {"", "-"} & {*names}:
        raise MubridgeError(
            f"--channels must list 1 to {MAX_CHANNELS} electrodes, one for each row of the "
            "network's input, in order."
        )
    electrodes.pick(names, names, "--channels")
    return names


def _class_names(classes: Sequence[str]) -> tuple[str, ...]:
    names = tuple(name.strip().lower() for name in classes)
    plain = not isinstance(classes, str) and all(map(CLASS_NAME.fullmatch, names))
    if not plain or not 2 <= len(set(names)) == len(names):
        raise MubridgeError(
            "--classes must list two or more different names of letters, digits, - and _, in the "
            "order of the network's outputs, such as rest,left,right."
        )
    return names


def _check_choice(option: str, given: str | None, choices: Sequence[str]) -> None:
    if given is not None and given not in choices:
        raise MubridgeError(f"{option} {given} is not understood. Give {' or '.join(choices)}.")


def _check_timing(rate_hz: float, window_seconds: float, band_hz: tuple[float, float]) -> None:
    for option, value, (least, most), unit in (
        ("--rate", rate_hz, RATES_HZ, "Hz"),
        ("--window", window_seconds, WINDOW_SECONDS, "seconds"),
    ):
        if not least <= value <= most:
            raise MubridgeError(f"{option} is {value:g}. Give {least:g} to {most:g} {unit}.")
    if band_hz[1] >= rate_hz / 2:
        raise MubridgeError(
            f"A network at {rate_hz:g} Hz sees nothing from {rate_hz / 2:g} Hz up. "
            "End --band below that, or correct --rate."
        )


def _spatial(channels: int, unit: str | None, average_reference: bool) -> np.ndarray:
    microvolts = MICROVOLTS_IN.get((unit or "uV").casefold().replace("\u03bc", "u"))
    if microvolts is None:
        raise MubridgeError(f"--unit {unit} is not understood. Give V, mV, uV or nV.")
    if average_reference and channels == 1:
        raise MubridgeError("One channel less its own average is zero. Drop --average-reference.")
    return (np.eye(channels) - average_reference / channels) / microvolts


def _read(path: Path) -> tuple[str, bytes, str]:
    """The bundle member's name, its content, and the file's hash."""
    if not path.is_file():
        raise MubridgeError(f"There is no file {path}. Give an .onnx or .tflite file.")
    member = f"model{path.suffix.lower()}"
    if member not in RUNTIMES:
        raise MubridgeError(
            f"{path} is not an .onnx or .tflite file. Export the network as one, with "
            "torch.onnx.export or TensorFlow's TFLiteConverter."
        )
    _check_size(path, path.stat().st_size)
    content = path.read_bytes()
    sha256 = hashlib.sha256(content).hexdigest()
    if member == ONNX_FILE and has_external_data(content):
        content = _with_external_data(path)
        _check_size(path, len(content))
    return member, content, sha256


def _check_size(path: Path, size: int) -> None:
    if not 0 < size <= _LARGEST_BYTES:
        raise MubridgeError(
            f"{path} holds {size:,} bytes, and a bundle takes a network of up to "
            f"{_LARGEST_BYTES >> 20} MiB. Export it again, smaller or quantised if need be."
        )


def _with_external_data(path: Path) -> bytes:
    import onnx

    try:
        weights = onnx.load(path, load_external_data=False).graph.initializer
        names = {
            entry.value
            for each in weights
            for entry in each.external_data
            if entry.key == "location"
        }
        _check_size(path, sum((path.parent / name).stat().st_size for name in names) or 1)
        return onnx.load(path).SerializeToString()
    except MubridgeError:
        raise
    except Exception as error:  # onnx, protobuf and the file system share no narrower base
        raise MubridgeError(
            f"{path} keeps its weights in another file, which cannot be read: "
            f"{str(error).rstrip('.')}. Put the file that was exported with it in the same folder."
        ) from error


def _fit_input(
    shape: tuple[int | None, ...], channels: int, rate_hz: float, seconds: float, given: str | None
) -> tuple[str, int]:
    """The input's layout, and its number of samples."""
    described = f"The network's input is ({', '.join(str(n or 'any') for n in shape)})"
    declared = round(rate_hz * seconds)
    fits: dict[str, int] = {}
    # With three or more axes, the first is the batch.
    for channel_axis, time_axis in permutations(range(len(shape) > 2, len(shape)), 2):
        letters = {channel_axis: "C", time_axis: "T"}
        layout = "".join(letters.get(axis, "1") for axis in range(len(shape)))
        # MNE's epochs include both of their ends, and so are a sample longer.
        samples = declared + 1 if shape[time_axis] == declared + 1 else declared
        sizes = input_shape(layout, channels, samples)
        if all(size in (None, wanted) for size, wanted in zip(shape, sizes, strict=True)):
            fits[layout] = samples
    if not fits:
        raise MubridgeError(
            f"{described}, which is not one window of {channels} channel(s) by {declared} samples. "
            "Correct --channels, --rate or --window, or export it with a batch of 1."
        )
    if given is None and (len(fits) == 1 or (channels == 1 and None not in shape[1:])):
        return next(iter(fits.items()))
    if given is None or given.upper() not in fits:
        raise MubridgeError(
            f"{described}. Say where its channels (C) and time (T) are, with --layout "
            f"{' or '.join(fits)}."
        )
    return given.upper(), fits[given.upper()]


def _probe(score: WindowScorer, samples: int, spatial: np.ndarray, classes: int) -> np.ndarray:
    """The network's scores for noise of EEG's sizes: (probes, outputs)."""
    noise = np.random.default_rng(0).normal(size=(len(_PROBE_LEVELS_UV), samples, len(spatial)))
    windows = [uv * window @ spatial for uv, window in zip(_PROBE_LEVELS_UV, noise, strict=True)]
    probes = np.array([score(window) for window in windows])
    if max(probes.shape[1], 2) != classes or not probes.size:
        raise MubridgeError(
            f"The network gives {probes.shape[1]} score(s), but --classes names {classes}. Name "
            "each output in order. One that scores every time step must average them itself."
        )
    if not np.isfinite(probes).all():
        raise MubridgeError(
            "The network gives NaN or infinity for noise of EEG's size. Check --unit and "
            "--standardise, and that its training did not diverge."
        )
    durations = []
    for window, first in zip(windows, probes, strict=True):
        started = time.thread_time()
        again = score(window)
        durations.append(time.thread_time() - started)
        if not np.allclose(again, first, rtol=1e-3, atol=1e-5):
            raise MubridgeError(
                "The network gives different scores for the same window. Export it in evaluation "
                "mode, with dropout off and no state kept between calls."
            )
    if min(durations) > HOP_SECONDS / 2:
        _warn(
            "The network takes %.0f ms here, and must finish within each 40 ms hop to run live. "
            "Check it with `mubridge bench` on the computer that will run it.",
            1000 * min(durations),
        )
    return probes


def _kind_of_scores(probes: np.ndarray, given: str | None) -> str:
    bounded, lone = bool(np.all((probes >= 0) & (probes <= 1))), probes.shape[1] == 1
    sum_to_one = all(map(are_probabilities, probes.tolist()))
    if given == "probabilities" and not (bounded if lone else sum_to_one):
        raise MubridgeError(
            "The network's scores are not probabilities that sum to 1. Give --scores logits if "
            "they are logits or log-probabilities, or else export it with a softmax."
        )
    if given is None and bounded and (lone or not sum_to_one):
        raise MubridgeError(
            "The network's scores lie between 0 and 1, but are not a softmax. Say what they are "
            "with --scores logits or --scores probabilities."
        )
    return given or ("probabilities" if sum_to_one else "logits")


def _are_stuck(probes: np.ndarray, scores: str) -> bool:
    if np.ptp(probes, axis=0).max() < 1e-5:
        return True
    if scores == "probabilities":
        return bool(np.isin(probes, (0, 1)).all())
    return bool(np.abs(probes).max(axis=1).min() > 100)


def _warn_of_weak_points(names: Sequence[str], band_hz: tuple[float, float], rate_hz: int) -> None:
    outside = [n for n in names if electrodes.position(n) and not electrodes.is_sensorimotor(n)]
    if band_hz[0] < _EYE_BAND_HZ or outside:
        _warn(
            "The network reads below %d Hz or beyond the motor cortex, where eye movements show. "
            "It may have learnt to follow gaze instead of imagery.",
            _EYE_BAND_HZ,
        )
    if rate_hz > _BUNDLE_RATES_HZ[0]:
        _warn(
            "This band needs EEG sampled at %d Hz or more. From a slower source the network would "
            "get false high frequencies.",
            round(0.8 * rate_hz),
        )
