"""The causal front end: DC removal, resampling, filters and the spatial projection."""

from itertools import cycle

import numpy as np

from mubridge.front_end import biquads, resampler
from mubridge.timing import HOPS_PER_SECOND, hop_sizes, samples_per_hop

MUSCLE_CORNER_HZ = 35.0


def _hop_matrices(sections: np.ndarray, rate_hz: int, source_hz: float) -> list[np.ndarray]:
    """For each hop of the cycle, the map from [state; samples] to [state; band; muscle band].

    Every stage is linear, so running them on an identity matrix yields their product.
    """
    muscle = biquads.high_pass(MUSCLE_CORNER_HZ, rate_hz)
    row_ends = np.cumsum([resampler.STATES, 2 * len(sections), 2 * len(muscle)])
    per_hop = samples_per_hop(source_hz)
    nominal_hz = float(per_hop * HOPS_PER_SECOND)
    matrices, consumed = [], 0
    for hop, size in enumerate(hop_sizes(source_hz)):
        states = np.split(np.eye(row_ends[-1] + size), row_ends)
        states[0], resampled = resampler.run(
            states[0],
            states.pop(),
            source_hz=nominal_hz,
            first_sample_s=float(consumed - hop * per_hop) / nominal_hz,
            rate_hz=rate_hz,
            outputs=rate_hz // HOPS_PER_SECOND,
        )
        states[1], band = biquads.run(sections, states[1], resampled)
        states[2], muscle_band = biquads.run(muscle, states[2], resampled)
        matrices.append(np.vstack([*states, band, muscle_band]))
        consumed += size
    return matrices


class FrontEnd:
    """Turns each hop of raw microvolts into a hop of the decoder's input.

    `sections` are biquads at `rate_hz`; `spatial` is (channels, components).
    """

    def __init__(
        self, sections: np.ndarray, spatial: np.ndarray, rate_hz: int, source_hz: float
    ) -> None:
        matrices = _hop_matrices(sections, rate_hz, source_hz)
        outputs, channels = rate_hz // HOPS_PER_SECOND, len(spatial)
        states = len(matrices[0]) - 2 * outputs
        before = np.zeros((max(matrix.shape[1] for matrix in matrices), channels))
        self._after = np.zeros((len(matrices[0]), channels))
        self._phases = cycle(
            [(m.dot, before[: m.shape[1]], before[states : m.shape[1]]) for m in matrices]
        )
        self._state, self._next_state = before[:states], self._after[:states]
        self._project = self._after[states : states + outputs].dot
        self._spatial = spatial
        self._seeded = False
        #: The last hop before projection, for the guard: the filtered band, then the muscle band.
        self.bands = self._after[states:]

    def restart(self) -> None:
        """Forget the past, so that a jump or a NaN does not ring on."""
        self._seeded = False

    def step(self, raw: np.ndarray) -> np.ndarray:
        """(samples in this hop, channels) in, (rate / 25, components) out."""
        advance, before, samples = next(self._phases)
        if self._seeded:
            self._state[...] = self._next_state
        else:
            # As if the first value had always been there: an offset then makes no step.
            self._state[...] = 0
            self._state[0] = raw[0]
            self._seeded = True
        samples[...] = raw
        advance(before, self._after)
        return self._project(self._spatial)
