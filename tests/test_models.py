import json
from dataclasses import replace

import mne
import numpy as np
import pytest
import torch
from ai_edge_litert.interpreter import Interpreter
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from torch.nn import functional

import networks
from kit import acting, filtered
from mubridge import Bundle, MubridgeError
from mubridge.decoders import DECODERS
from mubridge.decoders.network import StreamingNetwork
from mubridge_host import EegNet, Ensemble, replay
from mubridge_host.exports.onnx_models import ONNX_MODELS
from mubridge_host.models import MODELS, make_estimator
from mubridge_host.models.eegnet_network import EegNetNetwork
from mubridge_host.models.ensemble import inner_split
from mubridge_host.models.network_classifier import NetworkClassifier
from mubridge_host.recording import Recording

ESTIMATORS = {model: make_estimator(model, device="cpu") for model in MODELS}
NETWORKS = [model for model, each in ESTIMATORS.items() if isinstance(each, NetworkClassifier)]
for _model in NETWORKS:
    ESTIMATORS[_model].set_params(steps=30 if _model == "eegnet" else 12)


@pytest.fixture(params=NETWORKS)
def network(request):
    return request.param


def windows(classes=3, channels=6, count=90, seed=0):
    """Class k has half the amplitude in source k."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    sources = random.normal(size=(count, channels, 250))
    sources[np.arange(count), labels] *= 0.5
    return (np.eye(channels) + 0.3) @ sources * 10, labels


def test_every_model_has_a_decoder():
    assert set(MODELS) <= set(DECODERS)


@pytest.mark.parametrize("classes", [2, 3, 4])
def test_estimators_work_with_scikit_learn(model, classes):
    signals, labels = windows(classes)
    names = np.array(["a", "b", "c", "d"])[labels]
    assert cross_val_score(ESTIMATORS[model], signals, names, cv=2).min() > 0.9


@pytest.mark.parametrize(
    "degrade",
    [
        lambda x: x - x.mean(axis=1, keepdims=True),
        lambda x: np.concatenate([x, x[:, :2]], axis=1),
        lambda x: np.concatenate([x, 0 * x[:, :1]], axis=1),
    ],
    ids=["average reference", "copied channels", "flat channel"],
)
def test_rank_deficient_data_is_decoded(model, degrade):
    (signals, labels), (unseen, truth) = windows(), windows(seed=1)
    fitted = clone(ESTIMATORS[model]).fit(degrade(signals), labels)
    assert fitted.score(degrade(unseen), truth) > 0.9


def test_one_channel_and_mne_epochs_are_enough(model):
    signals, labels = windows(classes=2, channels=2)
    info = mne.create_info(["C3"], 125, "eeg")
    epochs = mne.EpochsArray(signals[:, :1] * 1e-6, info, verbose="ERROR")
    assert clone(ESTIMATORS[model]).fit(epochs, labels).score(signals[:, :1], labels) > 0.9


def test_networks_are_seeded_and_leave_torch_s_seed_alone(network):
    signals, labels = windows()
    state = torch.get_rng_state()
    first, again, other = (
        clone(ESTIMATORS[network]).set_params(steps=2, seed=seed).fit(signals, labels).deploy()[1]
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert torch.equal(state, torch.get_rng_state())


def test_cuda_trains_or_is_refused_clearly():
    estimator, (signals, labels) = EegNet(steps=40, device="cuda"), windows()
    if torch.cuda.is_available():
        state = torch.cuda.get_rng_state()
        assert estimator.fit(signals, labels).score(*windows(seed=1)) > 0.9
        EegNet(steps=2, seed=1, device="cpu").fit(signals, labels)
        assert torch.equal(state, torch.cuda.get_rng_state())
    else:
        with pytest.raises(MubridgeError, match="no CUDA"):
            estimator.fit(signals, labels)


def test_spatial_first_equals_the_published_order():
    torch.manual_seed(0)
    network, batch = EegNetNetwork(6, 3, 5, dropout=0).train(), torch.randn(16, 6, 250)
    temporal = functional.conv2d(batch[:, None], network.temporal[:, None, None])
    temporal = functional.batch_norm(temporal, None, None, training=True)
    spatial = functional.conv2d(temporal, network.spatial[:, None, :, None], groups=8)
    published = functional.batch_norm(spatial, None, None, training=True)[:, :, 0]
    torch.testing.assert_close(network.stages(batch)[0], published, atol=1e-3, rtol=1e-3)


def test_broadband_eegnet_learns_the_sign_of_a_slow_wave():
    def evoked(seed):
        labels = np.arange(120) % 2
        signals = np.random.default_rng(seed).normal(0, 10, (120, 4, 250))
        signals[:, 1] += 4 * (2 * labels[:, None] - 1) * np.hanning(250)
        return signals, labels

    broad, usual = (
        EegNet(steps=20, device="cpu", band_hz=band).fit(*evoked(0)).score(*evoked(1))
        for band in ((0.5, 30.0), (8.0, 30.0))
    )
    assert broad > 0.9
    assert usual < 0.7


def test_the_vote_is_judged_on_blocks_that_share_no_sample_with_training():
    stream = np.random.default_rng(0).normal(size=(3, 250 + 25 * 299))
    starts = 25 * np.arange(300)
    targets = np.arange(300) // 20 % 3
    kept, held = inner_split(np.array([stream[:, s : s + 250] for s in starts]), targets)
    assert np.flatnonzero(held).tolist() == list(range(240, 300))
    assert np.flatnonzero(kept).tolist() == list(range(231))


def test_the_ensemble_votes_evenly_when_nothing_can_be_held_out():
    fitted = clone(ESTIMATORS["ensemble"]).set_params(steps=2).fit(*windows(count=9))
    assert fitted.votes_.tolist() == [[0.5, 0.5]] * 2


def test_the_member_that_can_see_the_classes_gets_the_vote():
    """Power cannot show which way a wave points, so only EEGNet can tell these movements apart."""
    labels = np.arange(300) % 3
    signals = np.random.default_rng(0).normal(0, 10, (300, 3, 250))
    signals[:, 1] += 10 * np.array([0, -1, 1])[labels, None] * np.hanning(250)
    fitted = Ensemble(steps=16, device="cpu", band_hz=(0.5, 30.0)).fit(signals, labels)
    assert fitted.votes_[1, 0] > 0.65


@pytest.mark.parametrize("votes", [[[2**30] * 2], [[2**30, 2**29]] * 2], ids=["stages", "sum"])
def test_wrong_vote_weights_are_refused(simulated_bundle, tmp_path, votes):
    bundle = Bundle.load(simulated_bundle("ensemble"))
    files = {**bundle.files, "votes.json": json.dumps({"q31": votes, "shift": 0}).encode()}
    replace(bundle, files=files).save(tmp_path / "bad.mubridge")
    with pytest.raises(MubridgeError, match="vote weights"):
        Bundle.load(tmp_path / "bad.mubridge")


def interpreter(content):
    loaded = Interpreter(model_content=content)
    loaded.allocate_tensors()
    return loaded


@pytest.mark.parametrize("name", ["streaming.tflite", "window.tflite"])
def test_the_network_is_wholly_int8(simulated_bundle, network, name):
    tensors = interpreter(Bundle.load(simulated_bundle(network)).files[name]).get_tensor_details()
    assert {tensor["dtype"] for tensor in tensors} == {np.int8, np.int32}


@pytest.mark.parametrize("gain", [1, 20], ids=["usual", "saturating"])
def test_streaming_equals_the_full_window_bit_for_bit(simulated_bundle, network, gain):
    bundle = Bundle.load(simulated_bundle(network))
    samples = acting([("rest", 5), ("left", 10), ("right", 10)])
    signal = gain * filtered(bundle.biquads.real, samples, 250, bundle.spatial.real)
    counts = np.rint(signal).clip(-128, 127).astype(np.int8)
    window = interpreter(bundle.files["window.tflite"])
    (into,), (out_of,) = window.get_input_details(), window.get_output_details()
    streaming, distinct = StreamingNetwork(bundle, out_of["shape"][1]), set()
    for end in range(5, len(signal) + 1, 5):
        streamed = streaming.logits(signal[end - 5 : end])
        if end >= 250:
            window.set_tensor(into["index"], counts[None, None, end - 250 : end])
            window.invoke()
            logits = window.get_tensor(out_of["index"]).sum(axis=0).tolist()
            assert streamed == logits
            distinct.add(tuple(logits))
    assert len(distinct) > 10


@pytest.mark.parametrize("exported", ONNX_MODELS)
def test_fixed_point_agrees_with_float_on_real_eeg(real_bundle, exported, data):
    bundle, path = Bundle.load(real_bundle(exported)), data / "eegmmidb/S002/S002R12.edf"
    fixed = replay(bundle, path).decisions
    floats = networks.float_decisions(bundle, Recording(path), fixed[::3])
    assert np.mean(networks.agreements(fixed[::3], floats)) >= 0.98
