"""A real `mubridge run`, between an emulated Cyton and the firmware, as `bench` measures it."""

import os
import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import median
from unittest.mock import patch

from mubridge.bench.live import combine, play_round
from mubridge.bench.workload import Workload
from mubridge.timing import hops
from processes import measure
from timings.people import brief_bundle
from timings.rows import Row
from timings.steps import DECODERS

#: A Pi or a Jetson gets the direct driver, and other computers BrainFlow.
_DRIVERS = ("direct", "brainflow")
_MODELS = ("riemann", "eegnet")
_SECONDS_A_ROUND = 6
# The least that the usual stack does before it can decode.
_PEER = "torch + MNE", "import torch, mne.decoding, scipy.signal"


def runtime_rows(rounds: int) -> Iterator[Row]:
    peer, imports = _PEER
    starts = [measure([sys.executable, "-c", imports]) for _ in range(rounds)]
    start_s, megabytes = median(s.wall_s for s in starts), median(s.megabytes for s in starts)
    for model, driver in product(_MODELS, _DRIVERS):
        with (
            tempfile.TemporaryDirectory() as scratch,
            patch.dict(os.environ, MUBRIDGE_DRIVER=driver),
        ):
            brief_bundle(model, 8).save(path := Path(scratch, "timed.mubridge"))
            workload = Workload.open(path)
            live = combine([play_round(workload, hops(_SECONDS_A_ROUND)) for _ in range(rounds)])
        shape = f"{DECODERS[model][0]}, {driver}"
        p99_ms = live.hop_to_firmware_ms.p99
        yield Row("Last byte to firmware, p99", shape, "ms", p99_ms, None, None, 5, 2, True)
        yield Row("Start-up", shape, "s", live.start_up_s, peer, start_s, 0.5, 0.2, True)
        yield Row("Peak memory", shape, "MB", live.peak_memory_mb, peer, megabytes, 70, 45, True)
        yield Row("CPU, of one core", shape, "%", live.cpu_percent, None, None, 5, 2, True)
