"""A short soak. `make soak` runs the eight hours."""

import pytest

import soak
from mubridge import Bundle
from mubridge.driving.driver import Driver
from mubridge.front_end import FrontEnd
from mubridge.sources import board
from soak_rig import UNPLUG, Soak


@pytest.fixture
def soaked(simulated_bundle, tmp_path):
    bundle = Bundle.load(simulated_bundle("auto"))
    return lambda chair, minutes: Soak(bundle, chair, tmp_path).play(60 * minutes)


@pytest.mark.parametrize("chair", [True, False])
def test_nothing_moves_without_fresh_clean_eeg(soaked, chair):
    played = soaked(chair, 20)
    assert played.violations == []
    assert played.counts["faults in motion"] >= 10
    assert played.counts["runs"] == played.counts[UNPLUG] + 1 > 1
    assert played.growth[1] < soak.MOST_GROWTH_BLOCKS


def test_the_referee_sees_a_driver_that_ignores_the_signal(soaked, monkeypatch):
    monkeypatch.setattr(Driver, "_reason_to_stop", lambda *_: None)
    assert soaked(True, 4).violations


def test_the_soak_sees_a_leak(soaked, monkeypatch):
    kept, chunk = [], board.Chunk
    monkeypatch.setattr(board, "Chunk", lambda *parts: kept.append([0.0]) or chunk(*parts))
    assert soaked(False, 4).growth[1] > soak.MOST_GROWTH_BLOCKS


def test_an_old_pipeline_agrees_with_a_fresh_one_unless_it_drifts(simulated_bundle, monkeypatch):
    path, step = simulated_bundle("csp-lda"), FrontEnd.step
    assert soak.drift(path, 240) < soak.MOST_DRIFT

    def ageing(self, raw):
        self.age = getattr(self, "age", 0) + 1
        return step(self, raw) * [1 + 1e-7 * self.age, *[1] * (size - 1)]

    size = Bundle.load(path).components
    monkeypatch.setattr(FrontEnd, "step", ageing)
    assert soak.drift(path, 240) > soak.MOST_DRIFT
