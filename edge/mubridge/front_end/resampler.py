"""From a source's own rate to the bundle's, without DC or mains.

The samples, freed of DC, drive one continuous-time filter whose output is read on the bundle's
clock. Gain and delay are therefore the same at every source rate, and the state stays small.
"""

import math

import numpy as np

DC_CORNER_HZ = 1.0
MAINS_HZ = (50.0, 60.0)
_NOTCH_WIDTH_HZ = 8.0
_LOW_PASS_ORDER = 10
_LOW_PASS_SHARE = 0.36  # of the bundle's rate: 45 Hz at 125 Hz
_MODES = _LOW_PASS_ORDER // 2 + len(MAINS_HZ)

# The last input, the DC blocker's last output, then the modes' real and imaginary parts.
STATES = 2 + 2 * _MODES


def _modes(rate_hz: int) -> tuple[np.ndarray, np.ndarray]:
    """Poles p and residues r of the impulse response h(t) = 2 Re sum(r exp(p t))."""
    corner = 2 * np.pi * _LOW_PASS_SHARE * rate_hz
    angles = np.pi * (0.5 + (np.arange(_LOW_PASS_ORDER // 2) + 0.5) / _LOW_PASS_ORDER)
    notches = 2j * np.pi * np.array(MAINS_HZ)
    poles = np.concatenate([corner * np.exp(1j * angles), notches - np.pi * _NOTCH_WIDTH_HZ])
    all_poles = np.concatenate([poles, poles.conj()])
    all_zeros = np.concatenate([notches, notches.conj()])
    residues = [
        corner**_LOW_PASS_ORDER
        * np.prod(pole - all_zeros)
        / np.prod(pole - np.delete(all_poles, n))
        for n, pole in enumerate(poles)
    ]
    return poles, np.array(residues)


def run(
    state: np.ndarray,
    samples: np.ndarray,
    *,
    source_hz: float,
    first_sample_s: float,
    rate_hz: int,
    outputs: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Resample one hop, whose first row falls `first_sample_s` into it. Returns (state, output)."""
    previous, blocked = state[0], state[1]
    leak = math.exp(-2 * math.pi * DC_CORNER_HZ / source_hz)
    dc_free = np.empty_like(samples)
    for index, row in enumerate(samples):
        blocked = dc_free[index] = (1 + leak) / 2 * (row - previous) + leak * blocked
        previous = row

    poles, residues = _modes(rate_hz)
    start = state[2 : 2 + _MODES] + 1j * state[2 + _MODES :]
    read_s = np.arange(1, outputs + 1) / rate_hz
    age_s = (read_s[:, None] - first_sample_s - np.arange(len(samples)) / source_hz)[:, None, :]
    drive = np.exp(poles[:, None] * np.maximum(age_s, 0)) * (age_s > 0) / source_hz
    modes = np.exp(np.outer(read_s, poles))[:, :, None] * start + drive @ dc_free
    return (
        np.vstack([previous, blocked, modes[-1].real, modes[-1].imag]),
        2 * (residues @ modes).real,
    )
