import ast
import json

import pytest
from click.testing import CliRunner

from kit import MONTAGE, ROOT, mubridge, read_rows, succeeds
from mubridge import MubridgeError
from mubridge.cli import main
from mubridge_host import replay

EVENTS = "--events rest=rest,left=left,right=right"
RUN = f"--board cyton --port none --montage {MONTAGE}"


@pytest.fixture
def folder(tmp_path, calibration, simulated_bundle, monkeypatch):
    calibration.save(tmp_path / "a_raw.fif")
    calibration.copy().drop_channels("C3").save(tmp_path / "no_c3_raw.fif")
    calibration.copy().crop(0, 3).save(tmp_path / "rest_raw.fif")
    bundle = simulated_bundle("eegnet").read_bytes()
    (tmp_path / "a.mubridge").write_bytes(bundle)
    (tmp_path / "cut.mubridge").write_bytes(bundle[:-100])
    (tmp_path / "text.edf").write_text("not EEG")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("replay cut.mubridge a_raw.fif --decisions out", "corrupt"),
        ("bench cut.mubridge", "corrupt"),
        (f"run a_raw.fif {RUN}", "not a mubridge bundle"),
        ("export none.mubridge", "no bundle none.mubridge"),
        ("replay a.mubridge no_c3_raw.fif --decisions out", "has no channel C3."),
        ("run a.mubridge --board cyton --port none --montage C3,C4", "no channel FC3, FC4, Cz"),
        (f"train a_raw.fif {EVENTS} --channels C3,C5 -o out", "has no channel C5."),
        ("train a_raw.fif --events lefft=left -o out", "no event lefft in a_raw.fif. Found: left,"),
        ("replay a.mubridge a_raw.fif --events left=feet", "no class feet"),
        ("train rest_raw.fif --events rest=rest -o out", "only one class"),
        (f"train rest_raw.fif {EVENTS} -o out", "no event left"),
        ("train a_raw.fif --events left=@a -o out", "cannot name a class"),
        (f"train a_raw.fif {EVENTS} -o a_raw.fif", "one of the inputs"),
        (f"train a_raw.fif {EVENTS} -o rest_raw.fif", "it is a recording"),
        (f"train a_raw.fif {EVENTS} -o none/out", "no folder none"),
        (f"train a_raw.fif {EVENTS} --population a.mubridge -o a.mubridge", "one of the inputs"),
        ("replay builtin:feet a_raw.fif", "The shipped ones are builtin:hands-16"),
        ("inspect text.edf", "Cannot read text.edf"),
        ("inspect a.mubridge", "give an EDF"),
        ("inspect none.edf", "no file none.edf"),
        (f"run a.mubridge {RUN} --decisions out", "Cannot open the board's port none"),
        (f"run a.mubridge {RUN} --link serial:none", "Cannot open the controller's port none"),
        (f"run a.mubridge {RUN} --link COM3", "Give serial:PORT"),
        (f"run a.mubridge --board cython --montage {MONTAGE}", "no board cython"),
        (f"run a.mubridge --board cyton --montage {MONTAGE}", "needs --port"),
        ("doctor --link serial:none", "Cannot open the controller's port none"),
        ("fit --port none", "Cannot open the controller's port none"),
        ("flash none.toml --port none", "no file none.toml"),
        ("flash text.edf --port none", "not TOML"),
        ("emulate --fault rain@3", "no fault rain"),
    ],
)
def test_bad_input_gives_one_message_and_writes_nothing(folder, line, cause):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = mubridge(*line.split())
    assert (result.returncode, result.stdout) == (1, "")
    (message,) = result.stderr.splitlines()
    assert cause in message
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    "typed", ["REST=Rest; Left = LEFT ;right=Right;", "rest=rest,\r\nleft=left,,right=right"]
)
def test_events_as_people_type_them(folder, typed):
    for events, name in ((typed, "typed"), (EVENTS.split()[1], "clean")):
        result = CliRunner().invoke(main, ["train", "a_raw.fif", "--events", events, "-o", name])
        assert (
            "20 of 20 trials (left / right): 100%, 95% interval 84% to 100%, chance 50%"
            in result.stdout
        )
    assert (folder / "typed").read_bytes() == (folder / "clean").read_bytes()


@pytest.mark.parametrize(
    "option",
    [
        ["--events", "T1"],
        ["--events", "T1=a,T1=b"],
        ["--montage", "C3,,C4"],
        ["--trial-seconds", "nan"],
        ["--decisions", "other.mubridge"],
        ["--decisions", "mine.ONNX"],
    ],
)
def test_ambiguous_options_are_refused(option):
    result = CliRunner().invoke(main, ["replay", "a", "b", *option])
    assert result.exit_code == 2
    assert f"Invalid value for '{option[0]}'" in result.stderr


def test_replay_writes_a_row_for_each_hop(folder):
    summary = json.loads(
        succeeds(mubridge("replay", "a.mubridge", "a_raw.fif", "--decisions", "d.csv", "--json"))
    )
    rows = read_rows(folder / "d.csv")
    assert list(rows[0]) == ["time_s", "p_rest", "p_left", "p_right", "command", "fault"]
    assert [float(row["time_s"]) for row in rows] == [hop / 25 for hop in range(1, 164 * 25 + 1)]
    assert [bool(row["p_left"]) for row in rows[58:60]] == [False, True]
    assert sum(float(rows[99][f"p_{name}"]) for name in ("rest", "left", "right")) == pytest.approx(
        1
    )
    assert [row["command"] for row in rows if row["command"]] == [
        c["command"] for c in summary["commands"]
    ]


def test_decisions_never_replace_a_bundle(folder):
    before = (folder / "a.mubridge").read_bytes()
    with pytest.raises(MubridgeError, match="a bundle's name"):
        replay("a.mubridge", "a_raw.fif").save_decisions("a.mubridge")
    assert (folder / "a.mubridge").read_bytes() == before


def imported_packages(folder):
    nodes = [
        node
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
    ]
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return {name.partition(".")[0] for name in names}


def test_imports_run_one_way():
    assert imported_packages("edge") & {"mubridge_host", "mubridge_firmware", "scipy"} == {
        "mubridge_firmware"
    }
    assert not imported_packages("firmware") & {"mubridge", "mubridge_host", "numpy"}
