"""Times mubridge's steps beside their peers, and fails if a floor is missed.

    .venv/bin/python tools/speed.py [--rounds 5] [--json]

One thread; the median of interleaved rounds; simulated EEG.
"""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import islice
from statistics import median

import click
import torch
from threadpoolctl import threadpool_limits

import peers
from mubridge import stopwatch
from mubridge.bundle import Bundle
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.user import SimulatedUser
from mubridge.stopwatch import Step
from mubridge_host.calibration import record_calibration
from mubridge_host.dataset import Layout, cut_runs, quiet_levels
from mubridge_host.models import make_estimator
from mubridge_host.models.eegnet_network import EegNetNetwork
from mubridge_host.models.network_descent import BATCH, training_step
from mubridge_host.recording import Recording
from mubridge_host.tuning import POLICY
from mubridge_host.validation import training_windows
from mubridge_host.windows import BAND_HZ, RATE_HZ

CLASSES = ("rest", "left", "right")
LAYOUTS = ((8, 250), (16, 125), (64, 160))
_ROWS = ("C", "FC", "CP", "F", "P", "AF", "PO", "FCC")
_CAP = list(dict.fromkeys([*MOTOR_MONTAGE, *(f"{r}{n}" for r in _ROWS for n in range(1, 9))]))
_CALLS = {False: 200, True: 20}  # in a round: back to back, paced
_WARM_UP_HOPS = 100


@dataclass(frozen=True)
class Row:
    name: str
    layout: str
    ours_us: float
    peer: str
    peer_us: float
    floor: float

    @property
    def ratio(self) -> float:
        return self.peer_us / self.ours_us


def _bundles(channels: int) -> dict[str, Bundle]:
    """Briefly trained: the timing is that of any bundle of this shape."""
    names, bundles = tuple(_CAP[:channels]), {}
    opened = [Recording(record_calibration(SimulatedUser(names), trials=5))]
    for model in ("csp-lda", "riemann", "eegnet"):
        estimator = make_estimator(model, steps=30)
        layout = Layout(CLASSES, names, BAND_HZ, estimator.window_hops)
        runs = cut_runs(opened, {name: name for name in CLASSES}, layout, None)
        signals, labels, _ = training_windows(runs, [])
        deployed = estimator.fit(signals, layout.targets(labels)).deploy()
        bundle = layout.bundle(model, *deployed, quiet_levels(signals))
        bundles[model] = replace(bundle, policy=replace(POLICY, threshold=0.7))
    return bundles


def _interleave(measures: dict[str, Callable[[], list[float]]], rounds: int) -> dict[str, float]:
    results = [
        {name: median(measure()) for name, measure in measures.items()} for _ in range(rounds)
    ]
    return {name: median(result[name] for result in results) for name in measures}


def step_rows(channels: int, rate_hz: int, rounds: int) -> Iterator[Row]:
    bundles = _bundles(channels)
    rivals = {
        "eegnet": peers.eegnet_models(channels, rate_hz),
        "csp-lda": peers.csp_lda_models(channels, rate_hz),
        "riemann": peers.riemann_models(channels, rate_hz),
    }
    steps: dict[str, Step] = {
        f"{model} hop": stopwatch.whole_hop(bundles[model], rate_hz)
        for model in ("eegnet", "riemann")
    }
    for model, bundle in bundles.items():
        steps[model] = stopwatch.decoder_step(bundle, rate_hz)
        for name, rival in rivals[model].items():
            steps[name] = peers.streaming_step(rival, channels, rate_hz)
    hops = _WARM_UP_HOPS + rounds * sum(_CALLS.values())
    samples = SimulatedUser(_CAP[:channels], rate_hz, seed=1).read(hops * rate_hz // 25 + 1)
    streams = {name: stopwatch.split_hops(samples, rate_hz) for name in steps}

    def measure(name: str, calls: int, paced: bool) -> Callable[[], list[float]]:
        return lambda: stopwatch.time_calls(steps[name], islice(streams[name], calls), paced)

    for name in steps:
        measure(name, _WARM_UP_HOPS, False)()
    times = {
        paced: _interleave({name: measure(name, calls, paced) for name in steps}, rounds)
        for paced, calls in _CALLS.items()
    }
    for name, ours, family, paced, floor in (
        ("EEGNet step, back to back", "eegnet", "eegnet", False, 6),
        ("EEGNet step, paced", "eegnet", "eegnet", True, 2),
        ("CSP-LDA step, back to back", "csp-lda", "csp-lda", False, 12),
        ("CSP-LDA step, paced", "csp-lda", "csp-lda", True, 4),
        ("Riemannian step, back to back", "riemann", "riemann", False, 4),
        ("Riemannian step, paced", "riemann", "riemann", True, 4),
        ("EEGNet whole hop, paced", "eegnet hop", "eegnet", True, 1),
        ("Riemannian whole hop, paced", "riemann hop", "eegnet", True, 1),
    ):
        peer = min(rivals[family], key=times[paced].__getitem__)
        layout = f"{channels} at {rate_hz} Hz"
        yield Row(name, layout, times[paced][ours], peer, times[paced][peer], floor)


def training_row(channels: int, rounds: int, floor: float) -> Row:
    """Both networks get the same batch: 2 s at 125 Hz."""
    windows, targets = torch.randn(BATCH, channels, 2 * RATE_HZ), torch.arange(BATCH) % len(CLASSES)

    def measure(network: torch.nn.Module, batch: torch.Tensor) -> Callable[[], list[float]]:
        optimiser = torch.optim.AdamW(network.parameters(), fused=True)

        def step() -> float:
            start = time.perf_counter()
            training_step(network, optimiser, batch, targets)
            return 1e6 * (time.perf_counter() - start)

        return lambda: [step() for _ in range(5)]

    standard = peers.standard_eegnet(channels, windows.shape[2], RATE_HZ // 2 | 1)
    measures = {
        "ours": measure(EegNetNetwork(channels, len(CLASSES), RATE_HZ // 25, 0.25), windows),
        "peer": measure(standard, windows[:, None]),
    }
    times = _interleave(measures, rounds)
    layout = f"{channels} at {RATE_HZ} Hz"
    return Row(
        "EEGNet training step", layout, times["ours"], "standard layout", times["peer"], floor
    )


def all_rows(rounds: int) -> Iterator[Row]:
    for channels, rate_hz in LAYOUTS:
        yield from step_rows(channels, rate_hz, rounds)
    yield training_row(8, rounds, floor=3)
    yield training_row(64, rounds, floor=15)


@click.command(help=__doc__)
@click.option("--rounds", type=click.IntRange(1), default=5)
@click.option("--json", "as_json", is_flag=True)
def main(rounds: int, as_json: bool) -> None:
    torch.set_num_threads(1)
    rows = []
    click.echo("| | Channels | Ours, µs | Fastest peer, µs | Ratio | Floor |", err=as_json)
    click.echo("|---|---|---|---|---|---|", err=as_json)
    with threadpool_limits(1):
        for row in all_rows(rounds):
            rows.append(row)
            click.echo(
                f"| {row.name} | {row.layout} | {row.ours_us:,.1f} | {row.peer_us:,.0f} "
                f"({row.peer}) | {row.ratio:.1f} | {row.floor} |",
                err=as_json,
            )
    if as_json:
        click.echo(json.dumps([asdict(row) | {"ratio": row.ratio} for row in rows], indent=2))
    if missed := [f"{row.name} ({row.layout})" for row in rows if row.ratio < row.floor]:
        raise click.ClickException(f"Below the floor: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
