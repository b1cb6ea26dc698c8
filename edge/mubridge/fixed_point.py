"""Q31 numbers with a shared shift, as CMSIS-DSP holds its coefficients."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class FixedPoint:
    """A matrix whose real values are `q31 * 2**(shift - 31)`."""

    q31: np.ndarray
    shift: int

    @classmethod
    def quantise(cls, real: np.ndarray) -> "FixedPoint":
        """Use the smallest shift that holds every value."""
        # The margin keeps a value just under a power of two from rounding up to 2**31.
        shift = math.frexp(float(np.abs(real).max()) * (1 + 2**-30))[1]
        return cls(np.rint(np.ldexp(real, 31 - shift)).astype(np.int32), shift)

    @property
    def real(self) -> np.ndarray:
        return np.ldexp(self.q31.astype(np.float64, order="C"), self.shift - 31)

    def to_json(self) -> dict[str, Any]:
        return {"q31": self.q31.tolist(), "shift": self.shift}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "FixedPoint":
        q31, shift = np.array(stored["q31"], dtype=np.int32), int(stored["shift"])
        if q31.ndim != 2 or not q31.size or abs(shift) > 64:
            raise ValueError("a fixed-point matrix is malformed")
        return cls(q31, shift)
