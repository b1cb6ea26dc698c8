"""The guard on arrays. test_board.py has the faults that come through BrainFlow."""

import numpy as np
import pytest

from kit import acting, commands, decide
from mubridge import Bundle, MubridgeError
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.user import SimulatedUser
from mubridge.guard import wiring
from mubridge.guard.faults import Fault
from mubridge.guard.packets import CounterCheck, CounterRule
from mubridge_host.playback import board_samples
from mubridge_host.recording import Recording
from real_eeg import microvolts_of

AT = 1003  # samples: just after 4 s, and not at a hop's edge


@pytest.fixture
def bundle(simulated_bundle):
    return Bundle.load(simulated_bundle("csp-lda"))


def stuck(x):
    x[AT : AT + 250, 3] = x[AT, 3]


def spike(x):
    x[AT, 5] += 94_000


def small_spike(x):
    x[AT, 5] += 400


def electrode_pop(x):
    x[AT:, 1] += 3000


def not_a_number(x):
    x[AT, 7] = np.nan


def repeated(x):
    x -= x[0]
    x[AT : AT + 250] = x[AT - 257 : AT - 7]


def dead(x):
    x[AT : AT + 500, 3] = x[AT, 3] + np.random.default_rng(0).standard_normal(500)


@pytest.mark.parametrize(
    ("damage", "fault", "within_s"),
    [
        (stuck, Fault.FLAT, 0.16),
        (spike, Fault.SPIKE, 0.08),
        (small_spike, Fault.MUSCLE, 0.08),
        (electrode_pop, Fault.SPIKE, 0.08),
        (not_a_number, Fault.INVALID, 0.04),
        (repeated, Fault.REPEATED, 0.16),
        (dead, Fault.QUIET, 1.0),
    ],
)
def test_a_fault_is_named_voids_the_window_and_passes(
    simulated_bundle, model, damage, fault, within_s
):
    samples = acting([("rest", 10)])
    damage(samples)
    decisions = decide(Bundle.load(simulated_bundle(model)), samples)
    first = next(d.time_s for d in decisions if d.fault is fault)
    assert 0 < first - AT / 250 <= within_s
    assert all(d.probabilities is None for d in decisions if first <= d.time_s < first + 2)
    assert decisions[-1].probabilities
    assert commands(decisions) == []


@pytest.mark.parametrize("noise_uv", [0.5, 1, 5])
def test_amplifier_noise_is_not_taken_for_imagery(real_bundle, model, noise_uv):
    samples = np.random.default_rng(0).normal(0, noise_uv, (15_000, 8))
    assert not any(d.probabilities for d in decide(Bundle.load(real_bundle(model)), samples))


def test_a_fault_names_its_channel(bundle):
    samples = acting([("rest", 6)])
    stuck(samples)
    assert {d.channel for d in decide(bundle, samples) if d.fault is Fault.FLAT} == {"Cz"}


def test_a_rail_is_caught_even_when_it_moves(bundle):
    samples = acting([("rest", 4)])
    samples[:, 0] += 187_700 - samples[0, 0]
    assert {d.fault for d in decide(bundle, samples, rail_uv=187_500)} == {Fault.RAIL}


def test_a_long_jaw_clench_is_never_decoded(bundle):
    user = SimulatedUser()
    calm = user.read(1000)
    user.clench(30)
    decisions = decide(bundle, np.concatenate([calm, user.read(7500)]))
    assert all(d.probabilities is None for d in decisions if d.time_s > 4.3)


@pytest.mark.parametrize("rate_hz", [125, 250])
@pytest.mark.parametrize("mains_hz", [50, 60.05])
def test_blinks_gaze_drift_and_strong_mains_are_no_fault(bundle, rate_hz, mains_hz):
    samples = acting([("rest", 120)], rate_hz, mains_hz=mains_hz)
    samples += 2000 * np.sin(2 * np.pi * mains_hz * np.arange(len(samples)) / rate_hz)[:, None]
    assert not any(d.fault for d in decide(bundle, samples, rate_hz))


def test_real_jaw_clenches_are_caught_and_real_rest_is_not(bundle, data):
    path = data / "openbci/gui-v5-blinks-jaw-alpha.txt"
    samples = microvolts_of(Recording(path))
    faulty = np.array([d.time_s for d in decide(bundle, samples) if d.fault is Fault.MUSCLE])
    assert np.any((faulty > 8.4) & (faulty < 9))
    assert not np.any((faulty > 30) & (faulty < 70))


def counter_faults(rule, counters, rate_hz=250):
    check = CounterCheck(rule, rate_hz)
    found = (check(hop.tolist()) for hop in np.array_split(counters, len(counters) // 10))
    return [fault for fault in found if fault]


def test_one_lost_packet_is_tolerated_but_not_a_steady_loss():
    def without(lost):
        return counter_faults(CounterRule(256), np.delete(np.arange(1000), lost) % 256)

    assert without([]) == []
    assert without([300]) == [Fault.DROP]
    assert without(range(300, 310)) == [Fault.GAP]
    assert Fault.GAP in without(range(300, 500, 20))


@pytest.mark.parametrize("first", [0, 1, 100, 101])
def test_ganglion_counters_come_in_pairs(first):
    counters, rule = first + np.arange(1000) // 2 % 100, CounterRule(100, every=2)
    assert counter_faults(rule, counters, 200) == []
    assert counter_faults(rule, np.delete(counters, range(300, 310)), 200) == [Fault.GAP]


def seconds_of(samples, rate_hz):
    return np.array_split(samples, len(samples) // rate_hz)


def share_refused(check, blocks):
    def refused(block):
        try:
            check(block)
        except MubridgeError:
            return True
        return False

    return np.mean([refused(block) for block in blocks])


@pytest.mark.parametrize("person", ["S002", "S015", "S020"])
def test_wiring_checks_on_real_eeg(data, person):
    recording = Recording(data / f"eegmmidb/{person}/{person}R04.edf")
    neighbours = ["FC1", "FC2", "C1", "FCz", "C2", "CP1", "Pz", "CP2"]
    cyton = board_samples(recording, MOTOR_MONTAGE, 250)
    daisy = board_samples(recording, [*MOTOR_MONTAGE, *neighbours], 125)
    assert share_refused(wiring.refuse_unexpected_daisy, seconds_of(cyton, 250)) == 0
    assert share_refused(wiring.refuse_missing_daisy, seconds_of(daisy, 125)) == 0
    alternating = np.stack([daisy[:, 8:], daisy[:, :8]], axis=1).reshape(-1, 8)
    alternating[::2] += 100  # a far smaller offset than between real electrodes
    assert share_refused(wiring.refuse_unexpected_daisy, seconds_of(alternating, 250)) == 1
    mirrored = np.hstack([cyton[1::2], cyton[::2]])
    assert share_refused(wiring.refuse_missing_daisy, seconds_of(mirrored, 125)) > 0.9


def test_mains_harmonics_are_not_taken_for_a_daisy():
    samples = acting([("rest", 20)])
    for hertz in (100, 120):
        hum = 1000 * np.sin(2 * np.pi * hertz * np.arange(len(samples)) / 250)[:, None]
        assert share_refused(wiring.refuse_unexpected_daisy, seconds_of(samples + hum, 250)) == 0
