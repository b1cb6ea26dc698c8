"""Eight hours of simulated stream, at speed. It fails on unsafe motion, a leak or drift."""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np

from mubridge.bundle import REST, Bundle
from mubridge.emulator.user import SimulatedUser
from mubridge.pipeline import Pipeline
from mubridge.sources import Chunk, StreamInfo
from soak_rig import UNPLUG, Soak

MOST_GROWTH_MB, MOST_GROWTH_BLOCKS = 2.0, 2000
MOST_DRIFT = 1e-6
#: Re-centring forgets by 1/e in two minutes, so this long leaves no trace of when a pipeline began.
_FRESH_SECONDS = 50 * 60
MODELS = ("auto", "csp-lda", "eegnet")

Finding = tuple[str, bool]


def faulty(path: Path, chair: bool, seconds: float) -> Finding:
    with tempfile.TemporaryDirectory() as folder:
        soak = Soak(Bundle.load(path), chair, Path(folder)).play(seconds)
    counts, (megabytes, blocks) = soak.counts, soak.growth
    text = (
        f"{'Chair' if chair else 'Hand'}: {counts['motions']} motions; {counts['faults']} faults, "
        f"{counts['faults in motion']} of them in motion and {counts[UNPLUG]} unplugging; "
        f"{len(soak.violations)} passes of forbidden motion; the slowest stop took "
        f"{1000 * soak.slowest_stop_s:.0f} ms; memory grew {megabytes:.1f} MB and {blocks} blocks"
    )
    is_flat = megabytes < MOST_GROWTH_MB and blocks < MOST_GROWTH_BLOCKS
    return text, is_flat and not soak.violations and counts["faults in motion"] > 0


def drift(path: Path, seconds: float) -> float:
    """Over the last minute, between an unbroken pipeline's probabilities and a fresh one's."""
    bundle, user = Bundle.load(path), SimulatedUser(seed=1)
    info = StreamInfo(user.channels, user.rate_hz)
    old, fresh = Pipeline(bundle, info), Pipeline(bundle, info)
    fresh_s = _FRESH_SECONDS if hasattr(old.decoder, "adapt") else 120
    pairs = []
    for second in range(round(seconds)):
        user.intent = ("left", REST, "right", REST)[second // 4 % 4]
        chunk = Chunk(user.read(user.rate_hz))
        decisions = old.push(chunk)
        if seconds - second <= fresh_s:
            pairs += zip(decisions, fresh.push(chunk), strict=True)
    last = [(a.probabilities, b.probabilities) for a, b in pairs[-1500:]]
    return float(np.abs([np.subtract(a, b) for a, b in last if a and b]).max())


def unbroken(path: Path, seconds: float) -> Finding:
    found = drift(path, seconds)
    return f"{path.stem}: differs from a fresh pipeline by {found:.1g}", found < MOST_DRIFT


@click.command(help=__doc__)
@click.option("--hours", default=8.0, show_default=True)
def main(hours: float) -> None:
    from mubridge_host import train
    from mubridge_host.calibration import record_calibration

    recording = record_calibration(SimulatedUser())
    events = {name: name for name in (REST, "left", "right")}
    pool = ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"))
    with tempfile.TemporaryDirectory() as folder, pool:
        paths = [Path(folder) / f"{model}.mubridge" for model in MODELS]
        for path in paths:
            train(recording, events, model=path.stem, device="cpu").save(path)
        jobs = [pool.submit(faulty, paths[0], chair, 3600 * hours) for chair in (True, False)]
        jobs += [pool.submit(unbroken, path, 3600 * hours) for path in paths]
        for job in jobs:
            text, passed = job.result()
            click.echo(f"{'ok  ' if passed else 'FAIL'}  {text}")
    if not all(job.result()[1] for job in jobs):
        raise click.ClickException("The soak failed.")


if __name__ == "__main__":
    main()
