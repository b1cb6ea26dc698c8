"""One person's slow waves and rhythms around a movement's cue, trial by trial."""

from dataclasses import dataclass, field

import numpy as np

from mubridge_host.analysis import statistics
from mubridge_host.analysis.layout import Layout
from mubridge_host.analysis.people import Person
from mubridge_host.analysis.preparing import FEWEST_TRIALS, Account, Preparation, Prepared
from mubridge_host.analysis.signals import Cue, Signal, Span
from mubridge_host.analysis.spectra import morlet_power, reach_seconds

RATE_HZ = 200
EPOCH_S = (-3.0, 6.0)
POTENTIALS_HZ = (0.01, 10.0)
SLOW_WAVE, SLOW_WAVE_S, POTENTIAL_BASELINE_S = "slow wave", (0.4, 1.9), (-2.0, 0.0)
POWER_BASELINE_S = (-2.5, -0.5)
STEP_SAMPLES = 10
TIMES_S = np.arange(EPOCH_S[0] * RATE_HZ, EPOCH_S[1] * RATE_HZ, STEP_SAMPLES) / RATE_HZ
CURVE_STEP = 4
CURVE_TIMES_S = np.arange(EPOCH_S[0] * RATE_HZ, EPOCH_S[1] * RATE_HZ, CURVE_STEP) / RATE_HZ
MAP_HZ = tuple(map(float, range(3, 41)))
PASSIVE, BOTH_HANDS, AFFECTED, UNAFFECTED = "passive", "both hands", "affected", "unaffected"
SIDES = ("left", "right")
_BATCH_VALUES = 2**21


@dataclass(frozen=True)
class Region:
    name: str
    hertz: Span
    seconds: Span


def is_passive(condition: str) -> bool:
    return PASSIVE in condition


def regions(condition: str) -> tuple[Region, ...]:
    """Beta rebounds sooner after a passive movement."""
    theta, mu, beta = (3, 7), (8, 13), (15, 28)
    return (
        Region("theta during", theta, (0.1, 0.5)),
        Region("mu during", mu, (0.0, 2.0)),
        Region("beta during", beta, (0.5, 2.0)),
        Region("theta after", theta, (2.0, 2.2)),
        Region("mu after", mu, (3.2, 4.0)),
        Region("beta after", beta, (2.1, 3.1) if is_passive(condition) else (2.6, 3.6)),
    )


MEASURES = (SLOW_WAVE, *(region.name for region in regions("")))


@dataclass(frozen=True, order=True)
class Kind:
    """Trials that are averaged together."""

    group: str
    condition: str
    movement: str

    @property
    def is_mirrored(self) -> bool:
        return self.movement in (BOTH_HANDS, AFFECTED, UNAFFECTED)


@dataclass(frozen=True, eq=False)
class Response:
    """The two sites are over the left and right hand areas: once mirrored, Cc and Ci."""

    values: np.ndarray  #: (trials, measures, channels); their mean is the person's figure
    curves: np.ndarray  #: (trials, sites, `CURVE_TIMES_S`) microvolts
    power_db: np.ndarray  #: (sites, `MAP_HZ`, `TIMES_S`)


def read_class(condition: str, name: str) -> tuple[str, str]:
    """The condition, and the side or other movement: `passive left` names both."""
    words = [word for word in name.replace("_", " ").replace("-", " ").split() if word != "hand"]
    sides = [word for word in words if word in SIDES]
    if len(sides) != 1 or {"foot", "leg"} & {*words}:
        return condition, name
    others = [word for word in (*condition.split(), *words) if word not in SIDES]
    return " ".join(dict.fromkeys(others)), sides[0]


def movement_of(person: Person, side: str) -> str:
    if side not in SIDES:
        return side
    return (AFFECTED if side == person.affected else UNAFFECTED) if person.affected else BOTH_HANDS


def within(values: np.ndarray, span: Span) -> np.ndarray:
    return (values > span[0] - 1e-6) & (values < span[1] + 1e-6)


@dataclass
class _Trials:
    slow: list[np.ndarray] = field(default_factory=list)
    curves: list[np.ndarray] = field(default_factory=list)
    bands: list[np.ndarray] = field(default_factory=list)
    summed_power: np.ndarray | float = 0.0

    def response(self) -> Response:
        bands = np.concatenate(self.bands).astype(float)
        _, shares = statistics.decibels(bands[:, :, 0], bands[:, :, 1])
        power = np.asarray(self.summed_power)
        baseline = power[..., within(TIMES_S, POWER_BASELINE_S)].mean(axis=-1, keepdims=True)
        values = np.concatenate([np.concatenate(self.slow)[:, None], shares], axis=1)
        return Response(values, np.concatenate(self.curves), 10 * np.log10(power / baseline))


class Responses:
    """Takes one person's runs as they are prepared."""

    def __init__(self, person: Person, layout: Layout) -> None:
        self._person, self._layout = person, layout
        self._found: dict[Kind, _Trials] = {}

    def add(self, prepared: Prepared) -> None:
        potentials = prepared.recorded.only_eeg().filtered(*POTENTIALS_HZ).mixed(prepared.matrix)
        size = max(1, _BATCH_VALUES // (potentials.eeg * len(TIMES_S) * STEP_SAMPLES))
        for name in dict.fromkeys(cue.name for cue in prepared.cues):
            condition, side = read_class(prepared.run.condition, name)
            kind = Kind(self._person.group, condition, movement_of(self._person, side))
            trials = self._found.setdefault(kind, _Trials())
            cues = [cue for cue in prepared.cues if cue.name == name]
            for first in range(0, len(cues), size):
                batch = cues[first : first + size]
                _add(trials, prepared, potentials, batch, self._layout, condition, side)

    def finish(self, account: Account) -> dict[Kind, Response]:
        responses = {
            kind: trials.response()
            for kind, trials in self._found.items()
            if sum(map(len, trials.slow)) >= FEWEST_TRIALS
        }
        if not responses:
            raise account.too_few(EPOCH_S)
        return responses


def measure(preparation: Preparation, person: Person) -> tuple[Account, dict[Kind, Response]]:
    account, responses = Account(), Responses(person, preparation.layout)
    for prepared in preparation.days(person, account):
        responses.add(prepared)
    return account, responses.finish(account)


def _add(
    trials: _Trials,
    prepared: Prepared,
    potentials: Signal,
    cues: list[Cue],
    layout: Layout,
    condition: str,
    side: str,
) -> None:
    order = np.array(layout.mirror if side == "left" else range(len(layout.shown)))
    sites = order[[layout.shown.index(name) for name in layout.hand_sites]]

    waves = potentials.epochs(cues, EPOCH_S)
    times_s = EPOCH_S[0] + np.arange(waves.shape[2]) / RATE_HZ
    baseline = waves[..., within(times_s, POTENTIAL_BASELINE_S)].mean(axis=2, keepdims=True)
    slow = waves[..., within(times_s, SLOW_WAVE_S)].mean(axis=2) - baseline[..., 0]
    trials.slow.append(slow[:, order])
    trials.curves.append(waves[:, sites, ::CURVE_STEP] - baseline[:, sites])

    # Without a margin the wavelets run off the epoch, and theta's baseline comes out low.
    margin_s = reach_seconds(MAP_HZ[0])
    epochs = prepared.spectral.epochs(cues, (EPOCH_S[0] - margin_s, EPOCH_S[1] + margin_s))
    at = round(margin_s * RATE_HZ) + STEP_SAMPLES * np.arange(len(TIMES_S))
    power = morlet_power(epochs[:, sites], RATE_HZ, MAP_HZ, at)
    trials.summed_power = trials.summed_power + power.sum(axis=0, dtype=float)

    def mean_power(hertz: Span, seconds: Span) -> np.ndarray:
        band = tuple(map(float, range(int(hertz[0]), int(hertz[1]) + 1)))
        return morlet_power(epochs, RATE_HZ, band, at[within(TIMES_S, seconds)]).mean(axis=(2, 3))

    own = regions(condition)
    rest = {hertz: mean_power(hertz, POWER_BASELINE_S) for hertz in {each.hertz for each in own}}
    bands = np.array([[mean_power(each.hertz, each.seconds), rest[each.hertz]] for each in own])
    trials.bands.append(np.moveaxis(bands, 2, 0)[..., order])
