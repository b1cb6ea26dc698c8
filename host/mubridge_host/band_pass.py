"""Design of the fixed-point band-pass, in CMSIS-DSP's Q31 layout."""

import numpy as np

from mubridge.errors import MubridgeError
from mubridge.fixed_point import FixedPoint
from mubridge.front_end import biquads

ORDER = 4
COUNTS_PER_UV = 2048
#: No DC-free input within this bound can overflow a section. The Cyton's rail is 187,500 µV.
INPUT_LIMIT_UV = 2**18
FRONT_END_SHARE = 0.36  #: of the bundle's rate: where the front end's low-pass is 3 dB down
LOWEST_EDGE_HZ = 0.05
NARROWEST_HZ = 1.0

_WIDE_RATIO = 5
_HIGH_PASS, _BAND_PASS, _LOW_PASS = [1.0, -2.0, 1.0], [1.0, 0.0, -1.0], [1.0, 2.0, 1.0]


def to_scipy(sections: np.ndarray) -> np.ndarray:
    return np.column_stack([sections[:, :3], np.ones(len(sections)), -sections[:, 3:]])


def design(band_hz: tuple[float, float], rate_hz: int) -> FixedPoint:
    """A Butterworth band-pass, or a low-pass if the band starts at 0.

    Each section is scaled so that the cascade so far has a peak gain of 1. SciPy's own sections
    put all the gain in the first and overflow Q31 further on.
    """
    from scipy import signal  # slow to load, and `export` needs only `check`

    _check_band(band_hz, rate_hz)
    sections = _sections(band_hz, rate_hz)
    for last in range(len(sections)):
        _, response = signal.sosfreqz(to_scipy(sections[: last + 1]), worN=8192)
        sections[last, :3] /= np.abs(response).max()
    coefficients = FixedPoint.quantise(sections)
    if coefficients.shift < 0:  # CMSIS-DSP's postShift is unsigned
        coefficients = FixedPoint(coefficients.q31 >> -coefficients.shift, 0)
    return coefficients


def _check_band(band_hz: tuple[float, float], rate_hz: int) -> None:
    low_hz, high_hz = band_hz
    band, ceiling_hz = f"The band {low_hz:g}-{high_hz:g} Hz", FRONT_END_SHARE * rate_hz
    if not high_hz - low_hz >= NARROWEST_HZ:
        raise MubridgeError(
            f"{band} is backwards, or so narrow that its filter would ring for seconds. "
            f"Give --band LOW-HIGH, at least {NARROWEST_HZ:g} Hz wide."
        )
    if low_hz != 0 and low_hz < LOWEST_EDGE_HZ:
        raise MubridgeError(
            f"{band} starts too low to filter. Start --band at {LOWEST_EDGE_HZ:g} Hz or above, "
            "or at 0 for no high-pass beyond the front end's own."
        )
    if high_hz > ceiling_hz:
        raise MubridgeError(
            f"{band} goes past the front end's low-pass. End --band at {ceiling_hz:g} Hz or below."
        )


def _sections(band_hz: tuple[float, float], rate_hz: int) -> np.ndarray:
    from scipy import signal

    low_hz, high_hz = band_hz
    edges, kind = (band_hz, "bandpass") if low_hz else (high_hz, "lowpass")
    feedback = -np.asarray(signal.butter(ORDER, edges, kind, fs=rate_hz, output="sos"))[:, 4:]
    if not low_hz:
        zeros = [_LOW_PASS] * len(feedback)
    elif high_hz < _WIDE_RATIO * low_hz:
        zeros = [_BAND_PASS] * len(feedback)
    else:
        # Band-pass sections would sink the low edge and then raise it, with Q31's rounding noise.
        slowest_first = np.argsort(feedback[:, 0] / (feedback[:, 1] - 1))
        feedback = feedback[slowest_first]
        zeros = [_HIGH_PASS] * (ORDER // 2) + [_LOW_PASS] * (ORDER // 2)
    return np.column_stack([zeros, feedback])


def check(coefficients: FixedPoint, rate_hz: int) -> None:
    """Refuse a quantised cascade that is unstable, or that the worst input could overflow."""
    sections = coefficients.real
    if not biquads.is_stable(sections):
        raise MubridgeError("The filter is unstable in fixed point. Choose a wider band.")
    response = np.eye(60 * rate_hz, 1)
    for section in sections:
        _, response = biquads.run(section[None], np.zeros((2, 1)), response)
        if np.abs(response).sum() * INPUT_LIMIT_UV * COUNTS_PER_UV >= 2**31:
            raise MubridgeError("The filter could overflow in fixed point. Choose another band.")
