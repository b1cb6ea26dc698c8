"""What the station stores, reads from users and adds up."""

import csv
import io
import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from datetime import date, timedelta

import mne
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from kit import ROOT
from mubridge import Bundle, MubridgeError
from mubridge.fields import Fields
from mubridge.sources.finding import Port
from mubridge_host.station import spreadsheet
from mubridge_host.station.endings import INTERRUPTED
from mubridge_host.station.prescription import Prescription
from mubridge_host.station.progress import Detection, Progress
from mubridge_host.station.protocol import SHIPPED, Protocol
from mubridge_host.station.store import access, backup, settings
from mubridge_host.station.store.access import Access
from mubridge_host.station.store.folder import Folder
from mubridge_host.station.store.person import RECORDS
from mubridge_host.station.store.records import Trial
from mubridge_host.station.store.settings import Settings
from mubridge_host.station.today import Today
from mubridge_host.station.web import wiring
from mubridge_host.station.web.charts import progress_charts
from mubridge_host.station.web.viewer import Viewer
from mubridge_host.station.wording import for_screen
from station_rig import enrol, invent_history

STORED = ROOT / "tests/stored/station-1"
MONDAY = date(2026, 3, 2)
PLAN = {
    "side": "left",
    "modes": "brain,assist",
    **{"repetitions": "60", "minutes": "30", "days_per_week": "5", "attempt_s": "5", "rest_s": "5"},
}


@pytest.fixture
def folder(tmp_path):
    with (folder := Folder(tmp_path / "kit")).locked():
        return folder


def therapy(person, day, mode="assist", trials=(), **values):
    number = person.records.begin(str(day), "therapy", mode, "right", False)
    trials = trials or [{"moved_by": "assisted"}]
    rows = [
        Trial(**{"number": n, "kind": "cue", "onset_s": n, "threshold": 0.9, **t})
        for n, t in enumerate(trials)
    ]
    person.records.save(number, 60, *rows)
    person.records.update(number, ending="Done.", **values)


def progress(person, today, weeks=None):
    return Progress(person.records.sessions(), person.records.prescriptions(), today, weeks)


def protocol(text):
    return Protocol.read(io.BytesIO(text if isinstance(text, bytes) else text.encode()), "own.toml")


def test_the_files_of_the_first_release_still_open(tmp_path):
    folder = Folder(shutil.copytree(STORED, tmp_path / "kit"))
    stored = Settings.load(folder.settings)
    assert (stored.board, stored.wiring[:3]) == ("cyton-daisy", ("C3", "-", "C4"))
    opened = Access(folder.access)
    assert opened.admits("0123456789abcdef" * 2)
    opened.check_pin("2468")
    assert folder.protocols()["own-gentle"].rest_s == 6
    with folder.locked(), (folder.path / "backup.zip").open("rb") as file:
        person = backup.restore(folder, file)
    assert (person.records.name(), person.records.prescription().repetitions) == ("Zoë Stored", 2)
    (check, _), (session, trials) = person.records.each_with_trials()
    assert (check.verdict, check.control, session.brain, session.pain) == ("usable", True, 2, 1)
    assert [trial.direction for trial in trials if trial.moved_by] == ["close", "open"]
    assert Today.of(person.records, session.day).is_complete
    assert "right" in Bundle.load(person.model(check.number)).classes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"side": ""}, "Side must be filled in"),
        ({"modes": ""}, "Modes must be filled in"),
        ({"modes": "brain,self-paced"}, "assisted, guided or passive therapy too"),
        ({"repetitions": "501"}, "Repetitions must be a number from 1 to 500"),
        ({"repetitions": "1.5"}, "whole number"),
        ({"minutes": "nan"}, "Minutes must be a number"),
        ({"minutes": "1,000"}, "Minutes must be a number"),
        ({"rest_s": "0"}, "Rest time must be a number from 3 to 30"),
    ],
)
def test_an_unsafe_or_unclear_prescription_is_refused(change, message):
    assert Prescription.read(Fields(PLAN)) == Prescription("left", ("brain", "assist"))
    with pytest.raises(MubridgeError, match=message):
        Prescription.read(Fields(PLAN | change))


def test_a_rider_needs_no_hand_and_gets_no_therapy(folder):
    rider = folder.add_person("Ada", str(MONDAY), Prescription.read(Fields({"side": "neither"})))
    rider.records.check()
    assert progress(rider, MONDAY + timedelta(30)).missed == 0
    with pytest.raises(MubridgeError, match="No hand therapy"):
        Today.of(rider.records, str(MONDAY))
    rider.records.prescribe("Ada", str(MONDAY), Prescription("left"))
    assert Today.of(rider.records, str(MONDAY)).obstacle("passive") == ""


def test_a_name_is_tidied_and_may_be_in_any_script_but_not_twice(folder):
    def read(name):
        return Fields({"name": name}).text("name", 80)

    assert read("  Zoe\u0308 \t Smith\n") == "Zoë Smith"
    assert read("گل\u200cرخ") == "گل\u200cرخ"
    for name in ("", "\u200b", "x" * 81, "a\0b", "a\u202eb", "\ud800"):
        with pytest.raises(MubridgeError, match="Name must be"):
            read(name)
    folder.add_person("Zoë", str(MONDAY), Prescription("left"))
    with pytest.raises(MubridgeError, match="already called"):
        folder.add_person("ZOË", str(MONDAY), Prescription("right"))
    assert len(list((folder.path / "people").iterdir())) == 1


def test_the_study_s_protocols_have_its_timing():
    for name in ("voluntary", "passive"):
        own = Protocol.load(SHIPPED / f"{name}.toml")
        assert (own.warning_s, own.trial_s, own.rest_s, own.jitter_s) == (0.5, 2, 3, 0)
        assert (own.runs, own.trials, own.labels("left")) == (2, 40, ["left", "right"])


def test_a_protocol_as_people_type_it_is_the_clean_one():
    clean = protocol(
        'title = "Mine"\ncues = ["affected", "relax"]\ntrial_s = 3.5\nstop_early = false'
    )
    typed = (
        '\ufeff# mine\r\nTitle = " Mine "\r\n\r\nCUES = "Affected; Relax"\r\nTrial-S = "3,5"\r\n'
    )
    assert protocol(typed + '"stop early" = "No"\r\ntrials = 24.0') == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "title must be given"),
        ('title = "a"\ntrails = 9', "trails is not known"),
        ('title = "a"\nTitle = "b"', "given twice"),
        ('title = "a"\nformat = 2', "later mubridge"),
        ('title = "a"\ntrial_s = true', "trial_s must be a number from 2 to 10"),
        ('title = "a"\ntrial_s = nan', "trial_s must be a number"),
        ('title = "a"\ncues = ["relax"]', "must include affected"),
        ('title = "a"\ncues = [1]', "list of names"),
        ('title = "a"\ntask = "passive"\ncues = "affected, relax"', "Take relax out"),
        ('title = "a"\ntrials = 100\nruns = 10', "over 90 minutes"),
        ("title = a", "not TOML"),
        ('title = "a"'.encode("utf-16"), "not TOML in UTF-8"),
        ("#" * 200_000, "too large"),
    ],
    ids=range(13),
)
def test_a_faulty_protocol_is_explained(text, message):
    with pytest.raises(MubridgeError, match=message):
        protocol(text)


def test_added_protocols_replace_only_their_namesakes_and_a_bad_one_hides_no_other(folder):
    for title, trials in (("朝", 6), ("夜", 7), ("朝", 8)):
        folder.add_protocol(io.BytesIO(f'title = "{title}"\ntrials = {trials}'.encode()), "a.toml")
    (folder.path / "protocols/Broken.TOML").write_text("=")
    broken, *own = list(folder.protocols().values())[4:]
    assert "Broken.TOML is not TOML" in broken
    assert [(each.title, each.trials) for each in own] == [("朝", 8), ("夜", 7)]


def test_settings_keep_their_comments_and_are_read_as_typed(folder):
    assert Settings.load(folder.settings) == Settings()
    folder.settings.write_text('# the spare\nBoard = "Cyton_Daisy"\nmontage = "c3 - c4"\n')
    assert Settings.load(folder.settings) == Settings("cyton-daisy", montage=("C3", "-", "C4"))
    (changed := Settings("ganglion", "/dev/ttyACM1", link="ble:Kit")).save(folder.settings)
    assert Settings.load(folder.settings) == changed
    assert folder.settings.read_text().startswith('# the spare\nBoard = "ganglion"')


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"board": "citron"}, "no board citron"),
        ({"montage": "C3,,C4"}, "no empty place"),
        ({"link": "/dev/ttyACM0"}, "not understood"),
        ({"montage": "Fp1,O1"}, "motor cortex"),
        ({"montage": "C3,c3"}, "named twice"),
        ({"montage": "C3,left"}, "no 10-05 electrode"),
        ({"board": "ganglion", "montage": "C1,C2,C3,C4,C5"}, "has 4"),
    ],
)
def test_settings_that_cannot_work_are_refused(values, message):
    with pytest.raises(MubridgeError, match=message):
        Settings.read(Fields(values))


def test_a_port_is_taken_only_if_there_is_no_doubt(monkeypatch):
    ports = [Port("/dongle", "cyton", ""), Port("/pico", "controller", ""), Port("/x", "other", "")]
    monkeypatch.setattr(settings, "find_ports", lambda: ports)
    found = Settings().with_board_found().with_controller_found()
    assert (found.port, found.link) == ("/dongle", "serial:/pico")
    ports.append(Port("/printer", "controller", ""))
    with pytest.raises(MubridgeError, match="2 things"):
        Settings().with_controller_found()
    with pytest.raises(MubridgeError, match="No EEG dongle"):
        Settings("ganglion").with_board_found()


def test_the_head_map_follows_the_montage():
    montage = ("C3", "-", *["-"] * 6, "Fz", "C4")
    left, front, right = wiring.wires(Settings("cyton-daisy", montage=montage))
    assert (left.pin, left.colour, right.pin, right.colour) == (
        "N1P",
        "grey",
        "Daisy N2P",
        "purple",
    )
    assert left.x == -right.x < 0 == front.x > front.y


def test_the_token_lasts_and_the_pin_resists_guessing(folder, monkeypatch):
    first = Access(folder.access)
    for pin, again in (("123", "123"), ("abcd", "abcd"), ("1234", "1235")):
        with pytest.raises(MubridgeError):
            first.set_pin(pin, again)
    first.set_pin("٢٤٦٨", "24 68")
    later = Access(folder.access)
    assert later.admits(first.token)
    assert not any(map(later.admits, ("", "é", first.token[:-1])))
    later.check_pin("2468")
    for _ in range(access.FREE_TRIES):
        with pytest.raises(MubridgeError, match="not the therapist's"):
            later.check_pin("0000")
    with pytest.raises(MubridgeError, match="Wait 60 seconds"):
        later.check_pin("2468")
    renewed = Access(folder.access, new_token=True)
    assert renewed.has_pin and not renewed.admits(first.token)
    forgotten = Access(folder.access, forget_pin=True)
    assert forgotten.admits(renewed.token) and not Access(folder.access).has_pin
    folder.access.write_text("{")
    with pytest.raises(MubridgeError, match="damaged"):
        Access(folder.access)


def test_figures_keep_the_modes_apart_and_give_the_decoder_no_benefit_of_doubt(folder):
    person = enrol(folder.path, day=MONDAY)
    hit = {"detected": True, "moved_by": "brain", "opposite_db": -4.0, "same_db": -1.0}
    miss = {"detected": False, "moved_by": "assisted", "opposite_db": -1.0, "same_db": -1.0}
    catches = [
        {"kind": "catch", "detected": fired, "opposite_db": 0.5} for fired in (True, False, None)
    ]
    therapy(person, MONDAY, "assist", [hit, hit, {"moved_by": "assisted"}, *catches], pain=4)
    therapy(person, MONDAY, "assist", [miss], pain=1, fatigue=0)
    therapy(person, MONDAY, "guided", [{"detected": True, "moved_by": "assisted"}] * 5)
    therapy(
        person, MONDAY, "passive", [{"moved_by": "passive", "finished": n > 1} for n in range(7)]
    )
    totals = progress(person, MONDAY).totals
    assert (totals.brain, totals.assisted, totals.passive, totals.days) == (2, 7, 7, 1)
    assert (totals.cued, totals.guided) == ((2, 4, 1, 2), (5, 5, 0, 0))
    assert (totals.opposite_db, totals.lateralisation_db, totals.chance_db) == (-3, 2, 0.5)
    assert totals.unfinished == 2
    assert (totals.pain, totals.fatigue, totals.minutes) == (4, 0, 4)


@given(*[st.integers(0, 3000)] * 4)
def test_better_than_chance_is_fisher_s_test(hits, misses, false_hits, quiet):
    expected = fisher_exact([[hits, misses], [false_hits, quiet]], "greater").pvalue
    found = Detection(hits, hits + misses, false_hits, false_hits + quiet)
    assert found.p_value == pytest.approx(expected, abs=1e-8)


def test_a_day_is_missed_only_once_the_week_cannot_hold_it(folder):
    person = enrol(folder.path, day=MONDAY - timedelta(3))  # a Friday
    for offset in (-3, 0, 1, 1, 4):
        therapy(person, MONDAY + timedelta(offset))
    missed = [progress(person, MONDAY + timedelta(n)).weeks[1].missed for n in range(2, 9)]
    assert missed == [0, 0, 0, 0, 1, 2, 2]
    assert progress(person, MONDAY).weeks[0].missed == 1
    person.records.prescribe(
        "Ada", str(MONDAY + timedelta(7)), Prescription("left", days_per_week=1)
    )
    assert [week.missed for week in progress(person, MONDAY + timedelta(14)).weeks] == [1, 2, 1, 0]


def test_a_tablet_with_a_wrong_date_disturbs_neither_order_nor_pages(folder):
    person = enrol(folder.path, day=MONDAY)
    for day in (MONDAY, date(2099, 1, 1), MONDAY - timedelta(30), MONDAY):
        therapy(person, day)
    assert [session.number for session in person.records.sessions(str(MONDAY))] == [1, 4]
    summed = progress(person, MONDAY)
    assert (summed.totals.assisted, summed.dated_later) == (3, 1)


@pytest.mark.parametrize("days", [0, 1, 30, 800])
def test_every_point_of_a_chart_is_inside_it(folder, days):
    person = enrol(folder.path, day=date.today() - timedelta(days))
    invent_history(person, days, skipped=0.9 * (days > 100))
    for chart in progress_charts(progress(person, date.today())):
        points = [point for own in chart.series.values() for point in own]
        assert all(42 <= x <= 352 and 10 <= y <= 160 for x, y, _ in points)
        assert 2 <= len(chart.ticks) <= 8 and 1 <= len(chart.dates) <= 5
        assert points or not days


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", 'a";=1+1', "Zoë, Jr"])
def test_a_name_stays_text_in_a_spreadsheet(folder, name):
    person = enrol(folder.path, name)
    therapy(person, MONDAY, trials=[{"moved_by": "brain", "opposite_db": -2.5, "same_db": 0.0}])
    for table in (spreadsheet.sessions_csv, spreadsheet.trials_csv):
        text = table(person.records).decode("utf-8-sig")
        (row,) = csv.DictReader(io.StringIO(text))
        assert (row["person"].removeprefix("'"), row["opposite_db"]) == (name, "-2.5")
        assert row["person"][0] not in "=+-@"
        assert text.splitlines()[1].startswith('"')


def backed_up(person, with_eeg=True):
    backup.write_backup(person, file := io.BytesIO(), with_eeg)
    return file.getvalue()


def contents(person):
    files = (path for path in person.folder.rglob("*") if path.is_file())
    return {path.relative_to(person.folder): path.read_bytes() for path in files}


def rezipped(data, change):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = change({name: archive.read(name) for name in archive.namelist()})
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.fixture
def recorded(tmp_path):
    person = enrol(tmp_path / "old", "Zoë")
    therapy(person, MONDAY)
    shutil.copytree(ROOT / "tests/stored/recording-1", person.folder / "eeg")
    Bundle.load("builtin:hands-8").save(person.model(1))
    return person


def test_a_backup_restores_every_byte_once(folder, recorded):
    data = backed_up(recorded)
    assert contents(backup.restore(folder, io.BytesIO(data))) == contents(recorded)
    with pytest.raises(MubridgeError, match="already on this kit"):
        backup.restore(folder, io.BytesIO(data))


def test_a_backup_that_was_unpacked_and_zipped_again_restores(folder, recorded):
    def repack(members):
        strays = {"__MACOSX/Zoe/._backup.json": b"x", "Zoe/eeg/.DS_Store": b"x", "Zoe/eeg/": b""}
        escapes = {"Zoe/eeg/../../../out": b"x", "Zoe//tmp/out": b"x"}
        return {f"Zoe/{name}": content for name, content in members.items()} | strays | escapes

    restored = backup.restore(folder, io.BytesIO(rezipped(backed_up(recorded), repack)))
    assert contents(restored) == contents(recorded)
    assert not list(folder.path.parent.rglob("out"))


def test_deleting_the_eeg_keeps_what_a_small_backup_holds(folder, recorded):
    small = backup.restore(folder, io.BytesIO(backed_up(recorded, with_eeg=False)))
    recorded.delete_eeg()
    assert contents(small) == contents(recorded)
    assert len(contents(small)) == 2


def altered(statement):
    def change(members, tmp_path):
        (path := tmp_path / "altered").write_bytes(members[RECORDS])
        with closing(sqlite3.connect(path)) as database:
            database.executescript(statement)
        return members | {RECORDS: path.read_bytes()}

    return change


def manifest(**values):
    name = backup.MANIFEST
    return lambda members, _: members | {name: json.dumps(json.loads(members[name]) | values)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda members, _: {"notes.txt": b""}, "not a mubridge backup"),
        (lambda members, _: members | {RECORDS: members[RECORDS][:5000]}, "records"),
        (manifest(version=2), "later mubridge"),
        (manifest(person="../elsewhere"), "not a mubridge backup"),
        (altered("PRAGMA user_version = 3"), "later mubridge"),
        (altered("DROP TABLE trials"), "damaged"),
        (altered("PRAGMA ignore_check_constraints = 1; UPDATE sessions SET day = 'x'"), "damaged"),
        (altered("UPDATE prescriptions SET repetitions = 9999"), "repetitions must be"),
    ],
)
def test_a_faulty_backup_changes_nothing(folder, recorded, tmp_path, change, message):
    data = rezipped(backed_up(recorded), lambda members: change(members, tmp_path))
    with pytest.raises(MubridgeError, match=message):
        backup.restore(folder, io.BytesIO(data))
    assert list((folder.path / "people").iterdir()) == []
    with pytest.raises(MubridgeError, match=message):  # and it never advises deleting the person
        backup.restore(Folder(tmp_path / "old"), io.BytesIO(data))


def test_a_cut_or_flipped_backup_is_refused(folder, recorded):
    data = backed_up(recorded)
    at = data.index(recorded.model(1).read_bytes()[:99]) + 500
    for faulty in (b"", data[: len(data) // 2], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
        with pytest.raises(MubridgeError, match="Nothing was changed"):
            backup.restore(folder, io.BytesIO(faulty))
    assert list((folder.path / "people").iterdir()) == []


def test_recovery_mends_what_a_power_cut_leaves_and_passes_over_damage(folder):
    ruined, person = enrol(folder.path, "Ruined"), enrol(folder.path)
    (ruined.folder / RECORDS).write_bytes(b"x" * 5000)
    (half_deleted := folder.path / "people/.0123abcd.partial/eeg").mkdir(parents=True)
    person.records.begin(str(MONDAY), "therapy", "run", "right", False)
    place = person.place(person.records.session(1))
    place.folder.mkdir(parents=True)
    for path in (ROOT / "tests/stored/recording-1").glob("sub-*/*/eeg/*"):
        content = path.read_bytes().replace(
            path.name.split("_")[0].encode(), b"sub-" + person.id.encode()
        )
        place.raw(path.name.rpartition("_")[2]).write_bytes(content)
    for ending, torn in (("eeg.vmrk", b"Mk99=Stimulus,ri"), ("eeg.eeg", b"\0" * 5)):
        with place.raw(ending).open("ab") as file:
            file.write(torn)
    folder.recover()
    assert person.records.session(1).ending == INTERRUPTED
    assert mne.io.read_raw(place.header, preload=True, verbose="ERROR").n_times > 100
    assert not half_deleted.parent.exists()
    assert folder.names() == {ruined: None, person: "Ada"}


def test_a_cue_s_time_is_right_whatever_the_tablet_s_clock_and_the_jitter(monkeypatch):
    viewer, offset = Viewer(), 12345.0
    for step, (down, up) in enumerate([(0.2, 0.01), (0.002, 0.004), (0.01, 0.3)]):
        echo = 100.0 + step
        received = echo + down + offset
        monkeypatch.setattr("time.monotonic", lambda now=echo + down + 0.03 + up: now)
        times = {
            "echo": echo,
            "received": received,
            "shown": received + 0.02,
            "sent": received + 0.03,
        }
        viewer.hear(json.dumps({"stamp": echo, "prompt": step, **times}))
    assert viewer.beat.doubt_s == pytest.approx(0.003)
    assert abs(viewer.beat.shown_at - 102.03) <= viewer.beat.doubt_s
    for text in ("", "[]", "{}", json.dumps({"stamp": 1e9, "prompt": 1, **times})):
        with pytest.raises(ValueError):
            viewer.hear(text)


def test_a_screen_is_never_told_to_use_a_command_line_option():
    message = "It does not answer. Check --board and --port. Or add --no-record. Then go on."
    assert for_screen(message) == (
        "It does not answer. Check the Kit page's board and port. Then go on."
    )
