"""A simulated person under an EEG cap. The model is plausible, not validated."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from mubridge import electrodes
from mubridge.errors import MubridgeError
from mubridge.timing import HOP_SECONDS

# Which of the motor sources (left hemisphere, vertex, right hemisphere) an intent engages.
INTENTS = {
    "rest": (0.0, 0.0, 0.0),
    "left": (0.15, 0.1, 1.0),
    "right": (1.0, 0.1, 0.15),
    "feet": (0.1, 1.0, 0.1),
}
_MOTOR = [(-2, 0), (0, 0), (2, 0)]
_CORTEX = [(x, y) for x in (-4, -2, 0, 2, 4) for y in (-3, -1, 1, 3)]
_JAW = [(-5, 0), (5, 0)]
_NOISE_SECONDS = 8
_RESPONSE_SECONDS = 0.3
# Being moved lowers the rhythms as a strong effort does, and they overshoot when it ends.
_MOVED_STRENGTH, _REBOUND, _REBOUND_SECONDS = 0.7, 1.0, 1.2
# Talk works the jaw in syllables, and engages the face's cortex, beside each hand's.
_TALK_MUSCLE, _SYLLABLES_PER_SECOND, _TALK_ENGAGES = 5.0, 4.0, (0.15, 0.0, 0.15)
_BLINK_SECONDS = 0.3
_BLINKS_PER_SECOND = 0.2
_GLANCES_PER_SECOND = 0.3


class _Noise:
    """Endless independent noises of unit variance with given amplitude spectra, by overlap-add."""

    def __init__(self, spectra: np.ndarray, random: np.random.Generator) -> None:
        self._length = 2 * (len(spectra) - 1)
        self._spectra = spectra / np.sqrt((spectra**2).mean(axis=0))
        self._random = random
        self._taper = np.sin(np.pi * np.arange(self._length) / self._length)[:, None]
        self._tail = np.split(self._segment(), 2)[1]
        self._ready = self._tail[:0]

    def _segment(self) -> np.ndarray:
        white = self._random.standard_normal((self._length, self._spectra.shape[1]))
        return self._taper * np.fft.irfft(np.fft.rfft(white, axis=0) * self._spectra, axis=0)

    def read(self, count: int) -> np.ndarray:
        if len(self._ready) < count:
            head, tail = np.split(self._segment(), 2)
            self._ready, self._tail = np.concatenate([self._ready, self._tail + head]), tail
        samples, self._ready = self._ready[:count], self._ready[count:]
        return samples


class SimulatedUser:
    """Set `intent`, `gaze` (-1 left to 1 right), `moved` or `talking`, or `clench`, at any time.

    `strength` is the share of the mu and beta amplitude that imagery removes. `moved` is the
    hand that something else is moving, or None; the response to it is the same at any strength.
    """

    def __init__(
        self,
        channels: Sequence[str] = electrodes.MOTOR_MONTAGE,
        rate_hz: int = 250,
        strength: float = 0.7,
        mains_hz: float = 50.0,
        seed: int = 0,
    ) -> None:
        if unknown := [name for name in channels if electrodes.position(name) is None]:
            raise MubridgeError(
                f"The simulated user has no electrode {', '.join(unknown)}. Use 10-05 names."
            )
        self.channels, self.rate_hz = tuple(channels), rate_hz
        self.strength, self.gaze = strength, 0.0
        self.moved: str | None = None
        self.talking = False
        self._intent = "rest"
        self._mains_hz = mains_hz
        self._random = random = np.random.default_rng(seed)
        self._places = np.array([electrodes.position(name) for name in channels])
        count = len(channels)

        hertz = np.fft.rfftfreq(_NOISE_SECONDS * rate_hz, 1 / rate_hz)
        pink = (hertz > 0) / np.sqrt(np.maximum(hertz, 0.5))
        mu_and_beta = _bump(hertz, random.uniform(9.5, 11.5), 1.2) + 0.35 * _bump(hertz, 21, 3)
        sources = [  # spectrum; each source's microvolts at each electrode
            (mu_and_beta, 10 * self._spread(_MOTOR, 1.2)),
            (np.clip(hertz / 30 - 0.5, 0, 1), 1.5 * self._spread(_JAW, 3.0)),
            (pink, 7 * self._spread(_CORTEX, 1.6)),
            (_bump(hertz, 10, 0.8), 12 * self._spread([(0, -4)], 2.0)),
            (pink + 0.05, 2 * np.eye(count)),
        ]
        self._noise = _Noise(np.column_stack([s for s, lead in sources for _ in lead]), random)
        self._leads = np.vstack([lead for _, lead in sources])
        self._slow_leads = -6 * self._spread(_MOTOR, 2.0)
        self._blink_lead = 200 * self._spread([(0, 5)], 2.5)[0]
        self._gaze_lead = np.array([-80, 80]) @ self._spread([(-4, 4), (4, 4)], 2.5)
        self._mains_lead = random.uniform(20, 80, count)
        self._offsets = random.uniform(-40_000, 40_000, count)
        self._drift = random.normal(0, 10, count)

        self._engaged = self._felt = self._remembered = np.zeros(len(_MOTOR))
        self._eyes = self._glance = 0.0
        self._blink_at = self._clench_until = -math.inf
        self._made = 0
        self._ready = np.empty((0, count))

    def _spread(self, sources: Sequence[tuple[int, int]], width: float) -> np.ndarray:
        distance = np.linalg.norm(np.array(sources)[:, None] - self._places, axis=2)
        return _bump(distance, 0, width)

    @property
    def intent(self) -> str:
        return self._intent

    @intent.setter
    def intent(self, intent: str) -> None:
        if intent not in INTENTS:
            raise MubridgeError(f"There is no intent {intent}. Choose from {', '.join(INTENTS)}.")
        self._intent = intent

    def clench(self, seconds: float = 1.0) -> None:
        self._clench_until = self._made / self.rate_hz + seconds

    def read(self, count: int) -> np.ndarray:
        """The next (count, channels) microvolts. They do not depend on how reads are split."""
        hop = round(HOP_SECONDS * self.rate_hz)
        fresh = [self._make(hop) for _ in range(len(self._ready), count, hop)]
        samples, self._ready = np.split(np.concatenate([self._ready, *fresh]), [count])
        return samples

    def _make(self, count: int) -> np.ndarray:
        random, now = self._random, self._made / self.rate_hz
        elapsed = (np.arange(1, count + 1) / self.rate_hz)[:, None]
        self._made += count
        if random.random() < _BLINKS_PER_SECOND * HOP_SECONDS and now > self._blink_at + 1:
            self._blink_at = now
        if random.random() < _GLANCES_PER_SECOND * HOP_SECONDS:
            self._glance = random.normal(0, 0.2)

        def approach(level: np.ndarray | float, goal: ArrayLike, seconds: float) -> np.ndarray:
            return goal + np.subtract(level, goal) * np.exp(-elapsed / seconds)

        engaged = approach(self._engaged, INTENTS[self._intent], _RESPONSE_SECONDS)
        moved = _TALK_ENGAGES if self.talking and not self.moved else INTENTS[self.moved or "rest"]
        felt = approach(self._felt, moved, _RESPONSE_SECONDS)
        remembered = approach(self._remembered, moved, _REBOUND_SECONDS)
        self._felt, self._remembered = felt[-1], remembered[-1]
        response = 1 - _MOVED_STRENGTH * felt + _REBOUND * np.maximum(remembered - felt, 0)
        eyes = approach(self._eyes, self.gaze + self._glance, 0.05)
        lid = np.sin(np.pi * np.minimum((now + elapsed - self._blink_at) / _BLINK_SECONDS, 1)) ** 2
        offsets = self._offsets + self._drift * elapsed
        self._engaged, self._eyes, self._offsets = engaged[-1], eyes[-1, 0], offsets[-1]
        # The drift wanders about zero, so that hours of signal stay clear of the rail.
        self._drift += random.normal(0, 0.3, len(self._drift)) - 0.001 * self._drift

        noise = self._noise.read(count).copy()
        noise[:, : len(_MOTOR)] *= (1 - self.strength * engaged) * response
        jaw = noise[:, len(_MOTOR) : len(_MOTOR) + len(_JAW)]
        if now < self._clench_until:
            jaw *= 100
        elif self.talking:
            jaw *= 1 + _TALK_MUSCLE * np.sin(np.pi * _SYLLABLES_PER_SECOND * (now + elapsed)) ** 2
        return (
            noise @ self._leads
            + engaged @ self._slow_leads
            + lid * self._blink_lead
            + eyes * self._gaze_lead
            + np.sin(2 * np.pi * self._mains_hz * (now + elapsed)) * self._mains_lead
            + offsets
        )


def _bump(values: np.ndarray, centre: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((values - centre) / width) ** 2)
