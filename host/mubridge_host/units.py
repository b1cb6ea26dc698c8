"""Microvolts from what MNE reads. MNE takes any unit that it does not know for volts."""

from pathlib import Path
from typing import Any

import numpy as np

from mubridge.units import declared_microvolts, given_microvolts


def _declared_units(path: Path) -> list[float | None]:
    """The unit text of EDF, BDF and GDF 1, which keep it in the same place."""
    with path.open("rb") as file:
        header = file.read(256)
        if header.startswith(b"GDF 2"):  # units are codes there, and MNE reads them
            return []
        is_gdf = header.startswith(b"GDF")
        count = int.from_bytes(header[252:], "little") if is_gdf else int(header[252:].strip(b"\0"))
        file.seek(256 + 96 * count)
        return [declared_microvolts(file.read(8).decode("latin-1")) for _ in range(count)]


def microvolt_scales(
    raw: Any, path: Path | None, unit: str | None
) -> tuple[np.ndarray, dict[int, float]]:
    """For each channel, the factor from `raw.get_data()` to microvolts.

    Also, for those whose unit the file leaves open, the factor by which MNE multiplied them.
    """
    given = given_microvolts(unit)
    scales, assumed = np.full(len(raw.ch_names), given or 1e6), {}
    ending = path.suffix.lower() if path else ""
    if given and ending == ".set":  # MNE takes EEGLAB's numbers for microvolts
        scales *= 1e6
    if given and ending == ".vhdr":  # MNE has multiplied them by the header's unit
        scales /= [channel["range"] for channel in raw.info["chs"]]
    if path and ending in (".edf", ".bdf", ".gdf"):
        details, declared = raw._raw_extras[0], _declared_units(path)
        for channel, stored_at in enumerate(details["sel"]):
            if microvolts := given or (declared[stored_at] if declared else None):
                scales[channel] = microvolts / details["units"][channel]
            elif declared:
                assumed[channel] = float(details["units"][channel])
    return scales, assumed
