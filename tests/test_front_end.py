import cmsisdsp
import numpy as np
import pytest
from scipy import signal

from kit import filtered
from mubridge import MubridgeError
from mubridge.fixed_point import FixedPoint
from mubridge.front_end import biquads
from mubridge.timing import hop_sizes
from mubridge_host import band_pass
from mubridge_host.recording import Recording
from real_eeg import microvolts_of

DEFAULT = band_pass.design((8, 30), 125)
NO_FILTER = np.array([[1.0, 0, 0, 0, 0]])
RATES = [100, 125, 128, 160, 200, 250, 256, 600.614, 1000, 2048]


def tones(rate_hz, frequencies, seconds=6):
    time_s = np.arange(round(seconds * rate_hz))[:, None] / rate_hz
    return 100 * np.sin(2 * np.pi * np.array(frequencies) * time_s)


@pytest.mark.parametrize("rate_hz", RATES)
def test_every_source_rate_gives_the_same_waveform(rate_hz):
    ours, reference = (
        filtered(DEFAULT.real, tones(rate, [9, 12, 21, 28]), rate)[250:700]
        for rate in (rate_hz, 5000)
    )
    assert np.abs(ours - reference).max() < 1.0
    assert np.abs(reference).max(axis=0).min() > 75


def test_mains_its_harmonics_and_slow_waves_are_removed():
    output = filtered(DEFAULT.real, tones(1000, [1, 50, 60, 100, 120, 150]), 1000)
    assert np.abs(output[250:]).max() < 0.1


@pytest.mark.parametrize("rate_hz", RATES)
def test_a_large_offset_changes_nothing_from_the_first_sample(rate_hz):
    samples = tones(rate_hz, [10, 20], seconds=2)
    shifted = filtered(DEFAULT.real, samples + np.array([150_000, -180_000]), rate_hz)
    assert np.abs(shifted - filtered(DEFAULT.real, samples, rate_hz)).max() < 1e-6


def test_the_band_pass_is_a_butterworth():
    _, ours = signal.sosfreqz(band_pass.to_scipy(DEFAULT.real), fs=125)
    _, theirs = signal.sosfreqz(signal.butter(4, (8, 30), "band", fs=125, output="sos"), fs=125)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_the_muscle_filter_is_a_butterworth():
    _, ours = signal.sosfreqz(band_pass.to_scipy(biquads.high_pass(35, 125)))
    _, theirs = signal.sosfreqz(signal.butter(4, 35, "high", fs=125, output="sos"))
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


def through_cmsis(microvolts):
    stages = len(DEFAULT.q31)
    cascade = cmsisdsp.arm_biquad_casd_df1_inst_q31()
    state = np.zeros(4 * stages, np.int32)
    cmsisdsp.arm_biquad_cascade_df1_init_q31(
        cascade, stages, DEFAULT.q31.ravel(), state, DEFAULT.shift
    )
    counts = np.rint(microvolts * band_pass.COUNTS_PER_UV).astype(np.int32)
    return cmsisdsp.arm_biquad_cascade_df1_q31(cascade, counts) / band_pass.COUNTS_PER_UV


def test_cmsis_matches_the_runtime_on_real_openbci_data(data):
    path = data / "openbci/gui-v5-blinks-jaw-alpha.txt"
    samples = microvolts_of(Recording(path))
    assert np.abs(samples).max() > 60_000
    conditioned, runtime = filtered(NO_FILTER, samples, 250), filtered(DEFAULT.real, samples, 250)
    error = np.abs(np.column_stack([through_cmsis(c) for c in conditioned.T]) - runtime).max()
    print(f"largest difference: {error:.4f} uV")
    assert error < 0.1


@pytest.mark.parametrize("stages", [1, 2, 3, 4])
def test_the_worst_allowed_input_does_not_overflow_cmsis(stages):
    sos = band_pass.to_scipy(DEFAULT.real)
    response = signal.sosfilt(sos[:stages], signal.unit_impulse(500))
    worst = band_pass.INPUT_LIMIT_UV * np.sign(response[::-1])
    assert np.abs(through_cmsis(worst) - signal.sosfilt(sos, worst)).max() < 0.1


@pytest.mark.parametrize(
    ("section", "cause"), [([1, 0, -1, 1.9, -1.0], "unstable"), ([1, 0, -1, 1.6, -0.9], "overflow")]
)
def test_bad_cascades_are_refused(section, cause):
    with pytest.raises(MubridgeError, match=cause):
        band_pass.check(FixedPoint.quantise(np.array([section])), 125)


@pytest.mark.parametrize("peak", [1.0, 1 - 2**-40, -2.0, 3e-5, 70_000.0])
def test_fixed_point_holds_its_peak(peak):
    values = np.array([[peak, peak / 3]])
    np.testing.assert_allclose(FixedPoint.quantise(values).real, values, rtol=1e-8)


def test_hops_keep_time_and_slow_sources_are_refused():
    assert hop_sizes(160) == [7, 6, 7, 6, 6]
    with pytest.raises(MubridgeError, match="64 Hz"):
        hop_sizes(64)
