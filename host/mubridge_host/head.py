"""Where to draw an electrode on a head seen from above."""

import math


def on_disc(rightward: float, forward: float) -> tuple[float, float]:
    """Bends the grid's rows, so that Fp1, F7, T7 and O1 lie on one ring as they do on a head."""
    if abs(forward) >= 4:
        angle = math.radians(18 * rightward)
        return abs(forward) * math.sin(angle), forward * math.cos(angle)
    angle = math.radians(18 * forward)
    share = abs(rightward) / 4
    return rightward * math.cos(angle), (1 - share) * forward + share * 4 * math.sin(angle)
