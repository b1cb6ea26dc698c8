"""The tangent-space decoder: its arithmetic, its re-centring, and its use of other people."""

from dataclasses import replace

import numpy as np
import pytest
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace, tangent_space
from scipy.signal import lfilter

from kit import SIMULATED_EVENTS, acting, as_raw, commands, decide
from mubridge import Bundle, Chunk, MubridgeError, Pipeline, StreamInfo
from mubridge.decoders import DECODERS
from mubridge.decoders.recentring import Reference
from mubridge.decoders.riemann import RIEMANN_FILE, RiemannModel, loading
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.user import SimulatedUser
from mubridge_host import Learner, Riemann, replay, train
from mubridge_host.calibration import record_calibration
from mubridge_host.models.class_model import ClassModel, body_part, to_matrices, to_vectors
from mubridge_host.models.riemann import centre, tangent_features
from mubridge_host.priors import class_model

EFFORTS = [("rest", 6), ("left", 4), ("rest", 6), ("right", 4)]


@pytest.fixture(scope="module")
def bundle(simulated_bundle):
    return Bundle.load(simulated_bundle("riemann"))


def shifted_cap(samples, gain):
    """Each electrode slides a third of the way to its right-hand neighbour."""
    mixing = gain * (2 * np.eye(8) + np.eye(8)[[1, 1, 3, 4, 4, 6, 7, 7]]) / 3
    return (samples - samples[0]) @ mixing.T


@pytest.mark.parametrize("spread", [0, 0.3, 1.5])
def test_the_mean_and_the_features_are_pyriemann_s(spread):
    random = np.random.default_rng(0)
    mixings = np.exp(random.normal(0, spread, (90, 2, 8, 1))) * random.normal(size=(90, 2, 8, 40))
    covariances = mixings @ mixings.swapaxes(2, 3)
    reference = centre(covariances)
    features = np.split(tangent_features(covariances, reference), 2, axis=1)
    for band in range(2):
        loaded = covariances[:, band] + loading(np.median(covariances, axis=0))[band]
        theirs = TangentSpace().fit(loaded).reference_
        np.testing.assert_allclose(reference[band], theirs, atol=1e-6 * theirs.max())
        theirs = tangent_space(covariances[:, band] + loading(reference)[band], theirs)
        np.testing.assert_allclose(features[band], theirs, atol=1e-5)


def test_the_decoder_runs_what_was_trained(bundle):
    signals = np.random.default_rng(0).normal(0, 5, (60, 8, 300))
    labels = np.arange(60) % 3
    signals[np.arange(60), labels] *= 0.9
    estimator = Riemann().fit(signals[:45], labels[:45])
    decoder = DECODERS["riemann"](replace(bundle, files=estimator.deploy()[1]))
    for window, expected in zip(signals[45:], estimator.predict_proba(signals[45:]), strict=True):
        found = [decoder.step(hop) for hop in np.split(window.T, 60)][-1]
        np.testing.assert_allclose(found, expected, atol=1e-6)
    mu = lfilter(estimator.bank_[0], 1, window)[None, :, 25:]
    theirs = tangent_space(
        Covariances("scm", assume_centered=True).transform(mu), estimator.model_.reference[0]
    )
    np.testing.assert_allclose(to_vectors(decoder.tangent[:1]), theirs[0], atol=1e-3)


def test_the_reference_finds_a_new_mean_but_never_leaves_its_bound():
    trained, other = np.eye(3)[None], np.array([[[9.0, 2, 0], [2, 1, 0], [0, 0, 0.5]]])
    reference = Reference(trained, trusted_s=1, bound=100)
    for _ in range(600):
        reference.follow(other)
    np.testing.assert_allclose(reference.tangent(other)[0], 0, atol=1e-3)
    for _ in range(2000):
        reference.follow(1e9 * other)
    np.testing.assert_allclose(np.linalg.eigvalsh(reference.whitener), 0.1)


def test_recentring_is_frozen_while_the_signal_is_bad(bundle):
    pipeline = Pipeline(bundle, StreamInfo(bundle.channels, 250))
    user = SimulatedUser()
    pipeline.push(Chunk(user.read(2500)))
    user.clench(30)
    pipeline.push(Chunk(user.read(100)))
    before = pipeline.decoder._reference.drift
    assert before.any()
    assert not any(d.probabilities for d in pipeline.push(Chunk(user.read(7000))))
    assert pipeline.decoder._reference.drift is before


def test_recentring_recovers_a_shifted_cap(bundle):
    samples = shifted_cap(acting([*EFFORTS * 8, ("rest", 2)]), gain=2.5)
    still = replace(RiemannModel.of(bundle), drift_bound=1.0).to_bytes()
    adapted, frozen = (
        commands(decide(each, samples)[25 * 83 :])
        for each in (bundle, replace(bundle, files={RIEMANN_FILE: still}))
    )
    assert adapted == ["left", "right"] * 4
    assert frozen == []


@pytest.mark.parametrize("gain", [0.5, 1, 2])
def test_a_long_rest_does_not_become_half_a_movement(bundle, gain):
    samples = shifted_cap(acting([("rest", 240), ("right", 4)]), gain)
    decisions = decide(bundle, samples)
    assert len(commands(decisions[: 25 * 240])) <= 1
    assert np.mean([d.evidence[0] for d in decisions[25 * 200 : 25 * 240] if d.evidence]) > 0.7


def test_vectors_and_matrices_are_one_thing():
    vectors = np.random.default_rng(0).normal(size=(4, 2 * 6))
    matrices = to_matrices(vectors, 3)
    np.testing.assert_allclose(to_vectors(matrices), vectors)
    np.testing.assert_allclose((matrices[0] * matrices[1]).sum(), vectors[0] @ vectors[1])


def test_a_population_carries_over_to_reordered_and_fewer_channels():
    model = ClassModel.of(Bundle.load("builtin:hands-8"))
    order = [7, 2, 4, 0, 1, 3, 5, 6]
    names = [model.channels[index].lower() for index in order]
    moved = model.carried_to(names, model.reference[:, order][:, :, order])
    expected = to_matrices(model.means, 8)[:, :, order][..., order]
    np.testing.assert_allclose(to_matrices(moved.means, 8), expected, atol=1e-9)

    fewer = model.carried_to(["C3", "C4", "Oz"], np.array([np.eye(3)] * 2))
    _, left, right = to_matrices(fewer.means, 3)[:, 0]
    assert right[0, 0] < left[0, 0]  # the right hand lowers mu at C3
    assert left[1, 1] < right[1, 1]
    assert not left[2].any()


@pytest.mark.parametrize(
    ("name", "part"),
    [("left", "left"), ("right_hand", "right"), ("both feet", "feet"), ("left foot", None)],
)
def test_class_names_that_say_which_part(name, part):
    assert body_part(name) == part


def test_auto_drops_what_it_assumes_when_the_person_is_otherwise():
    """After a stroke either hemisphere may take over, so here the sides are the other way round."""
    raw = record_calibration(SimulatedUser(strength=0.4), trials=10)
    usual = train(raw, SIMULATED_EVENTS).training
    crossed = train(raw, {"rest": "rest", "left": "right", "right": "left"}).training
    assert usual["population"] == "builtin:hands-8"
    assert crossed["trust"]["contrast"] < 0.01
    assert min(usual["held_out"]["correct"], crossed["held_out"]["correct"]) >= 19


def test_one_hemisphere_and_classes_of_any_name(calibration):
    events = {"left": "affected", "right": "unaffected"}
    bundle = train(calibration, events, hemisphere="right")
    assert bundle.channels == ("FC4", "Cz", "C4", "CPz", "CP4")
    assert bundle.training["held_out"]["correct"] >= 19
    with pytest.raises(MubridgeError, match="over the right hemisphere"):
        train(calibration, events, channels=["C3", "Cz"], hemisphere="right")


def test_a_dense_cap_is_reduced_to_a_size_that_runs_fast():
    cap = [f"{row}{n}" for row in ("FC", "C", "CP") for n in (1, 2, 3, 4, 5, 6, "z")]
    raw = record_calibration(SimulatedUser(cap, 125), trials=5)
    bundle = train(raw, SIMULATED_EVENTS, channels=cap)
    assert (len(bundle.channels), bundle.components) == (21, 16)
    assert bundle.training["held_out"]["correct"] == 10


def test_three_trials_are_enough_with_yesterday_s_model(bundle):
    user = SimulatedUser(seed=1)
    few = record_calibration(user, trials=3)
    today = train(few, SIMULATED_EVENTS, population=bundle)
    assert (
        replay(today, record_calibration(user, trials=5), SIMULATED_EVENTS).summary["trials"][
            "correct"
        ]
        == 10
    )
    with pytest.raises(MubridgeError, match="training needs 5"):
        train(few, SIMULATED_EVENTS, population="None")


def test_learning_between_trials_follows_a_person_who_has_changed(bundle, tmp_path):
    user, crossed = SimulatedUser(rate_hz=125), {"left": "right", "right": "left", "rest": "rest"}
    learner = Learner(bundle, StreamInfo(MOTOR_MONTAGE, 125))
    untaught = Pipeline(bundle, StreamInfo(MOTOR_MONTAGE, 125))
    fired = []
    for index, cue in enumerate(["rest", "left", "rest", "right"] * 70):
        user.intent = crossed[cue]
        decisions = learner.push(chunk := Chunk(user.read(500)))
        if index == 0:
            assert decisions == untaught.push(chunk)
        fired.append(commands(decisions))
        learner.learn(cue, 4 * index, 4 * index + 4)
    assert fired[:2] == [[], ["right"]]
    assert fired[-4:] == [[], ["left"], [], ["right"]]
    learner.bundle().save(tmp_path / "learnt")
    learnt = Bundle.load(tmp_path / "learnt")
    assert commands(decide(learnt, acting(EFFORTS))) == ["right", "left"]
    assert "held_out" not in learnt.training


def test_a_learner_refuses_what_it_has_not_seen(bundle, simulated_bundle):
    learner, samples = Learner(bundle, StreamInfo(MOTOR_MONTAGE, 250)), acting([("rest", 12)])
    samples[1000:2000, 2] = 0
    learner.push(Chunk(samples))
    assert not learner.learn("left", 4, 8)
    for arguments in (("left", 4, 8), ("left", 10, 14), ("feet", 8, 12)):
        with pytest.raises(MubridgeError):
            learner.learn(*arguments)
    with pytest.raises(MubridgeError, match="cannot be built on"):
        class_model(Bundle.load(simulated_bundle("csp-lda")), "it")


@pytest.mark.parametrize(
    "change",
    [{"bias": np.zeros(2)}, {"rest_score": np.nan}, {"reference": np.zeros((2, 8, 8))}],
)
def test_an_impossible_model_is_refused(bundle, change, tmp_path):
    broken = replace(RiemannModel.of(bundle), **change).to_bytes()
    replace(bundle, files={RIEMANN_FILE: broken}).save(tmp_path / "a")
    with pytest.raises(MubridgeError, match="tangent-space model"):
        Bundle.load(tmp_path / "a")


def test_an_average_reference_trains_and_runs(calibration):
    bundle = train(calibration.copy().set_eeg_reference(verbose="ERROR"), SIMULATED_EVENTS)
    live = as_raw(acting(EFFORTS)).set_eeg_reference(verbose="ERROR")
    assert commands(replay(bundle, live).decisions) == ["left", "right"]


def test_a_burst_during_one_effort_does_not_make_it_two(bundle):
    samples = acting([("rest", 20), ("left", 14)])
    samples[26 * 250 : 27 * 250, 0] += 40 * np.sin(2 * np.pi * 9 * np.arange(250) / 250)
    decisions = decide(bundle, samples)
    assert not any(decision.fault for decision in decisions)
    assert any(decision.burst and decision.probabilities for decision in decisions[26 * 25 :])
    assert commands(decisions) == ["left"]


def test_learning_from_somebody_who_has_stopped_trying_adds_no_commands(bundle):
    user, learner = SimulatedUser(rate_hz=125), Learner(bundle, StreamInfo(MOTOR_MONTAGE, 125))
    for index, cue in enumerate(["rest", "left", "rest", "right"] * 40):
        learner.push(Chunk(user.read(500)))
        learner.learn(cue, 4 * index, 4 * index + 4)
    learnt = learner.bundle()
    assert (bundle.verdict, learnt.verdict) == ("usable", None)
    assert len(commands(decide(learnt, user.read(240 * 125), 125))) <= 1
