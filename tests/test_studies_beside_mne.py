"""Each study's numbers, against a plain MNE script that shares none of its arithmetic."""

import csv
import math
import shutil
from dataclasses import replace

import click
import mne
import pytest
from threadpoolctl import threadpool_limits

import study_speed
from mubridge_host.studies.simulated.cohort import write_cohort
from mubridge_host.studies.simulated.designs import EXOSKELETON
from mubridge_host.studies.studying import simulate_cohort, study
from plain_mne import exoskeleton, ica_wavelet, navigation
from study_speed import COUNTS, DECIBELS, EACH, MEAN, MICROVOLTS, ROUNDING, WITH_ICA, Q, T

SCRIPTS = {"navigation": navigation, "ica-wavelet": ica_wavelet, "exoskeleton": exoskeleton}


def run_both(recipe, folder, output, **options):
    study(recipe, folder, output=output / "ours", networks=False, **options)
    with mne.use_log_level("ERROR"), threadpool_limits(1):
        SCRIPTS[recipe].main(folder, output / "plain", **options)
    return study_speed.differences(output / "ours", output / "plain")


@pytest.fixture(scope="module")
def navigated(tmp_path_factory):
    output = tmp_path_factory.mktemp("navigation")
    simulate_cohort("navigation", output / "people", people=2)
    return output, run_both("navigation", output / "people", output, ica=False)


def test_navigation_agrees_to_rounding_without_ica(navigated):
    _, found = navigated
    assert {DECIBELS, T, Q, EACH, MEAN, COUNTS} <= found.keys()
    assert not study_speed.too_far(found, ROUNDING)


def test_navigation_agrees_with_ica(navigated, tmp_path):
    """FastICA wanders among the Gaussian sources, and two people's t has no bound."""
    found = run_both("navigation", navigated[0] / "people", tmp_path)
    assert not study_speed.too_far(found, WITH_ICA | {DECIBELS: 0.1, COUNTS: 0, T: math.inf})


def test_exoskeleton_agrees_to_rounding_on_real_people(data, tmp_path):
    """FastICA settles quickly for these two, so precision does not steer it."""
    folder = study_speed.link_people(data, "exoskeleton", 2, tmp_path / "people")
    found = run_both("exoskeleton", folder, tmp_path)
    assert {MICROVOLTS, DECIBELS, T, Q, EACH, MEAN, COUNTS} <= found.keys()
    assert not study_speed.too_far(found, ROUNDING)


def test_exoskeleton_compares_conditions_as_the_script_does(tmp_path):
    """The third and sixth are patients, whose hands stay apart."""
    write_cohort(replace(EXOSKELETON, repeats=6), tmp_path / "people", 6, 1, 0)
    found = run_both("exoskeleton", tmp_path / "people", tmp_path, ica=False)
    assert (tmp_path / "plain/comparisons.csv").exists()
    assert not study_speed.too_far(found, ROUNDING)


def test_ica_wavelet_agrees_to_a_trial_on_real_people(data, tmp_path):
    folder = study_speed.link_people(data, "ica-wavelet", 2, tmp_path / "people")
    found = run_both("ica-wavelet", folder, tmp_path)
    assert found[COUNTS] < 1e-6
    assert found[EACH] < 1e-3
    assert found[f"after ICA, {EACH}"] < 100 / 45 + 1e-3
    assert not study_speed.too_far(found, WITH_ICA)


def rewritten(output, copy, change):
    shutil.copytree(output / "plain", copy)
    with (copy / "channels.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    change(rows)
    with (copy / "channels.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return study_speed.differences(output / "ours", copy)


@pytest.mark.parametrize("error", [0.01, math.nan])
def test_one_wrong_number_is_noticed(navigated, tmp_path, error):
    def change(rows):
        rows[100]["mean"] = float(rows[100]["mean"]) + error

    (fault,) = study_speed.too_far(rewritten(navigated[0], tmp_path / "copy", change), ROUNDING)
    assert fault.startswith("dB differs")


def test_a_missing_row_is_noticed(navigated, tmp_path):
    with pytest.raises(click.ClickException, match="channels tables have different rows"):
        rewritten(navigated[0], tmp_path / "copy", list.pop)
