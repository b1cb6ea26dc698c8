"""The timing of a calibration in the forest. docs/driving.md gives its source."""

from mubridge.driving.moves import FORWARD, LEFT, RIGHT

STAND = "stand"
CUES = (FORWARD, LEFT, RIGHT, STAND)
PAUSE_SECONDS = (2.0, 3.0)
STANDING_SECONDS, CUE_SECONDS, MI_SECONDS, AOMI_SECONDS = 2.0, 1.0, 2.0, 2.0
#: Trials of each cue.
LENGTHS = {"full": 24, "short": 12}
FEWEST_TRIALS = 9
TRIALS_A_RUN = LENGTHS["short"] * len(CUES)


def minutes(length: str) -> int:
    each_s = sum(PAUSE_SECONDS) / 2 + STANDING_SECONDS + CUE_SECONDS + MI_SECONDS + AOMI_SECONDS
    return round(LENGTHS[length] * len(CUES) * each_s / 60)
