"""What can be wrong with a hop, and what to do about it."""

from enum import Enum


class Fault(Enum):
    STALE = "Samples are late. Check the board's power and range, and its dongle's latency_timer."
    GAP = "Samples were lost. Move the dongle closer, and close other programs that use the port."
    DROP = "A sample or two was lost. If this is frequent, move the dongle closer."
    REPEATED = "The same samples came again. Restart the board."
    INVALID = "A sample is not a number. Check the source."
    RAIL = "An electrode is at the amplifier's limit. Reseat it, and check reference and bias."
    FLAT = "A channel shows no signal. Check its wire, and that the channel is switched on."
    QUIET = "A channel is far quieter than in training. Check its wire, and the reference."
    SPIKE = "A jump too large for EEG. Keep the wires still."
    MUSCLE = "Muscle activity. Relax the jaw and neck."

    @property
    def label(self) -> str:
        return self.name.lower()


def describe(fault: Fault, channel: str | None) -> str:
    return f"{channel}: {fault.value}" if channel else fault.value
