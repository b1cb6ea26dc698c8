"""What each of `train`'s cleaning options adds or costs, and CSP-SVM beside CSP-LDA.

    MUBRIDGE_DATA=FOLDER .venv/bin/python tools/cleaning_effects.py [--keep FOLDER]

Trains on two of PhysioNet's runs 4, 8 and 12, replays the third, and rotates.
"""

import logging
from collections import Counter
from pathlib import Path
from typing import Any

import click
import numpy as np
from scipy import stats

import real_eeg
import yardstick
from mubridge import stopwatch
from mubridge.bundle import Bundle
from mubridge.emulator.user import SimulatedUser
from mubridge.pipeline import decode
from mubridge_host.periods import find_periods, match_events
from mubridge_host.recording import Recording, was_trained_on
from mubridge_host.scoring import Stretch, score_commands, score_trials
from real_eeg import EVENTS, IMAGERY_RUNS, run_path

#: Each row's model and options. Gains are over the default, or for CSP over plain CSP-LDA.
SETTINGS: dict[str, tuple[str, dict[str, Any]]] = {
    "default": ("auto", {}),
    "--reference average": ("auto", {"reference": "average"}),
    "--interpolate": ("auto", {"interpolate": True}),
    "--ica": ("auto", {"ica": True}),
    "--wavelet": ("auto", {"wavelet": True}),
    "--model csp-lda": ("csp-lda", {}),
    "--model csp-svm": ("csp-svm", {}),
    "--model csp-lda --ica --wavelet": ("csp-lda", {"ica": True, "wavelet": True}),
}
_RATE_HZ = 250


def one_person(person: Path, folder: Path) -> dict[str, Counter[str]]:
    logging.getLogger("mubridge").setLevel(logging.ERROR)
    counts = {name: Counter[str]() for name in SETTINGS}
    for tested in IMAGERY_RUNS:
        recording = Recording(run_path(person, tested))
        periods = find_periods(recording, match_events(EVENTS, [recording]), None)
        for name, (model, options) in SETTINGS.items():
            bundle = yardstick.calibrated(folder, person, tested, model, **options)
            assert not was_trained_on(bundle, recording)
            decisions = list(decode(bundle, recording.source(bundle.channels)))
            replayed = [Stretch(decisions, periods)]
            scores = (score_trials(replayed, bundle.classes) or {}) | score_commands(replayed)
            keys = ("correct", "trials", "hits", "unwanted", "minutes")
            counts[name].update({key: scores[key] for key in keys})
            counts[name].update(hops=len(decisions), faults=sum(bool(d.fault) for d in decisions))
    return counts


def hop_microseconds(bundle: Bundle, paced: bool) -> float:
    samples = SimulatedUser(bundle.channels).read((10 if paced else 60) * _RATE_HZ)
    hops = stopwatch.split_hops(samples, _RATE_HZ)
    step = stopwatch.decoder_step(bundle, _RATE_HZ)
    return float(np.median(stopwatch.time_calls(step, hops, paced)[bundle.window_hops :]))


@click.command(help=__doc__)
@yardstick.data_option
@yardstick.keep_option
def main(data: Path, keep: Path | None) -> None:
    people = real_eeg.imagery_people(data)
    with yardstick.bundle_folder(data, keep) as folder:
        counts = yardstick.in_parallel(one_person, people, folder)
        timed = {
            name: yardstick.calibrated(folder, people[0], IMAGERY_RUNS[0], model, **options)
            for name, (model, options) in SETTINGS.items()
        }
    shares = {
        name: np.array([own[name]["correct"] / own[name]["trials"] for own in counts])
        for name in SETTINGS
    }
    rows = []
    for name, (model, _) in SETTINGS.items():
        n = sum((own[name] for own in counts), Counter())
        gains = 100 * (shares[name] - shares["default" if model == "auto" else "--model csp-lda"])
        margin = stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains)
        rows.append([
            name,
            f"{n['correct'] / n['trials']:.1%}",
            f"{gains.mean():+.1f} ± {margin:.1f}",
            f"{n['hits'] / n['trials']:.1%}",
            f"{n['unwanted'] / n['minutes']:.2f}",
            f"{n['faults'] / n['hops']:.2%}",
            " / ".join(f"{hop_microseconds(timed[name], paced):.0f}" for paced in (False, True)),
        ])  # fmt: skip
    header = ["Options", "Accuracy", "Points gained", "Cues hit", "Unwanted a minute"]
    yardstick.print_table([*header, "Faulty hops", "Step, µs"], rows)
    rows = [
        [person.name, *(f"{shares[name][index]:.0%}" for name in SETTINGS)]
        for index, person in enumerate(people)
    ]
    yardstick.print_table(["Person", *SETTINGS], rows)


if __name__ == "__main__":
    main()
