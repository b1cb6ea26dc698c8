"""From the user's own ONNX or TFLite network to a bundle."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mubridge import electrodes
from mubridge.bundle import CLASS_NAME, MAX_CHANNELS, REST, Bundle
from mubridge.decoders.imported import (
    INTERFACE_FILE,
    RATES_HZ,
    SCORES,
    STANDARDISED_AXIS,
    Interface,
    WindowScorer,
)
from mubridge.decoders.imported_resampling import samples_needed
from mubridge.decoders.imported_runtimes import RUNTIMES
from mubridge.errors import MubridgeError
from mubridge.fixed_point import FixedPoint
from mubridge.policy import PolicySettings
from mubridge.timing import HOPS_PER_SECOND
from mubridge.units import given_microvolts
from mubridge_host import band_pass
from mubridge_host.importing import probing
from mubridge_host.importing.network_file import read_network

WINDOW_SECONDS = (0.2, 10.0)
_BUNDLE_RATES_HZ = range(125, 1001, HOPS_PER_SECOND)
_FLAT_SHARE = 0.32  # of the bundle's rate: the front end's low-pass takes 0.4 dB here
_EYE_BAND_HZ = 7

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

    member, content, sha256 = read_network(Path(model))
    network = RUNTIMES[member](content)
    layout, samples = probing.fit_input(
        network.input_shape, len(names), rate_hz, window_seconds, layout
    )
    interface = Interface(member, rate_hz, samples, layout, standardise, SCORES[0], outputs)
    scorer = WindowScorer(network, interface, len(names))
    probes = probing.probe(scorer, samples, spatial, len(outputs))
    interface = replace(interface, scores=probing.kind_of_scores(probes, scores))
    if unit is None and standardise is None and probing.are_stuck(probes, interface.scores):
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
    microvolts = given_microvolts(unit) or 1.0
    if average_reference and channels == 1:
        raise MubridgeError("One channel less its own average is zero. Drop --average-reference.")
    return (np.eye(channels) - average_reference / channels) / microvolts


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
