"""Which independent components are the eyes or the heart.

Every rule is absolute: where nothing looks like an artefact, nothing is removed.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft
from scipy.signal import find_peaks

from mubridge import electrodes

EYE, HEART = "eye", "heart"
SLOW_BELOW_HZ, JUDGED_BELOW_HZ, SLOW_SHARE = 5.0, 30.0, 0.6
EYE_PROMINENCE = 2.5
EOG_CORRELATION, ECG_CORRELATION = 0.5, 0.3
BEAT_HEIGHT, BEAT_SECONDS, BEAT_JITTER, BEATING_SHARE = 2.5, (0.3, 1.5), 0.25, 0.6


def is_by_the_eyes(name: str) -> bool:
    """The Fp and AF rows, and F7 and F8 with those below them."""
    rightward, forward = electrodes.position(name) or (0, 0)
    return forward >= 3 or (forward >= 2 and abs(rightward) >= 4)


def find_artefacts(
    sources: np.ndarray,
    mixing: np.ndarray,
    rate_hz: float,
    channels: Sequence[str],
    eog: np.ndarray | None,
    ecg: np.ndarray | None,
) -> dict[int, str]:
    """`sources`, `eog` and `ecg` are high-passed (rows, samples)."""
    eyelike = _peaks_by_the_eyes(mixing, channels) | (_likeness(sources, eog) >= EOG_CORRELATION)
    if ecg is not None and len(ecg):  # a lead that came off holds only the reference's EEG
        ecg = ecg[[beats(lead, rate_hz) for lead in ecg]]
    follows_ecg = _likeness(sources, ecg) >= ECG_CORRELATION
    found = {}
    for index, source in enumerate(sources):
        if follows_ecg[index] or beats(source, rate_hz):
            found[index] = HEART
        elif eyelike[index] and slow_share(source, rate_hz) >= SLOW_SHARE:
            found[index] = EYE
    return found


def _peaks_by_the_eyes(mixing: np.ndarray, channels: Sequence[str]) -> np.ndarray:
    """A blink stands out from zero there, and a sideways glance from one side to the other."""
    near = np.array(list(map(is_by_the_eyes, channels)))
    if near.all():
        return np.zeros(mixing.shape[1], bool)
    elsewhere = np.sqrt(np.square(mixing[~near]).mean(axis=0))
    span = mixing[near].max(axis=0, initial=0) - mixing[near].min(axis=0, initial=0)
    return near[np.abs(mixing).argmax(axis=0)] & (span >= EYE_PROMINENCE * elsewhere)


def _likeness(sources: np.ndarray, leads: np.ndarray | None) -> np.ndarray:
    """Each source's strongest correlation with a lead."""
    if leads is None or not len(leads := leads[leads.std(axis=1) > 0]):
        return np.zeros(len(sources))
    return np.abs(np.corrcoef(sources, leads)[: len(sources), len(sources) :]).max(axis=1)


def slow_share(source: np.ndarray, rate_hz: float) -> float:
    """How much of the power below 30 Hz is below 5 Hz."""
    size = fft.next_fast_len(len(source), real=True) or len(source)
    power, hz = np.abs(np.asarray(fft.rfft(source, size))) ** 2, fft.rfftfreq(size, 1 / rate_hz)
    return float(power[hz < SLOW_BELOW_HZ].sum() / power[hz < JUDGED_BELOW_HZ].sum())


def beats(source: np.ndarray, rate_hz: float) -> bool:
    """Whether sharp peaks come at a heart's steady pace through most of the signal."""
    upright = source * np.sign(np.dot(source * source, source))
    shortest, longest = np.multiply(BEAT_SECONDS, rate_hz)
    gaps = np.diff(
        find_peaks(np.maximum(upright, BEAT_HEIGHT * source.std()), distance=shortest)[0]
    )
    if not len(gaps) or (usual := np.median(gaps)) > longest:
        return False
    return gaps[np.abs(gaps - usual) <= BEAT_JITTER * usual].sum() >= BEATING_SHARE * len(source)
