"""A bundle's linear cleaning, and how the guard watches the electrodes that it reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mubridge.fixed_point import FixedPoint
from mubridge.guard.faults import Fault
from mubridge.guard.waveform import Finding, PowerCheck

# A blink at Fp1 is larger than the guard allows anywhere, and is what ICA reads Fp1 for.
_HELPER_GAIN = 0.25


@dataclass(frozen=True, eq=False)
class Cleaning:
    """Re-referencing, interpolation and ICA, as one matrix."""

    recorded: tuple[str, ...]  #: the electrodes that it reads
    cleaned: tuple[str, ...]  #: the channels that it gives the model
    matrix: FixedPoint  #: (recorded, cleaned)
    quiet_uv: tuple[float, ...] = ()  #: as a bundle's, for the cleaned channels

    def __post_init__(self) -> None:
        if self.matrix.q31.shape != (len(self.recorded), len(self.cleaned)):
            raise ValueError("its cleaning matrix does not fit its channels")
        if len(self.quiet_uv) not in (0, len(self.cleaned)):
            raise ValueError("its cleaning's signal levels do not fit its channels")
        if not all(name.isprintable() for name in self.cleaned):
            raise ValueError("a channel name is not plain text")

    def equals(self, other: "Cleaning | None") -> bool:
        return (
            other is not None
            and (self.recorded, self.cleaned) == (other.recorded, other.cleaned)
            and np.array_equal(self.matrix.real, other.matrix.real)
        )


class CleanedPowerCheck:
    """The guard's `PowerCheck` of the recorded channels, and after them of the cleaned ones.

    An electrode that only the cleaning reads must stay alive and attached. Its blinks and muscle
    count by what is left of them in the cleaned channels. Those must stay alive too: an electrode
    that is bridged to its reference looks sound, and their difference looks like strong imagery.
    """

    def __init__(self, bands: np.ndarray, quiet_uv: Sequence[float], cleaning: Cleaning) -> None:
        own = np.isin(cleaning.recorded, cleaning.cleaned)
        gains, matrix = np.where(own, 1, _HELPER_GAIN), cleaning.matrix.real
        self._bands = bands.reshape(2, -1, len(own))  # the filtered band, and the muscle band
        self._weights = np.array([np.hstack([np.diag(each), matrix]) for each in (gains, own)])
        self._watched = self._bands @ self._weights
        cleaned_uv = cleaning.quiet_uv or [0.0] * len(cleaning.cleaned)
        levels = [*(gains * quiet_uv).tolist(), *cleaned_uv] if quiet_uv else ()
        self._check = PowerCheck(self._watched.reshape(len(bands), -1), levels)

    def __call__(self, settling: bool) -> Finding | None:
        np.matmul(self._bands, self._weights, self._watched)
        finding = self._check(settling)
        if finding and finding[0] is Fault.INVALID:  # the product spread the NaN to every channel
            return Fault.INVALID, int(np.isnan(self._bands).any(axis=(0, 1)).argmax())
        return finding
