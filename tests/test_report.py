import math
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest

from kit import ROOT, SIMULATED_EVENTS, as_raw
from mubridge.bundle import Bundle
from mubridge.emulator.user import SimulatedUser
from mubridge.errors import MubridgeError
from mubridge.pipeline import Decision
from mubridge_host import replay
from mubridge_host.audit import audit
from mubridge_host.calibration import record_calibration
from mubridge_host.periods import Period, find_periods
from mubridge_host.recording import Recording
from mubridge_host.report import write_report
from mubridge_host.report.confusion import confusion
from mubridge_host.report.patterns import spatial_patterns
from mubridge_host.scoring import Stretch, describe, score_trials

STORED = ROOT / "tests/stored"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.source = path.read_text("utf-8")
        self.feed(self.source)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data.strip())

    def figures(self):
        return [attributes["aria-label"] for tag, attributes in self.tags if tag == "svg"]


@pytest.fixture(scope="module")
def bundle():
    stored = Bundle.load(STORED / "v1-csp-lda.mubridge")
    return replace(stored, training={"unwanted_per_minute": 0.75})


@pytest.fixture(scope="module")
def raw():
    return record_calibration(SimulatedUser(), trials=4)


@pytest.fixture
def report(tmp_path):
    def write(bundle, raw, events=SIMULATED_EVENTS, title="A replay", **changes):
        recording, replayed = Recording(raw), replay(bundle, raw, events)
        runs = [(recording, find_periods(recording, events))]
        summary = {**replayed.summary, "audit": audit(bundle, runs), **changes}
        stretches = [Stretch(replayed.decisions, runs[0][1])]
        write_report(tmp_path / "out.html", bundle, runs, stretches, summary, title=title)
        return Page(tmp_path / "out.html"), summary

    return write


def test_the_report_has_every_part_and_needs_nothing_else(report, bundle, raw):
    verdict = {"verdict": "usable", "reason": "It works.", "p_value": 0.001}
    page, summary = report(bundle, raw, verdict=verdict)
    parts = ["Verdict: usable", "cue-paced", "Precision", "Recall", "F1", "Mu, 8 to 13 Hz"]
    parts += ["Budget: 0.75 a minute", "This bundle:", "The first half second"]
    places = [page.text.index(part) for part in parts]
    assert places == sorted(places)
    assert all(text in page.text for label, text in describe(summary) if label != "Verdict")
    assert page.text.count("It works.") == 1
    assert len(page.figures()) == 3
    assert "trained on this recording" not in page.text

    assert "://" not in page.source
    assert not {"script", "link", "img", "image", "iframe"} & {tag for tag, _ in page.tags}
    ids = [attributes["id"] for _, attributes in page.tags if "id" in attributes]
    assert len(ids) == len(set(ids))
    links = [v for _, tag in page.tags for k, v in tag.items() if k.endswith(("href", "src"))]
    assert set(links) <= {f"#{name}" for name in ids}
    assert matplotlib.rcParams["text.parse_math"]


def test_warnings_come_before_the_scores(report, bundle, raw):
    page, summary = report(replace(bundle, band_hz=(1.0, 40.0)), raw, trained_on_this=True)
    opening = page.text.partition("Scores")[0]
    assert "trained on this recording" in opening
    assert "Flagged" in opening
    assert summary["audit"]["reasons"][0] in page.text


@pytest.mark.filterwarnings("error")
def test_names_stay_text_and_channels_without_a_place_get_bars(report, bundle, raw):
    names = ("<b>1</b>", r"$\frac$", "$x^2$", "a&b", "电极", "--></svg>", '"7"', "C3")
    renamed = raw.copy().rename_channels(dict(zip(raw.ch_names, names, strict=True)))
    title = "</title><script>1</script>"
    page, _ = report(replace(bundle, channels=names), renamed, title=title + "\udcff")
    assert set(names) <= set(page.texts)  # each alone, as its bar's label
    assert title + "?" in page.texts
    assert not {"script", "b"} & {tag for tag, _ in page.tags}


def test_a_recording_without_cues_or_clean_signal_still_gets_a_report(report, bundle, raw):
    page, _ = report(bundle, raw, {}, audit=None)
    assert len(page.figures()) == 2
    assert "no cues to score" in page.text

    dead = as_raw(np.full((raw.n_times, 8), np.nan)).set_annotations(raw.annotations)
    page, _ = report(bundle, dead)
    assert "too little clean signal" in page.text
    assert "n/a" in page.texts


@pytest.mark.parametrize("name", ["new.mubridge", "bundle.html"])
def test_a_report_never_replaces_a_bundle(tmp_path, bundle, name):
    kept = shutil.copy(STORED / "v1-csp-lda.mubridge", tmp_path / "bundle.html")
    with pytest.raises(MubridgeError, match="bundle"):
        write_report(tmp_path / name, bundle, [], [], {}, title="")
    assert list(tmp_path.iterdir()) == [kept]
    Bundle.load(kept)


def test_the_confusion_matrix_counts_what_the_trial_score_does():
    rest, left, right = [0.8, 0.05, 0.15], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]
    cases = [("rest", rest), ("rest", left), ("left", left), ("left", left), ("left", None)]
    cases += [("left", right), ("right", rest), ("right", [0.0, 0.5, 0.5])]
    periods = [Period(name, 4.0 * n, 4.0 * n + 4) for n, (name, _) in enumerate(cases)]
    decisions = [
        Decision(4.0 * n + delay_s, probabilities, None, None)
        for n, (_, read) in enumerate(cases)
        for delay_s, probabilities in [(2.44, right), (2.48, read), (2.52, right)]
    ]
    unscored = [Period("rest", 0.0, 1.0), Period("left", 32.0, 36.0)]
    stretches, classes = [Stretch(decisions, periods + unscored)], ("rest", "left", "right")
    rows = confusion(stretches, classes)
    assert [row.counts for row in rows] == [[1, 1, 0, 0], [0, 2, 1, 1], [1, 0, 0, 1]]
    assert (rows[1].precision, rows[1].recall, rows[1].f1) == pytest.approx((2 / 3, 1 / 2, 4 / 7))
    assert sum(sum(row.counts) for row in rows[1:]) == score_trials(stretches, classes)["trials"]
    assert math.isnan(confusion([Stretch(decisions, periods[:1])], classes)[1].recall)


@pytest.mark.parametrize("name", ["csp-lda", "eegnet"])
def test_patterns_show_the_opposite_hemisphere_for_any_model(name, raw):
    bundle = Bundle.load(STORED / f"v1-{name}.mubridge")
    other = Recording(record_calibration(SimulatedUser(strength=0, seed=1), trials=4))
    stretches = [Stretch(replay(bundle, raw).decisions, [], run=1)]
    patterns = spatial_patterns(bundle, [other, Recording(raw)], stretches)
    assert [bundle.channels[index] for index in patterns[:, 0].argmin(axis=1)] == ["C4", "C3"]
    assert (patterns[:, 0].min(axis=1) < -1).all()
