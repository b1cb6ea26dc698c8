"""Each decoder's step, from a hop of raw samples to probabilities, beside the usual stack's."""

import tempfile
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import peers
from mubridge import stopwatch
from mubridge.bundle import Bundle
from mubridge.emulator.user import SimulatedUser
from mubridge.timing import HOPS_PER_SECOND
from mubridge_host import import_model
from mubridge_host.models import MODELS
from mubridge_host.windows import BAND_HZ
from timings.people import CAP, CLASSES, brief_bundle
from timings.rows import Row, interleave

#: A Ganglion, a Cyton, a Daisy and PhysioNet's cap.
RATES_HZ = {4: 200, 8: 250, 16: 125, 64: 160}
#: Each decoder's name and peer; then its floor and goal, back to back and paced.
DECODERS = {
    "eegnet": ("EEGNet", "eegnet", (6, 10), (2, 3)),
    "csp-lda": ("CSP-LDA", "csp-lda", (12, 30), (4, 7)),
    "riemann": ("Riemannian", "riemann", (4, 8), (4, 8)),
    "csp-svm": ("CSP-SVM", "csp-svm", (12, 30), (4, 7)),
    "shallow": ("ShallowConvNet", "shallow", (2, None), (2, None)),
    "ensemble": ("Ensemble", "ensemble", (2, None), (2, None)),
    # It runs the peer's own graph, over the same window.
    "imported": ("Imported EEGNet", "eegnet", (None, None), (None, None)),
}
WHOLE_HOPS = ("eegnet", "riemann")
WHOLE_HOP_TARGETS = (1, 2)
_CALLS = {False: 200, True: 15}  # in a round: back to back, paced
_WARM_UP_HOPS = 100


def _imported(channels: int, rate_hz: int) -> Bundle:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "eegnet.tflite")
        path.write_bytes(peers.eegnet_tflite(channels, rate_hz))
        shape = {"rate_hz": rate_hz, "window_seconds": peers.WINDOW_SECONDS, "band_hz": BAND_HZ}
        return import_model(path, channels=CAP[:channels], classes=CLASSES, **shape)


def step_rows(channels: int, rounds: int) -> Iterator[Row]:
    rate_hz = RATES_HZ[channels]
    bundles = {model: brief_bundle(model, channels) for model in MODELS}
    bundles["imported"] = _imported(channels, rate_hz)
    steps = {model: stopwatch.decoder_step(bundle, rate_hz) for model, bundle in bundles.items()}
    steps |= {f"{model} hop": stopwatch.whole_hop(bundles[model], rate_hz) for model in WHOLE_HOPS}
    rivals = peers.models(channels, rate_hz)
    for family, by_runtime in rivals.items():
        for runtime, model in by_runtime.items():
            steps[f"{family} on {runtime}"] = peers.streaming_step(model, channels, rate_hz)

    hops = _WARM_UP_HOPS + rounds * sum(_CALLS.values())
    user = SimulatedUser(CAP[:channels], rate_hz, seed=1)
    samples = user.read(hops * rate_hz // HOPS_PER_SECOND + 1)
    streams = {name: stopwatch.split_hops(samples, rate_hz) for name in steps}

    def measure(name: str, calls: int, paced: bool) -> Callable[[], list[float]]:
        return lambda: stopwatch.time_calls(steps[name], islice(streams[name], calls), paced)

    for name in steps:
        measure(name, _WARM_UP_HOPS, False)()
    times = {
        paced: interleave({name: measure(name, calls, paced) for name in steps}, rounds)
        for paced, calls in _CALLS.items()
    }

    def row(
        name: str, ours: str, family: str, paced: bool, floor: float | None, goal: float | None
    ) -> Row:
        theirs = {runtime: times[paced][f"{family} on {runtime}"] for runtime in rivals[family]}
        fastest = min(theirs, key=theirs.__getitem__)
        shape = f"{channels} at {rate_hz} Hz"
        return Row(name, shape, "µs", times[paced][ours], fastest, theirs[fastest], floor, goal)

    for model in bundles:
        name, family, back_to_back, paced = DECODERS[model]
        yield row(f"{name} step, back to back", model, family, False, *back_to_back)
        yield row(f"{name} step, paced", model, family, True, *paced)
    for model in WHOLE_HOPS:
        name = f"{DECODERS[model][0]} whole hop, paced"
        yield row(name, f"{model} hop", "eegnet", True, *WHOLE_HOP_TARGETS)
