"""Whether a Daisy module is really there. BrainFlow parses the stream either way.

Each check takes a second of samples from all the board's inputs.
"""

import numpy as np

from mubridge.errors import MubridgeError

_CYTON_HZ = 250
_HUM_HZ = np.array([50, 60, 100, 120])


def _typical(differences: np.ndarray) -> np.ndarray:
    """Each channel's median size, which a spike or a lost packet does not move."""
    return np.sort(np.abs(differences), axis=0)[len(differences) // 2]


def refuse_unexpected_daisy(samples: np.ndarray) -> None:
    """Two electrodes alternate in each input, so a sample is more like the one two before it
    than like its neighbour. Mains harmonics are the same, so they are left out."""
    centred = samples - samples.mean(axis=0)
    power = np.abs(np.fft.rfft(centred * np.hanning(len(samples))[:, None], axis=0)) ** 2
    hertz = np.fft.rfftfreq(len(samples), 1 / _CYTON_HZ)
    power[np.abs(hertz[:, None] - _HUM_HZ).min(axis=1) < 3] = 0
    next_sample, next_but_one = np.sin(np.pi * np.outer([1, 2], hertz) / _CYTON_HZ) ** 2 @ power
    if np.count_nonzero(next_sample > 2 * next_but_one) > samples.shape[1] // 2:
        raise MubridgeError(
            "Two electrodes alternate in each channel, so a Daisy module is attached. "
            "Use --board cyton-daisy, or take the module off."
        )


def refuse_missing_daisy(samples: np.ndarray) -> None:
    """Inputs 9-16 are inputs 1-8 again, read half a sample earlier."""
    main, daisy = samples[:, :8], samples[:, 8:]
    own_step = np.minimum(_typical(np.diff(main, axis=0)), _typical(np.diff(daisy, axis=0)))
    same_sample = _typical(daisy - main)
    across = np.maximum(same_sample, _typical(daisy[1:] - main[:-1]))
    # Distinct electrodes differ by their offsets, which spread over millivolts on a real head.
    offset_spread = np.ptp(main[0])
    mirrored = (same_sample == 0) | (across < 0.9 * own_step + 1e-3 * offset_spread)
    live = own_step > 0
    if np.count_nonzero(live) > 1 and mirrored[live].all():
        raise MubridgeError(
            "Channels 9-16 mirror channels 1-8, so no Daisy module is attached. "
            "Use --board cyton, or reseat the module."
        )
