"""What can be wrong with a hop, and what to do about it."""

from enum import Enum


class Fault(Enum):
    STALE = "Samples stopped or came late. Check the board's power, its dongle and the distance."
    GAP = "Samples were lost. Move the dongle closer, and close other programs that use the port."
    DROP = "A sample or two was lost. If this is frequent, move the dongle closer."
    REPEATED = "The same samples came again. Restart the board."
    INVALID = "A sample is not a number. Check the source."
    RAIL = "An electrode is at the amplifier's limit. Reseat it, and check reference and bias."
    FLAT = "A channel shows no signal. Check its wire, and that the channel is switched on."
    SPIKE = "A jump too large for EEG. Keep the wires still."
    MUSCLE = "Muscle activity. Relax the jaw and neck."

    @property
    def label(self) -> str:
        return self.name.lower()
