"""Decoding beside the usual stack, for each person and pooled. Fails if a floor is missed.

    MUBRIDGE_DATA=FOLDER .venv/bin/python tools/accuracy.py [--model csp-lda] [--keep FOLDER]

Trains on two of PhysioNet's runs 4, 8 and 12, replays the third, and rotates.
"""

import tempfile
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import click

import decoding_peers
import real_eeg
import yardstick
from decoding_peers import PEERS, PeerRun
from mubridge.bundle import NEEDS_CALIBRATION, NO_CONTROL, USABLE, Bundle
from mubridge_host import replay, train
from mubridge_host.models import MODEL_NAMES
from mubridge_host.periods import REACTION_SECONDS
from mubridge_host.scoring import Stretch, score_trials
from mubridge_host.verdict import BUDGET_MARGIN
from real_eeg import DAISY_EVENTS, EVENTS, IMAGERY_RUNS, REST_RUNS, run_path

DAY_PAIRS = ((1, 2), (1, 3), (2, 3))
_KINDS = ("own", "no calibration")


def _replayed(bundle: Bundle, recording: Any, events: dict[str, str] | None = None) -> Any:
    result = replay(bundle, recording, events)
    assert not result.summary["trained_on_this"]
    return result


def one_person(person: Path, folder: Path, model: str) -> tuple[Counter[Any], dict[str, Any]]:
    """Counts of everything, and each peer's decisions."""
    counts: Counter[Any] = Counter()
    stranger = Bundle.load(yardstick.others(folder, person))
    runs = {run: PeerRun.of(real_eeg.read(run_path(person, run)), EVENTS) for run in IMAGERY_RUNS}
    decided: dict[str, list[Stretch]] = {peer: [] for peer in PEERS}
    for tested, run in runs.items():
        own = yardstick.calibrated(folder, person, tested, model)
        counts[own.training["verdict"]["verdict"]] += 1
        counts.update({("held out", k): own.training["held_out"][k] for k in ("correct", "trials")})
        later = [replace(p, onset_s=p.onset_s + REACTION_SECONDS) for p in run.periods]
        for kind, bundle in zip(_KINDS, (own, stranger), strict=True):
            result = _replayed(bundle, run_path(person, tested), EVENTS)
            scores = result.summary["trials"] | result.summary["control"]
            for key in ("correct", "trials", "hits", "wrong", "unwanted", "minutes"):
                counts[kind, key] += scores[key]
            counts[kind, "delay"] += scores["hits"] * (scores["delay_s"] or 0)
            late = score_trials([Stretch(result.decisions, later)], bundle.classes) or {}
            counts[kind, "late"] += late["correct"]
            for number, name in REST_RUNS.items():
                if run_path(person, number).exists():
                    summary = _replayed(bundle, run_path(person, number)).summary
                    counts[kind, name] += len(summary["commands"])
                    counts[kind, name, "minutes"] += summary["seconds"] / 60
        learnt = [other for other in runs.values() if other is not run]
        for peer in PEERS:
            counts[peer] += decoding_peers.correct_trials(peer, learnt, [run])
            decided[peer].append(decoding_peers.decide(peer, learnt, run))
    return counts, decided


def later_day(days: tuple[int, int], data: Path, model: str) -> Counter[str]:
    learnt, tested = (real_eeg.daisy_day(data, day) for day in days)
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        train(learnt, DAISY_EVENTS, model=model).save(path := Path(scratch, "day.mubridge"))
        for raw in tested:
            summary = _replayed(Bundle.load(path), raw, DAISY_EVENTS).summary
            counts.update({key: summary["trials"][key] for key in ("correct", "trials")})
            counts.update({key: summary["control"][key] for key in ("hits", "unwanted", "minutes")})
    sides = [[PeerRun.of(raw, DAISY_EVENTS) for raw in runs] for runs in (learnt, tested)]
    counts.update({peer: decoding_peers.correct_trials(peer, *sides) for peer in PEERS})
    return counts


def _person_row(name: str, n: Counter[Any]) -> list[str]:
    shares = [*(n[peer] for peer in PEERS), *(n[kind, "correct"] for kind in _KINDS)]
    return [
        name,
        *(f"{count / n['own', 'trials']:.1%}" for count in (*shares, n["own", "hits"])),
        f"{n['own', 'unwanted'] / n['own', 'minutes']:.2f}",
        " / ".join(str(n[verdict]) for verdict in (USABLE, NEEDS_CALIBRATION, NO_CONTROL)),
    ]


def _policy_row(kind: str, n: Counter[Any]) -> list[str]:
    rates = [n[kind, key] / n[kind, "minutes"] for key in ("unwanted", "wrong")]
    rates += [n[kind, name] / max(n[kind, name, "minutes"], 1e-9) for name in REST_RUNS.values()]
    return [
        kind,
        f"{n[kind, 'hits'] / n[kind, 'trials']:.1%}",
        f"{n[kind, 'delay'] / max(n[kind, 'hits'], 1):.1f} s",
        *(f"{rate:.2f}" for rate in rates),
        f"{n[kind, 'late'] / n[kind, 'trials']:.1%}",
    ]


def _day_row(name: str, n: Counter[str]) -> list[str]:
    shares = (f"{n[key] / n['trials']:.1%}" for key in (*PEERS, "correct", "hits"))
    return [name, *shares, f"{n['unwanted'] / n['minutes']:.2f}"]


@click.command(help=__doc__)
@yardstick.data_option
@yardstick.keep_option
@click.option("--model", type=click.Choice(MODEL_NAMES), default="auto")
def main(data: Path, keep: Path | None, model: str) -> None:
    people = real_eeg.imagery_people(data)
    with yardstick.bundle_folder(data, keep) as folder:
        counts, decided = zip(
            *yardstick.in_parallel(one_person, people, folder, model), strict=True
        )
    days = yardstick.in_parallel(later_day, DAY_PAIRS, data, model)
    n, day = sum(counts, Counter()), sum(days, Counter())
    trials, control = n["own", "trials"], ("Cues hit", "Unwanted a minute")

    rows = [_person_row(person.name, own) for person, own in zip(people, counts, strict=True)]
    header = ["Person", *PEERS, "Ours", "No calibration", *control, "Usable / more / none"]
    yardstick.print_table(header, [*rows, _person_row("Pooled", n)])
    header = ["Model", control[0], "Delay", control[1], "Of which wrong side", *REST_RUNS.values()]
    yardstick.print_table([*header, "Accuracy at 3 s"], [_policy_row(kind, n) for kind in _KINDS])
    rows = [
        _day_row("{} to {}".format(*pair), own) for pair, own in zip(DAY_PAIRS, days, strict=True)
    ]
    yardstick.print_table(["Days", *PEERS, "Ours", *control], [*rows, _day_row("Pooled", day)])
    predicted = n["held out", "correct"] / n["held out", "trials"]
    click.echo(f"`train` predicted an accuracy of {predicted:.1%}.\n")

    in_hindsight = [
        decoding_peers.best_control([stretch for own in decided for stretch in own[peer]])
        for peer in PEERS
    ]
    figures = {  # the peers', ours, and the floor
        "Trial accuracy, 30 calibration trials": (
            [n[peer] / trials for peer in PEERS], n["own", "correct"] / trials, 0.68,
        ),
        "Trial accuracy, no calibration": ([], n["no calibration", "correct"] / trials, 0.65),
        "Control": (in_hindsight, n["own", "hits"] / trials, 0.26),
        "Trial accuracy on a later day": (
            [day[peer] / day["trials"] for peer in PEERS], day["correct"] / day["trials"], 0.63,
        ),
    }  # fmt: skip
    rows = [
        [name, *([f"{p:.1%}" for p in peers] or ["cannot"] * 2), f"{ours:.1%}", f"{floor:.0%}"]
        for name, (peers, ours, floor) in figures.items()
    ]
    yardstick.print_table(["", *PEERS, "Ours", "Floor"], rows)
    missed = [name for name, (_, ours, floor) in figures.items() if ours < floor]
    if n["own", "unwanted"] > n["own", "minutes"]:
        missed.append("Control, since it is over one unwanted command a minute")
    for kind, name in product(_KINDS, REST_RUNS.values()):
        if n[kind, name] > BUDGET_MARGIN * n[kind, name, "minutes"]:
            missed.append(f"The budget at rest with {name} ({kind})")
    if missed:
        raise click.ClickException(f"Missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
