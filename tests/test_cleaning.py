"""The cleaning functions, against MNE and against artefacts that were added to a known signal."""

import mne
import numpy as np
import pytest
import pywt
from scipy import signal

from mubridge import MubridgeError, electrodes
from mubridge.decoders.wavelet import Denoiser
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.user import SimulatedUser
from mubridge.fixed_point import FixedPoint
from mubridge_host.cleaning import ica, wavelets
from mubridge_host.cleaning.bad_channels import (
    find_bad_channels,
    interpolation_matrix,
    standard_montage,
)
from mubridge_host.cleaning.reference import reference_matrix

RATE_HZ = 125
CAP = ("Fp1", "Fp2", "F7", "F8", "Fz", "T7", "T8", "Pz", "O1", "O2", *MOTOR_MONTAGE)
PLACES = np.array([electrodes.position(name) for name in CAP])
TIME_S = np.arange(90 * RATE_HZ) / RATE_HZ


def around(*place, width=2.0):
    return np.exp(-0.5 * np.sum((PLACES - place) ** 2, axis=1) / width**2)


def pulses(times_s, width_s):
    return sum(np.exp(-0.5 * ((TIME_S - at) / width_s) ** 2) for at in times_s)


@pytest.fixture(scope="module")
def parts():
    """Each part's (channels, samples), and under "sources" the artefacts' time courses."""
    random = np.random.default_rng(0)
    band = signal.butter(4, (9, 13), "bandpass", fs=RATE_HZ, output="sos")
    mu = signal.sosfilt(band, random.normal(size=(2, len(TIME_S))))
    mu *= 40 * (0.3 + (np.sin(TIME_S + np.c_[[0, 2]]) > 0))
    background = signal.lfilter([1], [1, -0.9], random.laplace(size=(10, len(TIME_S))))
    spread = np.array([around(*random.uniform(-3, 3, 2)) for _ in background]).T
    brain = np.c_[around(-2, 0, width=1.2), around(2, 0, width=1.2)] @ mu + 2 * spread @ background
    sources = {
        "blink": pulses(np.cumsum(random.uniform(1, 6, 25)), 0.08),
        "gaze": np.repeat(random.choice([-1, 0, 1], 45), 2 * RATE_HZ),
        "heart": pulses(np.cumsum(random.normal(0.85, 0.05, 110)), 0.015),
    }
    leads = {
        "blink": 200 * around(0, 5),
        "gaze": 80 * (around(4, 4) - around(-4, 4)),
        "heart": 40 + 6 * PLACES[:, 0],
    }
    added = {name: np.outer(leads[name], source) for name, source in sources.items()}
    return {"brain": brain + random.normal(size=brain.shape), "sources": sources, **added}


@pytest.fixture(scope="module")
def real(data):
    raw = mne.io.read_raw(data / "eegmmidb/S003/S003R04.edf", preload=True, verbose="ERROR")
    return raw.rename_channels(electrodes.clean_name).set_montage(standard_montage())


def left_of(fitted, part):
    part = ica.high_pass(part, RATE_HZ)
    return np.linalg.norm(fitted.matrix @ part) / np.linalg.norm(part)


@pytest.mark.parametrize("reference", ["average", ["T9", "T10"]])
def test_references_equal_mne_s(real, reference):
    theirs = real.copy().set_eeg_reference(reference, verbose="ERROR").get_data()
    ours = reference_matrix(real.ch_names, reference) @ real.get_data()
    np.testing.assert_allclose(ours, theirs, atol=1e-12)


def test_a_reference_is_read_as_people_write_it():
    assert (reference_matrix(CAP, " t3, T4,") == reference_matrix(CAP, ["T7", "T8"])).all()
    assert (reference_matrix(CAP, "Average") == reference_matrix(CAP, CAP)).all()
    for reference, cause in [("TP9", "no channel TP9"), (",", "empty"), ("Cz,cz", "twice")]:
        with pytest.raises(MubridgeError, match=cause):
            reference_matrix(CAP, reference)


def test_interpolation_equals_mne_s_and_finds_the_lost_signal(real):
    theirs = real.copy()
    theirs.info["bads"] = ["C3", "Fp2"]
    ours = interpolation_matrix(real.ch_names, ["c3", "Fp2"]) @ real.get_data()
    np.testing.assert_allclose(
        ours, theirs.interpolate_bads(verbose="ERROR").get_data(), atol=1e-12
    )
    sparse = real.get_data(list(MOTOR_MONTAGE))
    rebuilt = interpolation_matrix(MOTOR_MONTAGE, ["C3"]) @ sparse
    assert np.corrcoef(rebuilt[2], sparse[2])[0, 1] > 0.8


@pytest.mark.parametrize(
    ("channels", "bad", "cause"),
    [
        (["C3", "C4", "Cz", "Pz", "Ch5"], ["Ch5"], "place on the head"),
        (["C3", "C4", "Cz"], ["C3"], "from 2 good"),
        (MOTOR_MONTAGE, MOTOR_MONTAGE[:5], "from 3 good"),
    ],
)
def test_interpolation_needs_places_and_neighbours(channels, bad, cause):
    with pytest.raises(MubridgeError, match=cause):
        interpolation_matrix(channels, bad)


def test_each_kind_of_bad_channel_is_named_in_real_eeg(real):
    samples, row = 1e6 * real.get_data(), real.ch_names.index
    assert find_bad_channels(samples, 160, real.ch_names) == {}
    noise = np.random.default_rng(0).normal(size=(2, samples.shape[1]))
    samples[row("C3"), 10_000:] = 12.0
    samples[row("C4")] = 187_500
    samples[row("P3")] = samples[row("P3")].clip(-20, 20)
    samples[row("Pz"), ::100] = np.nan
    samples[row("Fz")] += 400 * noise[0]
    samples[row("Cz")] = 30 * noise[1]
    samples[:, :4000] = np.nan  # lost by the link, and no channel's fault
    assert find_bad_channels(samples, 160, real.ch_names) == {
        "C3": "flat",
        "Cz": "uncorrelated",
        "C4": "railed",
        "Fz": "noisy",
        "P3": "railed",
        "Pz": "non-finite",
    }


@pytest.mark.parametrize(
    "channels",
    [CAP, MOTOR_MONTAGE, ("Fp1", "Fp2", "C3", "C4", "P7", "P8", "O1", "O2"), ("Fp1", "C3", "O2")],
)
def test_sparse_montages_blinks_offsets_and_mains_are_healthy(channels):
    samples = SimulatedUser(channels).read(30 * 250).T
    assert find_bad_channels(samples, 250, channels) == {}


def test_ica_finds_mne_s_components(real):
    ours = ica.fit_ica(1e6 * real.get_data(), 160, real.ch_names, components=12, seed=3)
    theirs = mne.preprocessing.ICA(12, method="fastica", random_state=3)
    with mne.use_log_level("ERROR"):
        theirs.fit(real.copy().filter(1, None), decim=ica.thinning(real.n_times, 160))
        sources = theirs.get_sources(real).get_data()
        likeness = np.abs(np.corrcoef(ours.unmixing @ real.get_data(), sources)[:12, 12:])
        cleaned = theirs.apply(
            real.copy(), exclude=likeness.argmax(axis=1)[list(ours.rejected)].tolist()
        )
    assert likeness.max(axis=1).min() > 0.999
    assert set(ours.rejected.values()) == {"eye", "heart"}
    difference = ours.matrix @ real.get_data() - cleaned.get_data()
    assert difference.std(axis=1).max() < 0.2e-6


@pytest.mark.parametrize("spoil", ["nothing", "average", "copy", "gap", "offset"])
def test_ica_removes_eyes_and_heart_and_keeps_the_brain(parts, spoil):
    mixed = np.eye(len(CAP))
    if spoil == "average":
        mixed = reference_matrix(CAP, "average")
    elif spoil == "copy":
        mixed[CAP.index("O2")] = mixed[CAP.index("O1")]
    own = {name: mixed @ parts[name] for name in ("brain", "blink", "gaze", "heart")}
    samples = sum(own.values()) + (spoil == "offset") * 1e5
    if spoil == "gap":
        samples[:, 3000:3500] = np.nan
    fitted = ica.fit_ica(samples, RATE_HZ, CAP)
    assert sorted(fitted.rejected.values()) == ["eye", "eye", "heart"]
    assert max(left_of(fitted, own[name]) for name in ("blink", "gaze", "heart")) < 0.2
    assert left_of(fitted, own["brain"]) == pytest.approx(1, abs=0.05)


def test_ica_removes_nothing_from_clean_eeg_whatever_the_leads_hold(parts):
    motor = parts["brain"][[CAP.index("C3")]]
    for leads in ({}, {"eog": motor, "ecg": motor}, {"eog": 0 * motor, "ecg": np.nan * motor}):
        fitted = ica.fit_ica(parts["brain"], RATE_HZ, CAP, **leads)
        assert fitted.rejected == {}
        assert (fitted.matrix == np.eye(len(CAP))).all()


def test_leads_find_what_names_and_rhythm_cannot(parts):
    names = [f"Ch{number}" for number in range(len(CAP))]
    sources = parts["sources"]
    late = TIME_S > 50  # too little of the time for its rhythm to count
    samples = parts["brain"] + parts["blink"] + parts["heart"] * late
    assert ica.fit_ica(samples, RATE_HZ, names).rejected == {}
    fitted = ica.fit_ica(samples, RATE_HZ, names, eog=sources["blink"], ecg=sources["heart"])
    assert sorted(fitted.rejected.values()) == ["eye", "heart"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda x: x[:, :1000], "20 s"),
        (lambda x: x * np.c_[[np.nan] + [1] * (len(x) - 1)], "bad channels"),
        (lambda x: 0 * x, "not flat"),
        (lambda x: x.T, "shaped"),
    ],
)
def test_ica_refuses_what_it_cannot_fit(parts, spoil, cause):
    with pytest.raises(MubridgeError, match=cause):
        ica.fit_ica(spoil(parts["brain"]), RATE_HZ, CAP)


def test_denoising_is_bayes_shrink_and_lessens_noise():
    clean = 20 * np.sin(2 * np.pi * 3 * TIME_S[:501]) + 100 * pulses([2], 0.05)[:501]
    noisy = clean + np.random.default_rng(0).normal(0, 5, (2, 3, 501))
    ours = wavelets.denoise(noisy, RATE_HZ)
    slow, *details = pywt.wavedec(noisy[1, 2], "coif5", level=3)
    noise = (np.median(np.abs(details[-1])) / 0.6745) ** 2
    shrunk = [pywt.threshold(d, noise / max(np.mean(d**2) - noise, 1e-12) ** 0.5) for d in details]
    plain = pywt.waverec([slow, *shrunk], "coif5")
    np.testing.assert_allclose(ours[1, 2], plain[:501], atol=1e-9)
    assert (ours - clean).std() < 0.6 * (noisy - clean).std()
    assert not wavelets.denoise(np.zeros(100), RATE_HZ).any()
    with pytest.raises(MubridgeError, match="58 samples"):
        wavelets.denoise(np.zeros(57), RATE_HZ)


def test_denoising_keeps_a_rhythm_that_is_no_stronger_than_the_noise():
    mu = 7 * np.sin(2 * np.pi * 11 * TIME_S[:1000])
    denoised = wavelets.denoise(mu + np.random.default_rng(0).normal(0, 5, (20, 1000)), RATE_HZ)
    assert (denoised @ mu).mean() / (mu @ mu) > 0.75 and (denoised - mu).std() < 3


@pytest.mark.parametrize("samples", [60, 125, 250, 300, 333])
def test_the_runtime_denoises_as_pywavelets_does(parts, samples):
    window = parts["brain"][:, :samples]
    denoise = Denoiser(wavelets.deployed(samples, RATE_HZ, FixedPoint.quantise(np.eye(1))), samples)
    np.testing.assert_allclose(denoise(window.T).T, wavelets.denoise(window, RATE_HZ), atol=1e-4)
