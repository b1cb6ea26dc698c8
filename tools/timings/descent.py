"""EEGNet's training step, on one batch of 64 windows of 2 s."""

import time
from collections.abc import Callable

import torch
from braindecode.models import EEGNetv4

import peers
from mubridge.timing import HOPS_PER_SECOND
from mubridge_host.models.eegnet_network import EegNetNetwork
from mubridge_host.models.network_descent import BATCH, training_step
from mubridge_host.windows import RATE_HZ
from timings.people import CLASSES
from timings.rows import Row, interleave

#: By channels: the floor and the goal.
TARGETS = {4: (2, None), 8: (3, 5), 16: (3, 5), 64: (15, 30)}
_STEPS = 5  # in a round


def descent_row(channels: int, rounds: int) -> Row:
    samples, classes = peers.WINDOW_SECONDS * RATE_HZ, len(CLASSES)
    windows, targets = torch.randn(BATCH, channels, samples), torch.arange(BATCH) % classes

    def measure(network: torch.nn.Module, batch: torch.Tensor) -> Callable[[], list[float]]:
        optimiser = torch.optim.AdamW(network.parameters(), fused=True)

        def step() -> float:
            start = time.perf_counter()
            training_step(network, optimiser, batch, targets)
            return 1e3 * (time.perf_counter() - start)

        return lambda: [step() for _ in range(_STEPS)]

    network = EegNetNetwork(channels, classes, RATE_HZ // HOPS_PER_SECOND, 0.25)
    measures = {
        "ours": measure(network, windows),
        "standard layout": measure(peers.standard_eegnet(channels, RATE_HZ), windows[:, None]),
        "braindecode": measure(EEGNetv4(channels, classes, n_times=samples), windows),
    }
    times = interleave(measures, rounds)
    ours, shape = times.pop("ours"), f"{channels} at {RATE_HZ} Hz"
    fastest = min(times, key=times.__getitem__)
    targets_of_row = TARGETS[channels]
    return Row("EEGNet training step", shape, "ms", ours, fastest, times[fastest], *targets_of_row)
