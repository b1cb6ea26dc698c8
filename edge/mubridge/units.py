"""Units of voltage, and whether a signal in microvolts can be EEG."""

import numpy as np

from mubridge.errors import MubridgeError

MICROVOLTS_IN = {"v": 1e6, "mv": 1e3, "uv": 1.0, "nv": 1e-3}
_SYMBOLS = {"volt": "v", "millivolt": "mv", "microvolt": "uv", "nanovolt": "nv"}
# Between samples, scalp EEG and its mains hum move by microvolts to a few millivolts.
_PLAUSIBLE_STEP_UV = (0.005, 20_000.0)


def declared_microvolts(unit: str) -> float | None:
    """The microvolts in a unit that a file or stream declares, or None if it is no voltage."""
    spelling = unit.strip(" \0").casefold().replace("\u03bc", "u")
    return MICROVOLTS_IN.get(_SYMBOLS.get(spelling.removesuffix("s"), spelling))


def given_microvolts(unit: str | None) -> float | None:
    """The microvolts in the user's --unit, if there is one."""
    if unit is None:
        return None
    if (microvolts := declared_microvolts(unit)) is None:
        raise MubridgeError(f"--unit {unit} is not understood. Give V, mV, uV or nV.")
    return microvolts


def check_plausible(microvolts: np.ndarray, name: str) -> None:
    """Refuse (samples, channels) that are far too large or too small to be EEG."""
    steps = np.abs(np.diff(microvolts, axis=0))
    steps = steps[steps > 0]
    if steps.size and not _PLAUSIBLE_STEP_UV[0] <= np.median(steps) <= _PLAUSIBLE_STEP_UV[1]:
        raise MubridgeError(
            f"{name} changes by {np.median(steps):.3g} uV from sample to sample, which cannot be "
            "EEG: its unit is missing or wrong. Say what its numbers are with --unit, "
            "such as --unit uV."
        )
