"""The shipped models, `mubridge population`, and what keeps a person out of their own prior."""

import re

import numpy as np
import pytest
from click.testing import CliRunner

from kit import PHYSIONET_EVENTS, ROOT, SIMULATED_EVENTS, acting, commands, decide
from mubridge import Bundle, MubridgeError
from mubridge.bundle import builtins
from mubridge.cli import main
from mubridge.emulator.user import SimulatedUser
from mubridge_host import replay, train, train_population
from mubridge_host.calibration import record_calibration
from mubridge_host.models.class_model import ClassModel
from mubridge_host.pretrained import RECIPES


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_each_recipe_is_shipped_with_a_card_that_matches_it():
    assert set(builtins()) == {f"builtin:{name}" for name in RECIPES}
    for name, recipe in RECIPES.items():
        bundle = Bundle.load(f"Builtin:{name.upper()}")
        card = (ROOT / f"models/mubridge_models/{name}.md").read_text()
        assert (bundle.channels, bundle.classes) == (recipe.channels, tuple(recipe.events))
        assert f"--recipe {name} " in card
        assert re.findall(r"(\d+) people", card)[0] == str(bundle.training["people"])
        assert "{correct} of {trials} ".format(**bundle.training["held_out"]) in card
        assert bundle.verdict is None
    with pytest.raises(MubridgeError, match="builtin:hands-16, builtin:hands-8"):
        Bundle.load("builtin:../hands-8")


@pytest.mark.parametrize("name", ["hands-8", "hands-16"])
def test_a_shipped_model_needs_no_calibration(name):
    bundle = Bundle.load(f"builtin:{name}")
    script = [("rest", 6), ("left", 4), ("rest", 6), ("right", 4)] * 4
    samples = acting(script, channels=bundle.channels)
    assert commands(decide(bundle, samples))[-4:] == ["left", "right"] * 2


def test_feet_are_taken_from_the_model_that_has_them():
    raw = record_calibration(SimulatedUser(rate_hz=125), ["right", "feet"], trials=4)
    bundle = train(raw, {"right": "right hand", "feet": "feet"})
    assert bundle.training["population"] == "builtin:hands-feet-8"
    assert bundle.training["held_out"]["correct"] == 8


def test_a_population_s_own_files_are_recognised(data, tmp_path, caplog):
    (renamed := tmp_path / "mine.edf").symlink_to(data / "eegmmidb/S002/S002R04.edf")
    summary = replay("builtin:hands-8", renamed, PHYSIONET_EVENTS).summary
    assert (summary["trained_on_this"], summary["verdict"]) == (True, None)
    with pytest.raises(MubridgeError, match=r"was trained on mine\.edf"):
        train(renamed, PHYSIONET_EVENTS, population="builtin:hands-8")
    assert train(renamed, PHYSIONET_EVENTS).training["population"] is None
    assert "Training without it" in caplog.text


def test_a_recipe_rebuilds_from_any_people_and_decodes_a_stranger(data, tmp_path):
    for name in ("S001R04", "S001R07", "S015R04", "S015R02", "S002R04", "S042R04", "S088R10"):
        (tmp_path / f"{name}.edf").symlink_to(data / f"eegmmidb/{name[:4]}/{name}.edf")
    output = tmp_path / "others.mubridge"
    result = invoke(
        "population", tmp_path, "--recipe", "hands-8", "--leave-out", "s042", "-o", output
    )
    assert "People     3" in result.stdout, result.output
    stranger, inside = (tmp_path / f"{name}R04.edf" for name in ("S042", "S001"))
    summary = replay(output, stranger, PHYSIONET_EVENTS).summary
    assert not summary["trained_on_this"]
    assert summary["trials"]["correct"] >= 11
    tuned = train(stranger, PHYSIONET_EVENTS, population=output)
    assert replay(tuned, inside).summary["trained_on_this"]
    model = ClassModel.of(Bundle.load(output))
    np.testing.assert_allclose(model.symmetrised().means, model.means, atol=1e-9)


def test_a_population_of_one_s_own_people(tmp_path):
    for seed in range(2):
        (tmp_path / f"p{seed}").mkdir()
        raw = record_calibration(SimulatedUser(rate_hz=125, seed=seed), trials=5)
        raw.save(tmp_path / f"p{seed}/a_raw.fif")
    line = ["population", tmp_path, "--events", "left=left,right=right", "-o", tmp_path / "out"]
    assert "20 of 20 trials" in invoke(*line).stdout
    assert "two people or more" in invoke(*line, "--leave-out", "p1").stderr
    assert "who is not in" in invoke(*line, "--leave-out", "p2").stderr
    assert "either --recipe" in invoke(*line, "--recipe", "hands-8").stderr
    with pytest.raises(MubridgeError, match="two people's"):
        train_population([tmp_path / "p0/a_raw.fif"] * 2, SIMULATED_EVENTS)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "csp-lda"}, "cannot use a --population"),
        ({"band": (8, 20)}, "another band"),
        ({"channels": ["C3"]}, "must share 2"),
        ({"population": ROOT / "tests/stored/v1-eegnet.mubridge"}, "cannot be built on"),
    ],
)
def test_a_population_that_does_not_fit_says_why(calibration, options, cause):
    with pytest.raises(MubridgeError, match=cause):
        train(calibration, SIMULATED_EVENTS, **{"population": "builtin:hands-8", **options})
