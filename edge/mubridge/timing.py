"""The hop: the 40 ms step on which every stage runs."""

import math
from fractions import Fraction

from mubridge.errors import MubridgeError

HOPS_PER_SECOND = 25
HOP_SECONDS = 1 / HOPS_PER_SECOND
REACTION_SECONDS = 0.5  #: from a cue, until what the EEG shows can be an answer to it
MIN_RATE_HZ = 100
MAX_RATE_HZ = 20_000


def hops(seconds: float) -> int:
    return round(seconds * HOPS_PER_SECOND)


def samples_per_hop(rate_hz: float) -> Fraction:
    """Exact for a whole-numbered rate, and within 0.1% for any other."""
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise MubridgeError(
            f"The signal is sampled at {rate_hz:g} Hz, but decoding needs {MIN_RATE_HZ} to "
            f"{MAX_RATE_HZ} Hz. Record at a rate in that range."
        )
    return Fraction(rate_hz / HOPS_PER_SECOND).limit_denominator(250)


def hop_sizes(rate_hz: float) -> list[int]:
    """Source samples in each hop of the repeating cycle: [7, 6, 7, 6, 6] at 160 Hz."""
    mean = samples_per_hop(rate_hz)
    return [math.ceil((hop + 1) * mean) - math.ceil(hop * mean) for hop in range(mean.denominator)]
