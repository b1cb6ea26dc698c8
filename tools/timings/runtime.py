"""A real `mubridge run`, between an emulated Cyton and the firmware, as `bench` measures it."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import click

from mubridge.bench.measuring import measure_all
from mubridge.bench.workload import Workload
from processes import measure
from timings.people import brief_bundle
from timings.rows import Row
from timings.steps import DECODERS

_MODELS = ("riemann", "csp-lda", "eegnet")
_SECONDS_A_ROUND = 8
# The least that the usual stack does before it can decode.
_PEER = "torch + MNE", "import torch, mne.decoding, scipy.signal"


def runtime_rows(rounds: int) -> Iterator[Row]:
    peer, imports = _PEER
    starts = [measure([sys.executable, "-c", imports]) for _ in range(rounds)]
    start_s, megabytes = median(s.wall_s for s in starts), median(s.megabytes for s in starts)
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"{model}.mubridge") for model in _MODELS]
        for model, path in zip(_MODELS, paths, strict=True):
            brief_bundle(model, 8).save(path)
        results = measure_all(list(map(Workload.open, paths)), rounds * _SECONDS_A_ROUND)
    for model, result in zip(_MODELS, results, strict=True):
        if not (live := result.live):
            raise click.ClickException(f"The live loop did not run. {result.live_error}")
        shape = f"{DECODERS[model][0]}, 8 at 250 Hz"
        p99_ms = live.hop_to_firmware_ms.p99
        yield Row("Last byte to firmware, p99", shape, "ms", p99_ms, None, None, 5, 2, True)
        yield Row("Start-up", shape, "s", live.start_up_s, peer, start_s, 0.5, 0.2, True)
        yield Row("Peak memory", shape, "MB", live.peak_memory_mb, peer, megabytes, 70, 45, True)
        yield Row("CPU, of one core", shape, "%", live.cpu_percent, None, None, 5, 2, True)
