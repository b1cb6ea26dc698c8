"""Biquad cascades in CMSIS-DSP's layout.

Each row is one section, `b0 b1 b2 a1 a2`, and the feedback terms are added:
y[n] = b0 x[n] + b1 x[n-1] + b2 x[n-2] + a1 y[n-1] + a2 y[n-2].
"""

import math

import numpy as np


def is_stable(sections: np.ndarray) -> bool:
    """Whether every pole lies strictly inside the unit circle."""
    a1, a2 = sections[:, 3], sections[:, 4]
    return bool(np.all((np.abs(a2) < 1) & (np.abs(a1) < 1 - a2)))


def high_pass(corner_hz: float, rate_hz: float) -> np.ndarray:
    """A fourth-order Butterworth high-pass, by the bilinear transform."""
    warped = math.tan(math.pi * corner_hz / rate_hz)
    sections = []
    for angle in (math.pi / 8, 3 * math.pi / 8):
        damping = 2 * math.cos(angle) * warped
        section = [1, -2, 1, 2 * (1 - warped**2), damping - 1 - warped**2]
        sections.append(np.array(section) / (1 + damping + warped**2))
    return np.array(sections)


def run(
    sections: np.ndarray, state: np.ndarray, samples: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Filter the rows of `samples`, given two state rows a section. Returns (state, output)."""
    state, output = state.copy(), samples.copy()
    for (b0, b1, b2, a1, a2), delays in zip(
        sections, state.reshape(len(sections), 2, -1), strict=True
    ):
        for row in output:
            y = b0 * row + delays[0]
            delays[0] = b1 * row + a1 * y + delays[1]
            delays[1] = b2 * row + a2 * y
            row[:] = y
    return state, output
