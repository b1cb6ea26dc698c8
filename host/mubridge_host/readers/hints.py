"""What the user says about a recording that its file cannot."""

import math
from dataclasses import dataclass
from pathlib import Path

from mubridge.errors import MubridgeError

RATES_HZ = (1.0, 100_000.0)
GAINS = (1, 2, 4, 6, 8, 12, 24)  # of the Cyton's amplifier
SAMPLES, CLOCK = "samples", "clock"
EVENT_TIMES = ("s", "ms", SAMPLES, CLOCK)


@dataclass(frozen=True)
class Hints:
    unit: str | None = None
    rate: float | None = None
    gain: float | None = None
    recorded_with: str | None = None
    stream: str | None = None
    label_column: str | None = None
    event_table: str | Path | None = None
    event_times: str | None = None

    def __post_init__(self) -> None:
        if self.event_times not in (None, *EVENT_TIMES):
            raise MubridgeError(
                f"--event-times {self.event_times} is not understood. Give one of "
                f"{', '.join(EVENT_TIMES)}."
            )
        if self.rate is not None and not RATES_HZ[0] <= self.rate <= RATES_HZ[1]:
            raise MubridgeError(f"--rate is {self.rate:g}. Give the samples a second, such as 250.")
        if self.gain is not None and not any(math.isclose(self.gain, gain) for gain in GAINS):
            gains = ", ".join(map(str, GAINS))
            raise MubridgeError(f"--gain is {self.gain:g}. Give one that a Cyton has: {gains}.")
