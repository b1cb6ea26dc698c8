import functools
from dataclasses import replace

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit import acting, as_raw, commands, decide
from mubridge import Bundle, Chunk, MubridgeError, Pipeline, StreamInfo
from mubridge.guard.packets import CounterRule
from mubridge.policy import Evidence, Policy, PolicySettings
from mubridge_host import replay

load = functools.cache(Bundle.load)


@functools.cache
def eventful(rate_hz):
    """Ten seconds that hold a command and a spike."""
    samples = acting([("rest", 3.5), ("right", 3.5), ("left", 3)], rate_hz)
    samples[round(7.6 * rate_hz), 2] += 50_000
    return samples


@given(rate_hz=st.sampled_from([125, 160, 250, 256]), cuts=st.lists(st.floats(0, 1), max_size=300))
def test_decisions_do_not_depend_on_chunking(simulated_bundle, model, rate_hz, cuts):
    bundle, samples = load(simulated_bundle(model)), eventful(rate_hz)
    bundle = replace(bundle, policy=replace(bundle.policy, threshold=0.6))
    counters = np.arange(len(samples)) + (np.arange(len(samples)) > 9.5 * rate_hz)
    whole = decide(bundle, samples, rate_hz, counters % 256, counter=CounterRule(256))
    assert commands(whole)[0] == "right"
    assert {d.fault.label for d in whole if d.fault} >= {"spike", "drop"}

    pipeline = Pipeline(bundle, StreamInfo(bundle.channels, rate_hz, counter=CounterRule(256)))
    edges = sorted(round(cut * len(samples)) for cut in cuts)
    chunks = map(Chunk, np.split(samples, edges), np.split(counters % 256, edges))
    assert [decision for chunk in chunks for decision in pipeline.push(chunk)] == whole


@given(start=st.integers(0, 1599), future=st.sampled_from([0.0, 1e5, np.nan]))
def test_decisions_do_not_depend_on_later_samples(simulated_bundle, model, start, future):
    bundle, samples = load(simulated_bundle(model)), eventful(160)
    changed = samples.copy()
    changed[start:] = future
    before, after = (
        [d for d in decide(bundle, version, 160) if round(d.time_s * 160) <= start]
        for version in (samples, changed)
    )
    assert before == after
    assert len(before) == start * 25 // 160


labels = st.sampled_from(["left", "right", "rest", "BAD_segment", "EDGE boundary"])


@given(
    notes=st.lists(st.tuples(st.integers(0, 7), st.floats(0, 2), labels), unique_by=lambda n: n[0])
)
def test_decisions_do_not_depend_on_annotations(simulated_bundle, model, notes):
    bundle, raw = load(simulated_bundle(model)), as_raw(eventful(250))
    plain = replay(bundle, raw).decisions
    if notes:
        raw.set_annotations(mne.Annotations(*zip(*notes, strict=True)))
    events = {label: label for *_, label in notes if label in bundle.classes}
    assert replay(bundle, raw, events).decisions == plain


@pytest.mark.parametrize("rate_hz", [125, 160, 200, 250, 1000])
def test_a_bundle_obeys_its_user_at_any_source_rate(simulated_bundle, rate_hz):
    samples = acting([("rest", 4), ("left", 4), ("rest", 5), ("right", 4), ("rest", 4)], rate_hz)
    assert commands(decide(load(simulated_bundle("csp-lda")), samples, rate_hz)) == [
        "left",
        "right",
    ]


def test_an_offset_reaches_no_decision(simulated_bundle):
    bundle, samples = load(simulated_bundle("csp-lda")), acting([("rest", 4)])
    plain, offset = (
        [d.probabilities for d in decide(bundle, version) if d.probabilities]
        for version in (samples - samples[0], samples - samples[0] + 170_000)
    )
    assert len(plain) == 41
    np.testing.assert_allclose(offset, plain, atol=1e-8)


def test_a_first_row_of_zeros_before_the_offset_reaches_no_decision(simulated_bundle):
    bundle, samples = load(simulated_bundle("csp-lda")), acting([("rest", 4)])
    clean = decide(bundle, samples)
    samples[0] = 0
    pairs = [(a, b) for a, b in zip(decide(bundle, samples), clean, strict=True) if a.probabilities]
    assert len(pairs) > 30
    np.testing.assert_allclose(
        [a.probabilities for a, _ in pairs], [b.probabilities for _, b in pairs], atol=1e-3
    )


def test_channels_match_by_name_whatever_their_order_and_spelling(simulated_bundle):
    bundle, samples = load(simulated_bundle("csp-lda")), eventful(250)
    names = ("Oz", "cp4", "CPZ", "EEG CP3-REF", "C4..", "cz", "C3", "Fc4.", "EEG FC3")
    shuffled = np.column_stack([np.zeros(len(samples)), samples[:, ::-1]])
    assert Pipeline(bundle, StreamInfo(names, 250)).push(Chunk(shuffled)) == decide(bundle, samples)


def test_transposed_samples_are_refused(simulated_bundle):
    with pytest.raises(MubridgeError, match=r"\(samples, 8\)"):
        decide(load(simulated_bundle("csp-lda")), eventful(250).T)


SURE, UNSURE = [0.02, 0.95, 0.03], [0.3, 0.6, 0.1]


def fired_at(hops, settings=None):
    policy = Policy(settings or PolicySettings(0.9, evidence_hops=25, refractory_hops=75))
    return [index for index, hop in enumerate(hops) if policy.update(hop) is not None]


def test_the_policy_needs_a_second_of_evidence_and_fires_once_for_each_effort():
    assert fired_at([SURE] * 200) == [24]
    assert fired_at(([SURE] * 25 + [UNSURE] * 25) * 4) == [24, 121]
    assert fired_at([UNSURE] * 200) == []
    assert fired_at([[1.0, 0.0, 0.0]] * 200) == []


def test_a_fault_during_one_effort_does_not_make_it_two():
    assert fired_at([SURE] * 90 + [None] * 60 + [SURE] * 100) == [24]
    assert fired_at([SURE] * 90 + [None] * 60 + [[0.02, 0.03, 0.95]] * 100) == [24, 174]


def test_a_hop_without_a_window_clears_the_evidence():
    assert fired_at([SURE] * 24 + [None] + [SURE] * 25) == [49]


RISING = PolicySettings(0.7, evidence_hops=10, baseline_hops=65, release=0.4)
CALM, LEANING = [0.9, 0.05, 0.05], [0.25, 0.7, 0.05]


def test_an_effort_is_a_rise_and_a_steady_level_is_not():
    assert fired_at([CALM] * 100 + [LEANING] * 500, RISING) == [107]
    assert fired_at([LEANING] * 500, RISING) == []
    assert fired_at([CALM] * 100 + [None] + [LEANING] * 500, RISING) == []


def test_a_wavering_effort_is_still_one():
    wavering = ([SURE] * 80 + [[0.5, 0.45, 0.05]] * 80) * 3
    assert fired_at([CALM] * 100 + wavering + [CALM] * 100 + [SURE] * 20, RISING) == [105, 685]


@given(pasts=st.lists(st.sampled_from([CALM, LEANING, SURE, None]), min_size=2, max_size=2))
def test_the_policy_s_evidence_forgets_after_three_seconds(pasts):
    recent = np.random.default_rng(0).dirichlet([1, 1, 1], 75).tolist()
    first, second = (
        list(map(Evidence(RISING).update, [past] * 100 + recent))[-1][1] for past in pasts
    )
    assert first == pytest.approx(second)


def test_no_threshold_means_no_command():
    assert fired_at([CALM] * 100 + [[0.0, 1.0, 0.0]] * 100, PolicySettings(None)) == []
    assert fired_at([[0.0, np.nan, 0.0]] * 100, RISING) == []
