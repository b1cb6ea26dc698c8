import importlib.util
import os
import shutil
import signal
import socket
import sys
from pathlib import Path

import mne
import numpy as np
import pytest
from click.testing import CliRunner
from distributed import LocalCluster
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from torch import nn

from kit import SIMULATED_EVENTS, mubridge, read_rows, require
from mubridge import MubridgeError
from mubridge.cli import main
from mubridge.emulator.user import SimulatedUser
from mubridge_host import evaluate, population, replay, train, train_population
from mubridge_host.calibration import record_calibration
from mubridge_host.cohort import find_people
from mubridge_host.evaluation import workers
from mubridge_host.evaluation.protocols import across_day
from mubridge_host.evaluation.survey import Entry

EVENTS = "--events rest=rest,left=left,right=right"
CHANNELS = ("C3", "Cz", "C4", "CP3")
# Each call leaves its process id in calls.txt. The call that DIE_AT counts to is killed.
FACTORIES = """
import os, signal
from pathlib import Path
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from features import power

def note():
    calls = Path(__file__).with_name("calls.txt")
    with calls.open("a") as file:
        print(os.getpid(), file=file)
    if str(len(calls.read_text().split())) == os.environ.get("DIE_AT"):
        os.kill(os.getpid(), signal.SIGKILL)

def lda():
    note()
    print("chatter")
    return make_pipeline(FunctionTransformer(power), LinearDiscriminantAnalysis())

def guess():
    note()
    return DummyClassifier(strategy="uniform")

def nothing():
    pass
"""


def lda():
    return make_pipeline(
        FunctionTransformer(lambda windows: np.log(windows.var(2))), LinearDiscriminantAnalysis()
    )


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    days = {"ann": ("day2/a", "day2/b", "day10/a"), "bo": ("day1/a", "day2/a")}
    for seed, (person, names) in enumerate(days.items()):
        user = SimulatedUser(CHANNELS, 125, seed=seed)
        for order, name in enumerate(names):
            path = folder / person / f"{name}_raw.fif"
            path.parent.mkdir(parents=True, exist_ok=True)
            record_calibration(user, trials=6, seed=order).save(path, verbose="ERROR")
    return folder


@pytest.fixture
def people(recorded, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(FACTORIES)
    (tmp_path / "features.py").write_text("import numpy\npower = lambda x: numpy.log(x.var(2))\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # which also restores the path afterwards
    for name in ("mine", "features"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    return Path(shutil.copytree(recorded, "people"))


def command(line):
    return CliRunner().invoke(main, ["evaluate", *line.split()], catch_exceptions=False)


def calls():
    """The processes that have called a factory since this was last asked."""
    path = Path("calls.txt")
    found = path.read_text().split() if path.exists() else []
    path.unlink(missing_ok=True)
    return [int(process) for process in found]


def rewrite(path, change, target=None):
    raw = mne.io.read_raw(path, preload=True, verbose="ERROR")
    change(raw)
    raw.save(target or path, overwrite=True, verbose="ERROR")


def swap_sides(raw):
    raw.annotations.rename({"left": "right", "right": "left"})


def tree(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


@pytest.mark.parametrize(
    ("names", "patterns", "expected"),
    [
        ("S10/a.edf S2/b.EDF S2/.c.edf S2/notes.txt", None, "S2::b.EDF S10::a.edf"),
        ("p/day10/a.edf p/day2/eeg/b.edf", None, "p:day2:b.edf p:day10:a.edf"),
        (
            "p/R04.edf p/R06.edf q/R04.edf stray.edf",
            ["*r04.edf", "p/*"],
            "p::R04.edf p::R06.edf q::R04.edf",
        ),
        (
            "sub-1/ses-2/eeg/a.vhdr sub-2/eeg/b.edf derivatives/sub-1/c.edf",
            None,
            "sub-1:ses-2:a.vhdr sub-2::b.edf",
        ),
        (
            "sub-1_ses-1_eeg.edf sub-2_eeg.edf",
            None,
            "sub-1:ses-1:sub-1_ses-1_eeg.edf sub-2::sub-2_eeg.edf",
        ),
        ("a.edf b.edf", None, "top::a.edf top::b.edf"),
    ],
)
def test_the_layout_says_who_is_who(tmp_path, names, patterns, expected):
    folder = tree(tmp_path / "top", names)
    (folder / "loop").symlink_to(folder)
    found = find_people(folder, patterns)
    listed = [f"{p}:{d}:{f.name}" for p in found for d in found[p] for f in found[p][d]]
    assert listed == expected.split()


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("p/a.edf b.edf", "Nothing says whose .*b.edf"),
        ("sub-1/a.edf pilot/b.edf", "Nothing says whose .*b.edf"),
        ("p/a.edf p/day1/b.edf", "a.edf belongs to no day"),
        ("sub-1/sub-2_eeg.edf", "both sub-1 and sub-2"),
        ("day1/a.edf day2/a.edf", "named like days"),
        ("notes.txt", "no recording"),
    ],
)
def test_an_ambiguous_layout_is_refused(tmp_path, names, cause):
    with pytest.raises(MubridgeError, match=cause):
        find_people(tree(tmp_path, names))


@pytest.mark.parametrize(
    ("days", "ordered"),
    [
        ("day1 day2 day10", True),
        ("1-pre 2-post", True),
        ("2024-12-31 2025-01-01", True),
        ("20241231 20250101", True),
        ("ses-post ses-pre", False),
        ("week1-post week1-pre", False),
        ("day01 day1", False),
        ("01-02-2025 31-01-2025", False),
    ],
)
def test_across_day_learns_only_from_days_known_to_be_earlier(days, ordered):
    entries = [Entry("p", day, day, Path()) for day in days.split()]
    folds = list(across_day(entries))
    if ordered:
        expected = [(entries[:n], [entries[n]]) for n in range(1, len(entries))]
        assert [(fold.training, fold.tested) for fold in folds] == expected
    else:
        assert "do not say which came first" in folds[0].error


def test_a_built_in_model_scores_as_train_and_replay_do(people):
    rows = evaluate(people, SIMULATED_EVENTS, models="csp-lda", files="ann/*").rows
    first, second, alone = (people / row.file for row in rows)
    bundle = train(second, SIMULATED_EVENTS, model="csp-lda", population="none")
    summary = replay(bundle, first, SIMULATED_EVENTS).summary
    assert (rows[0].correct, rows[0].trials) == (summary["trials"]["correct"], 12)
    for column in ("cues", "hits", "wrong", "unwanted", "minutes", "delay_s"):
        assert getattr(rows[0], column) == summary["control"][column]
    assert rows[0].verdict == summary["verdict"]["verdict"]
    assert alone == people / "ann/day10/a_raw.fif"
    assert (rows[2].training_files, rows[2].trials, rows[2].hits) == (0, 12, None)


def test_across_people_scores_as_population_does_and_reads_each_again_only_once(
    people, monkeypatch
):
    (people / "ann/day10").rename(people / "cy")
    options, reads, read = {"events": SIMULATED_EVENTS}, [], population.read_person
    monkeypatch.setattr(population, "read_person", lambda *given: reads.append(1) or read(*given))
    files = ["ann/day2/a*", "bo/day1/*", "cy/*"]
    rows = evaluate(
        people, protocols="across-people", models="csp-lda", files=files, **options
    ).rows
    assert len(reads) == 4
    *others, last = (people / row.file for row in rows)
    summary = replay(train_population(others, model="csp-lda", **options), last, **options).summary
    assert rows[2].correct == summary["trials"]["correct"]
    for column in ("hits", "unwanted", "delay_s"):
        assert getattr(rows[2], column) == summary["control"][column]


def test_a_poor_session_is_tested_as_a_stranger_s_but_not_learnt_from(people):
    (people / "cy/day1").mkdir(parents=True)
    too_short = record_calibration(SimulatedUser(CHANNELS, 125, seed=5), trials=4)
    too_short.save(people / "cy/day1/a_raw.fif", verbose="ERROR")
    files = ["ann/day10/*", "*/day1/*"]
    *others, cy = evaluate(people, SIMULATED_EVENTS, protocols="across-people", files=files).rows
    assert (cy.model, cy.training_files, cy.cues) == ("auto", 2, 8) and cy.correct >= 7
    assert ["needs three people" in row.error for row in others] == [True, True]


def test_a_prior_that_holds_the_tested_file_gives_no_score(people):
    train(people / "bo/day2/a_raw.fif", SIMULATED_EVENTS, model="riemann").save("bo.mubridge")
    options = {"protocols": "across-day", "models": "riemann", "population": "bo.mubridge"}
    with pytest.raises(MubridgeError, match="was trained on bo/day2"):
        evaluate(people, SIMULATED_EVENTS, files="bo/*", **options)


def test_no_protocol_learns_from_the_tested_labels(people):
    rewrite(people / "ann/day10/a_raw.fif", swap_sides)
    protocols = ["within-person", "across-day", "across-people"]
    rows = evaluate(people, SIMULATED_EVENTS, protocols=protocols, factories=lda).rows
    swapped = {row.protocol: row for row in rows if row.day == "day10"}
    assert [swapped[name].training_files for name in protocols] == [0, 2, 2]
    assert swapped["within-person"].accuracy > 0.8
    assert swapped["across-day"].accuracy < 0.2 and swapped["across-people"].accuracy < 0.2
    assert [row.file for row in rows if row.protocol == "across-day"] == [
        "ann/day10/a_raw.fif",
        "bo/day2/a_raw.fif",
    ]
    assert {(row.trials, row.hits, row.error) for row in rows} == {(12, None, "")}


def test_a_factory_s_model_sees_only_the_past_and_nothing_that_it_learnt(people):
    seen = {"sizes": [], "learnt": [], "asked": []}

    class Spy:
        def __init__(self, n_times, sfreq):
            seen["sizes"].append((n_times, sfreq))

        def fit(self, windows, _):
            seen["learnt"].append(set(windows[:, 0].ravel().tolist()))

        def predict(self, windows):
            seen["asked"].append(windows)
            return [1]

    def windows_asked():
        seen["asked"].clear()
        (row,) = evaluate(people, SIMULATED_EVENTS, factories=Spy, files="bo/day1/*").rows
        assert row.accuracy == 0.5
        return list(seen["asked"])

    before = windows_asked()
    assert set(seen["sizes"]) == {(250, 125)}
    assert [window.shape for window in before] == [(1, 4, 250)] * 12
    for window in before:  # some fold holds it out, and the other four learn from it
        shared = [len(fold.intersection(window[0, 0].tolist())) for fold in seen["learnt"]]
        assert min(shared) < 5 and max(shared) > 200

    def invert_after_the_first_reading(raw):
        raw.apply_function(lambda x: np.where(raw.times < 6.5, x, 2 * x.mean() - x))

    rewrite(people / "bo/day1/a_raw.fif", invert_after_the_first_reading)
    after = windows_asked()
    assert np.array_equal(before[0], after[0]) and not np.array_equal(before[1], after[1])


def test_the_table_is_the_same_serially_in_parallel_and_on_a_cluster(people):
    line = f"people {EVENTS} --protocol across-day --model csp-lda --factory mine.py:guess"
    with LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        ways = {
            "serial": "",
            "jobs": "--jobs 2",
            "dask": f"--scheduler {cluster.scheduler_address}",
        }
        for name, option in ways.items():
            result = command(f"{line} {option} -o {name}.csv")
            assert result.exit_code == 0, result.stderr
            assert (os.getpid() in calls()) == (name == "serial")
    assert len(read_rows("serial.csv")) == 4
    assert len({Path(f"{name}.csv").read_bytes() for name in ways}) == 1


def test_one_seed_gives_one_network(people):
    weights = []

    def network(n_chans, n_times, n_outputs):
        layer = nn.Linear(n_chans * n_times, n_outputs)
        weights.append(layer.weight)
        return nn.Sequential(nn.Flatten(), nn.Dropout(), layer)

    options = {"protocols": "across-day", "factories": network, "files": "bo/*", "epochs": 1}
    for seed in (0, 0, 1):
        evaluate(people, SIMULATED_EVENTS, seed=seed, **options)
    assert [weights[0].equal(other) for other in weights[1:]] == [True, False]


def test_a_killed_run_resumes_and_changed_inputs_are_run_again(people):
    line = f"people {EVENTS} --protocol across-day --factory mine.py:lda -o out.csv"
    killed = mubridge("evaluate", *line.split(), env={**os.environ, "DIE_AT": "2"})
    assert killed.returncode == -signal.SIGKILL and not Path("out.csv").exists()
    calls()

    def folds_run(more=""):
        result = command(f"{line} {more}")
        assert result.exit_code == 0 and "chatter" not in result.stdout
        return len(calls())

    assert folds_run() == 1
    resumed = Path("out.csv").read_bytes()
    assert folds_run() == 0
    for kept in Path("out.csv.folds").iterdir():
        kept.write_text("[{")
    assert folds_run() == 2 and Path("out.csv").read_bytes() == resumed
    assert folds_run("--channels C3,C4") == 2
    rewrite(people / "bo/day1/a_raw.fif", swap_sides)
    assert folds_run() == 1 and float(read_rows("out.csv")[1]["accuracy"]) < 0.2
    Path("features.py").write_text("power = lambda x: x[:, :, 0]\n")
    assert folds_run() == 2 and float(read_rows("out.csv")[0]["accuracy"]) < 0.8


def test_a_bad_file_costs_only_its_own_row(people):
    (people / "=cy/day1").mkdir(parents=True)
    (people / "=cy/day1/text.edf").write_text("not EEG")
    rewrite(people / "ann/day10/a_raw.fif", lambda raw: raw.drop_channels("Cz"))
    result = command(f"people {EVENTS} --protocol across-people --factory mine:lda -o out.csv")
    assert result.exit_code == 1 and "2 of 6 rows have no score" in result.stderr
    unreadable, *rows = read_rows("out.csv")
    assert (unreadable["person"], unreadable["file"]) == ("'=cy", "'=cy/day1/text.edf")
    assert "Cannot read text.edf" in unreadable["error"] and "no channel Cz" in rows[2]["error"]
    assert [row["trials"] for row in rows] == ["12", "12", "", "12", "12"]
    totals = [line.split()[:2] for line in result.stdout.splitlines()[2:6]]
    assert totals == [["=cy", "0"], ["ann", "24"], ["bo", "24"], ["Pooled", "48"]]


@pytest.mark.parametrize("converted", [False, True])
def test_a_copy_is_never_on_both_sides(people, converted):
    original, copy = people / "bo/day1/a_raw.fif", people / "bo/day2/copy_raw.fif"
    if converted:
        rewrite(original, lambda raw: raw.crop(17).resample(250), copy)
    else:
        shutil.copy(original, copy)
    ann, *bo = evaluate(people, SIMULATED_EVENTS, protocols="across-day", factories=lda).rows
    assert ann.trials == 12
    assert [("hold the same EEG" in row.error, row.trials) for row in bo] == [(True, None)] * 2


def test_an_unmodified_braindecode_network_is_evaluated(people):
    require(importlib.util.find_spec("braindecode"), "braindecode")
    network = "braindecode.models:ShallowFBCSPNet"
    (row,) = evaluate(
        people, SIMULATED_EVENTS, protocols="across-day", factories=network, files="bo/*", epochs=10
    ).rows
    assert (row.model, row.trials) == (network, 12) and row.accuracy > 0.8


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--files *.bdf", "matches *.bdf"),
        ("--events left=left,rihgt=right", "No recording has the event rihgt"),
        ("--channels C3,C5", "no channel C5"),
        ("--protocol across-day", "needs two days"),
        ("--protocol across-people", "needs two people"),
        ("--factory mine.py", "Write module:function"),
        ("--factory other.py:lda", "no file other.py"),
        ("--factory mine.py:ldb", "no attribute 'ldb'"),
        ("--factory no_such_package:lda", "No module named"),
        ("--factory mine.py:nothing", "it returned NoneType"),
        ("--factory mine.py:lda -o mine.py", "one of the inputs"),
        ("-o people/bo/day1/a_raw.fif", "one of the inputs"),
        ("-o people/ann/day2/a_raw.fif", "it is a recording"),
        ("-o a.mubridge", "a bundle's name"),
        ("-o renamed", "it is a bundle"),
        ("--model csp-lda --population a.mubridge", "serves only auto and riemann"),
        ("--jobs 0", "--jobs cannot be 0"),
        ("--scheduler tcp://127.0.0.1:{port}", "Cannot reach a Dask scheduler"),
    ],
)
def test_bad_input_gives_one_message_and_writes_nothing(people, monkeypatch, line, cause):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.2)
    shutil.copy(Path(__file__).parent / "stored/v1-csp-lda.mubridge", "renamed")

    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = contents()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        line = line.format(port=deaf.getsockname()[1])
        result = command(f"people {EVENTS} --files bo/day1/* -o out.csv {line}")
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr.splitlines()[-1]
    assert {p: data for p, data in contents().items() if p.suffix != ".pyc"} == before
