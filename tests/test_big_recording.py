"""What a fast file costs. tools/big_recording.py measures a whole hour."""

import tracemalloc

import numpy as np
import pytest

from big_recording import CAP, KINDS, Plan, make
from mubridge.guard.faults import Fault
from mubridge.guard.waveform import RawCheck
from mubridge_host import train
from mubridge_host.recording import Recording


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_holds_the_planned_samples_and_cues(tmp_path, kind):
    plan = Plan(0.3, 500)
    recording = Recording(make(tmp_path, kind, plan))
    (samples,) = recording.blocks(range(64), 0, recording.samples)
    counts = np.concatenate([counts for _, counts in plan.seconds()])
    assert recording.channels == CAP
    np.testing.assert_allclose(samples, 0.1 * counts, atol=1e-6)
    cues = [(e.onset_s, int(e.label[-1])) for e in recording.events if e.label[-1].isdigit()]
    assert cues == [(4 * index, code) for index, code in enumerate(plan.codes)]


def test_training_s_memory_does_not_grow_with_the_file_s_rate(tmp_path):
    """Both rates fill the reader's blocks. Held whole, 8 channels would add 77 MB at the faster."""
    events, peaks = {"1": "rest", "2": "left", "3": "right"}, []
    for rate_hz in (250, 10_000, 20_000):  # the first only loads the libraries
        path = make(tmp_path, "brainvision", Plan(2, rate_hz))
        if rate_hz > 250:
            tracemalloc.start()
        try:
            bundle = train(path, events, model="csp-lda")
            peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        finally:
            tracemalloc.stop()
            path.with_suffix(".eeg").unlink()
        assert bundle.training["held_out"]["accuracy"] > 0.8
    assert peaks[2] - peaks[1] < 25, peaks


@pytest.mark.parametrize("spread", [0.6, 300])
@pytest.mark.parametrize("back", [600, 601, 7777, 19_400, 19_401])
def test_a_fast_stream_s_repeats_are_found_on_the_very_hop(spread, back):
    """Three hops that came within the last 4 s, even where a few values are all that there is."""
    values = np.rint(np.random.default_rng(0).normal(0, spread, 26_000)) + 0.0
    values[24_000:24_600] = values[24_000 - back :][:600]
    check = RawCheck(1, 5000, np.inf)
    found = {
        hop: each for hop, raw in enumerate(values.reshape(-1, 200, 1)) if (each := check(raw))
    }
    assert found == ({122: (Fault.REPEATED, None)} if back <= 19_400 else {})
