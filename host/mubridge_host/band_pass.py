"""Design of the fixed-point band-pass, in CMSIS-DSP's Q31 layout."""

import numpy as np
from scipy import signal

from mubridge.errors import MubridgeError
from mubridge.fixed_point import FixedPoint
from mubridge.front_end import biquads

ORDER = 4
COUNTS_PER_UV = 2048
#: No DC-free input within this bound can overflow a section. The Cyton's rail is 187,500 µV.
INPUT_LIMIT_UV = 2**18


def to_scipy(sections: np.ndarray) -> np.ndarray:
    return np.column_stack([sections[:, :3], np.ones(len(sections)), -sections[:, 3:]])


def design(band_hz: tuple[float, float], rate_hz: int) -> FixedPoint:
    """A Butterworth band-pass whose every section is `[1, 0, -1]`, scaled to a peak gain of 1.

    SciPy's own sections put all the gain in the first and overflow Q31 further on.
    """
    feedback = np.asarray(signal.butter(ORDER, band_hz, "bandpass", fs=rate_hz, output="sos"))
    sections = np.column_stack([np.tile([1.0, 0.0, -1.0], (ORDER, 1)), -feedback[:, 4:]])
    for last in range(ORDER):
        _, response = signal.sosfreqz(to_scipy(sections[: last + 1]), worN=8192)
        sections[last, :3] /= np.abs(response).max()
    coefficients = FixedPoint.quantise(sections)
    if coefficients.shift < 0:  # CMSIS-DSP's postShift is unsigned
        coefficients = FixedPoint(coefficients.q31 >> -coefficients.shift, 0)
    check(coefficients, rate_hz)
    return coefficients


def check(coefficients: FixedPoint, rate_hz: int) -> None:
    """Refuse a quantised cascade that is unstable, or that the worst input could overflow."""
    sections = coefficients.real
    if not biquads.is_stable(sections):
        raise MubridgeError("The filter is unstable in fixed point. Choose a wider band.")
    response = signal.unit_impulse(60 * rate_hz)
    for section in to_scipy(sections):
        response = np.asarray(signal.sosfilt(section, response))
        if np.abs(response).sum() * INPUT_LIMIT_UV * COUNTS_PER_UV >= 2**31:
            raise MubridgeError("The filter could overflow in fixed point. Choose another band.")
