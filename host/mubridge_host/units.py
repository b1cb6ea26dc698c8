"""Microvolts from what MNE reads. MNE takes any unit that it does not know for volts."""

from pathlib import Path
from typing import Any

import numpy as np

from mubridge.errors import MubridgeError

MICROVOLTS_IN = {"v": 1e6, "mv": 1e3, "uv": 1.0, "nv": 1e-3}
# Between samples, scalp EEG and its mains hum move by microvolts to a few millivolts.
_PLAUSIBLE_STEP_UV = (0.005, 20_000.0)


def _parse(unit: str) -> float | None:
    return MICROVOLTS_IN.get(unit.strip(" \0").casefold().replace("\u03bc", "u"))


def _declared_units(path: Path) -> list[float | None]:
    """The unit text of EDF, BDF and GDF 1, which keep it in the same place."""
    with path.open("rb") as file:
        header = file.read(256)
        if header.startswith(b"GDF 2"):  # units are codes there, and MNE reads them
            return []
        is_gdf = header.startswith(b"GDF")
        count = int.from_bytes(header[252:], "little") if is_gdf else int(header[252:].strip(b"\0"))
        file.seek(256 + 96 * count)
        return [_parse(file.read(8).decode("latin-1")) for _ in range(count)]


def microvolt_scales(raw: Any, path: Path | None, unit: str | None) -> np.ndarray:
    """For each channel, the factor from `raw.get_data()` to microvolts."""
    given = None
    if unit is not None and (given := _parse(unit)) is None:
        raise MubridgeError(f"--unit {unit} is not understood. Give V, mV, uV or nV.")
    scales = np.full(len(raw.ch_names), given or 1e6)
    if path and path.suffix.lower() in (".edf", ".bdf", ".gdf"):
        details, declared = raw._raw_extras[0], _declared_units(path)
        for channel, stored_at in enumerate(details["sel"]):
            if microvolts := given or (declared[stored_at] if declared else None):
                scales[channel] = microvolts / details["units"][channel]
    return scales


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
