"""The figures in docs/driving.md: simulated riders in lockstep, and real EEG beside the check."""

import logging
import random
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any

import click

import real_eeg
import yardstick
from mubridge.bundle import REST
from mubridge.driving import check
from mubridge.driving.driver import Driver
from mubridge.driving.menus import USUAL_DELAY_SECONDS, Menus
from mubridge.driving.schemes import SCHEMES
from mubridge.driving.tries import MOST_CHECKS
from mubridge.emulator.user import SimulatedUser
from mubridge.pipeline import Decision
from mubridge.status import Status
from mubridge.timing import HOP_SECONDS, hops
from mubridge_firmware import protocol
from mubridge_host import replay, train
from mubridge_host.station.messages import FINISH, RESUME
from mubridge_host.station.riding import Riding
from mubridge_host.station.store.records import CHECK, COURSE
from mubridge_host.station.worlds import COURSES
from station_lockstep import Lockstep
from station_rig import enrol

GIVE_UP_SECONDS = 10 * 60


def rider(seed: int, strength: float) -> dict[str, Any]:
    """Calibrates, then takes each scheme's check, and a course with each that passes."""
    logging.getLogger("mubridge").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        person = enrol(Path(folder))
        rig = Lockstep(person, SimulatedUser(strength=strength, seed=seed))
        rig.seed, rig.each_hop = seed, lambda _: rig.look == "break" and rig.order(RESUME)
        found: dict[str, Any] = {"control": rig.navigate("full").control}
        found["recommended"] = Riding(person, rig.day, None, True).recommended
        rig.each_hop = lambda _: rig.time_s > GIVE_UP_SECONDS and rig.order(FINISH)
        for scheme in SCHEMES:
            tries = 1 if strength else MOST_CHECKS
            checks = [rig.scores(rig.ride(CHECK, scheme))[scheme] for _ in range(tries)]
            found[scheme] = any(ride.passed for ride in checks)
            if found[scheme]:
                session = rig.ride(COURSE, scheme, list(COURSES)[seed % 2])
                found[f"{scheme} course"] = rig.scores(session)[scheme]
    return found


def chance_unlocks(per_minute: float, hours: float, seed: int = 0) -> int:
    """Of a parked chair, by commands that come at random."""
    classes, chance, events = (REST, "any movement"), random.Random(seed), Counter[str]()
    menus = Menus(classes, "scan", USUAL_DELAY_SECONDS)
    driver = Driver(classes, menus, lambda event: events.update([event]))
    quiet = Decision(0.0, [1.0, 0.0], None, None)
    fired, ready = quiet._replace(command=classes[1]), Status(True, protocol.READY)
    for _ in range(hops(3600 * hours)):
        driver.step(fired if chance.random() < per_minute / 60 * HOP_SECONDS else quiet, ready)
    return events["unlocked"]


def real_person(person: Path, folder: Path) -> list[tuple[int, int, int, float]]:
    """(cues, hits, unwanted, minutes) with two classes and with one, at driving's budget."""
    logging.getLogger("mubridge").setLevel(logging.ERROR)
    either = {label: name if name == REST else "either" for label, name in real_eeg.EVENTS.items()}
    totals = []
    for events in (real_eeg.EVENTS, either):
        rows = []
        for tested in real_eeg.IMAGERY_RUNS:
            runs = [real_eeg.run_path(person, r) for r in real_eeg.IMAGERY_RUNS if r != tested]
            options: Any = {"population": yardstick.others(folder, person)}
            bundle = train(runs, events, unwanted_per_minute=check.BUDGET_PER_MINUTE, **options)
            score = replay(bundle, real_eeg.run_path(person, tested), events).summary["control"]
            rows.append([score[key] for key in ("cues", "hits", "unwanted", "minutes")])
        totals.append(tuple(map(sum, zip(*rows, strict=True))))
    return totals


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--users", default=10, show_default=True)
@click.option("--strength", "strengths", multiple=True, default=(0.7, 0.5, 0.3, 0.0))
def simulated(users: int, strengths: tuple[float, ...]) -> None:
    rows, courses = [], {scheme: [] for scheme in SCHEMES}
    for strength in strengths:
        found = yardstick.in_parallel(rider, range(100, 100 + users), strength)
        advised = [one[one["recommended"]] for one in found if one["recommended"]]
        passes = [sum(one[key] for one in found) for key in ("control", *SCHEMES)]
        rows.append([strength, *passes, f"{sum(advised)} of {len(advised)}"])
        for scheme, rides in courses.items():
            rides += [one[f"{scheme} course"] for one in found if one[scheme]]
    yardstick.print_table(["Strength", "Control found", *SCHEMES, "recommended"], rows)
    rows = []
    for scheme, rides in courses.items():
        times = [ride.driving_s for ride in rides if ride.passed] or [0]
        names = ("moves", "stops", "off_course", "collisions", "unwanted")
        sums = [sum(getattr(ride, name) for ride in rides) for name in names]
        finished = f"{sum(ride.passed for ride in rides)} of {len(rides)}"
        rows.append([scheme, finished, f"{median(times):.0f} s", *sums])
    header = ["Scheme", "Finished", "Median", "Moves", "Stops", "Off course", "Bumps", "Unwanted"]
    yardstick.print_table(header, rows)


@main.command()
@click.option("--hours", default=100.0, show_default=True)
def unlocking(hours: float) -> None:
    for per_minute in (check.BUDGET_PER_MINUTE, 1.0):
        count = chance_unlocks(per_minute, hours)
        click.echo(f"{per_minute:g} a minute: {count} unlockings in {hours:g} hours")


@main.command()
@yardstick.data_option
@yardstick.keep_option
def real(data: Path, keep: Path | None) -> None:
    with yardstick.bundle_folder(data, keep) as folder:
        people = real_eeg.imagery_people(data)
        found = yardstick.in_parallel(real_person, people, folder)
    rows = []
    for name, own in zip(("left and right", "either hand"), zip(*found, strict=True), strict=True):
        cues, hits, unwanted, minutes = map(sum, zip(*own, strict=True))
        shares = sorted((each[1] / each[0] for each in own), reverse=True)
        reach = sum(share >= check.FEWEST_HITS / check.EFFORTS for share in shares)
        each = " ".join(f"{100 * share:.0f}" for share in shares)
        rows.append([name, f"{hits / cues:.0%}", f"{unwanted / minutes:.2f}", reach, each])
    yardstick.print_table(["Classes", "Hits", "Unwanted a minute", "Reach 75%", "Each"], rows)


if __name__ == "__main__":
    main()
