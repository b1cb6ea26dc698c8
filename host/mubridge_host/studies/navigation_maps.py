"""Each band's power during navigation imagery, against standing."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
from scipy.fft import rfft, rfftfreq
from scipy.signal import get_window

from mubridge import electrodes
from mubridge_host.analysis import heads, statistics
from mubridge_host.analysis.layout import Layout
from mubridge_host.analysis.people import Person
from mubridge_host.analysis.results import Picture, Section, Table
from mubridge_host.analysis.rows import Row, channel_rows, t_columns, title_of, with_q
from mubridge_host.analysis.sample import Sample

MI, AOMI = PHASES = ("MI", "AOMI")
ACTIONS = ("forward", "left", "right")
WINDOW_S = (0.0, 2.0)
BANDS_HZ = {"delta": (2, 4), "theta": (4, 8), "alpha": (8, 13), "beta": (13, 30)}
METHOD = (
    "This is for the maps alone. {cleaning} The EEG is "
    "filtered to 0.5-40 Hz at 200 Hz. Each 2 s window's power is by Welch's method (Hann, 1 s, "
    "half overlapped). It is averaged over a band and over trials, and given in dB against "
    "standing. A channel's t-test is one-tailed, for desynchronisation, with Benjamini-Hochberg "
    "q-values."
)
_RHYTHMS = ("alpha", "beta")


def band_power(epochs: np.ndarray, rate_hz: int) -> np.ndarray:
    """(windows, bands, channels) by Welch's method, to within a constant."""
    segments = np.lib.stride_tricks.sliding_window_view(epochs, rate_hz, 2)[:, :, :: rate_hz // 2]
    # A Hann window keeps a segment's mean below 2 Hz, so that need not be removed.
    spectra = np.asarray(rfft(segments * np.asarray(get_window("hann", rate_hz), "f4")))
    hertz = rfftfreq(rate_hz, 1 / rate_hz)
    bands = [spectra[..., (hertz >= low) & (hertz < high)] for low, high in BANDS_HZ.values()]
    return np.stack([np.square(np.abs(band)).mean(axis=(2, 3)) for band in bands], axis=1)


def against_standing(power: np.ndarray) -> np.ndarray:
    """(trials, phases, bands, channels) from (trials, standing then phases, bands, channels)."""
    return statistics.decibels(power[:, 1:].astype(float), power[:, :1].astype(float))[1]


class Maps:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._samples: dict[tuple[str, str], dict[str, Sample]] = {}

    def add(self, person: Person, decibels: Mapping[tuple[str, str], np.ndarray]) -> None:
        for (condition, action), trials in decibels.items():
            own = self._samples.setdefault((person.group, condition), {})
            own.setdefault(action, Sample()).add(person.name, trials)

    def sections(self) -> list[Section]:
        pictures, channels, tests = [], [], []
        for number, ((group, condition), samples) in enumerate(sorted(self._samples.items()), 1):
            whose = {"group": group, "condition": condition}
            actions = [action for action in ACTIONS if action in samples]
            found = [statistics.against_zero(samples[action].observations) for action in actions]
            grid = []
            for action, test in zip(actions, found, strict=True):
                grid.append([])
                for index in np.ndindex(len(PHASES), len(BANDS_HZ)):
                    phase, band = PHASES[index[0]], [*BANDS_HZ][index[1]]
                    p, title = test.p_below_zero[index], f"{phase}\n{band}" * (len(grid) == 1)
                    where = {**whose, "action": action, "phase": phase, "band": band, "unit": "dB"}
                    channels += channel_rows(where, self._layout, test, index, p)
                    q = statistics.q_values(p)
                    grid[-1].append(heads.Head(test.mean[index], q, "dB", title))
            means = title_of(group, condition, f"means of {samples[actions[0]].size}")
            caption = f"Power against standing: {means}. Blue is desynchronisation. {heads.MARKS}"
            draw = partial(heads.head_grid, grid, self._layout.shown, actions, label=caption)
            pictures.append(Picture(f"maps-{number}", draw, caption))
            rows = [
                {**whose, **row}
                for action in actions
                for row in self._test(action, samples[action])
            ]
            tests += with_q(rows)
        caption = (
            "Over the motor strip: each phase against standing, AOMI against MI, and the left half "
            "less the right, in dB. These tests are two-tailed, and a group's are one family."
        )
        return [
            Section(
                "Spectra", [*pictures, Table("tests", tests, caption), Table("channels", channels)]
            )
        ]

    def _test(self, action: str, sample: Sample) -> Iterator[Row]:
        shown = self._layout.shown
        motor = np.array([electrodes.is_sensorimotor(name) for name in shown])
        places = [electrodes.position(name) or (0, 0) for name in shown]
        outward = np.array([x * ((-x, y) in places) for x, y in places])
        left, right = motor & (outward < 0), motor & (outward > 0)
        for band in _RHYTHMS if motor.any() else ():
            phases = np.moveaxis(sample.observations[:, :, [*BANDS_HZ].index(band)], 1, 0)
            values = {
                name: own[:, motor].mean(axis=1) for name, own in zip(PHASES, phases, strict=True)
            }
            values[f"{AOMI} - {MI}"] = values[AOMI] - values[MI]
            for name, own in zip(PHASES, phases, strict=True) if left.any() else ():
                lateral = own[:, left].mean(axis=1) - own[:, right].mean(axis=1)
                values[f"{name}, left - right"] = lateral
            for measure, own in values.items():
                row = {
                    "action": action,
                    "band": band,
                    "measure": measure,
                    "mean": float(own.mean()),
                }
                yield {**row, "n": sample.size, **t_columns(statistics.against_zero(own))}
