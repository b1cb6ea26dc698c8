"""Every kind of TOML file that users write, as they write it."""

import io
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kit import ROOT
from mubridge import MubridgeError
from mubridge.service.settings import Settings as KitSettings
from mubridge.toml_file import read_toml
from mubridge_host.controller.config_file import read_config
from mubridge_host.station.protocol import SHIPPED, Protocol
from mubridge_host.station.store.settings import Settings as StationSettings

KINDS = {
    "hand": (ROOT / "firmware/examples/pico-2-w-two-hands.toml", read_config),
    "chair": (ROOT / "firmware/examples/esp32-chair-proportional.toml", read_config),
    "protocol": (SHIPPED / "passive.toml", Protocol.load),
    "station": (ROOT / "tests/stored/station-1/settings.toml", StationSettings.load),
    "kit": (ROOT / "tests/stored/kit-1/settings.toml", KitSettings().with_file),
}


def each_line(pattern, replacement):
    return lambda text: re.sub(pattern, replacement, text, flags=re.MULTILINE)


SLIPS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n \t\n\n"),
    "capital names": each_line(r"^\[?\w+", lambda found: found[0].upper()),
    "capital words": each_line(r'^(board|task|kind) = "[^"]*', lambda found: found[0].upper()),
    "capital truth": each_line(r"= (true|false)$", lambda found: found[0].title()),
    "title rows": lambda text: "Ward 3, Zoë's kit (March)\n=====\n\n" + text,
    "decimal commas": each_line(r"= (\d+)(?:\.(\d))?$", lambda m: f"= {m[1]},{m[2] or 0}"),
}


def all_at_once(text):
    for name in ("title rows", "decimal commas", "capital truth", "capital names", "crlf"):
        text = SLIPS[name](text)
    return "\ufeff" + text


@pytest.fixture
def read(tmp_path):
    def read(kind, text):
        (tmp_path / "a.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return KINDS[kind][1](tmp_path / "a.toml")

    return read


@pytest.mark.parametrize("kind", KINDS)
def test_slips_that_mean_one_thing_give_the_clean_result(read, kind):
    clean = KINDS[kind][0].read_text()
    for name, slip in {**SLIPS, "all": all_at_once}.items():
        assert read(kind, slip(clean)) == read(kind, clean), name


def test_mending_leaves_text_and_lists_alone():
    typed = b'Notes\na = 3,25 # b = TRUE\nb = "c = 1,5"\nc = [1,5]\nd = FALSE'
    found = read_toml(io.BytesIO(typed), "a", []).unwrap()
    assert found == {"a": 3.25, "b": "c = 1,5", "c": [1, 5], "d": False}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("keep_free_mb = 1,500", "no mark for thousands"),
        ("keep_free_mb = 500 MB", "without its unit"),
        ("keep_free_mb: 500", "name = value"),
        ("keep_free_mb =", "Give it a value"),
        ("keep free mb = 500", "_ for each space"),
        ("subject = ann", "text in quotes"),
        ("subject = \u201cann\u201d", "straight quotes"),
        ("subject\u00a0= 'ann'", "no-break space"),
        ('montage = ["C3"; "C4"]', "Write a list like"),
        ('port = "\\dev\\x"', "single quotes"),
        ("[kit", "section's name"),
        ("More settings", "start a remark with #"),
    ],
)
def test_any_other_mistake_gets_its_line_and_its_remedy(read, line, remedy, ending):
    lines = ["My kit", *["# remark"] * 40, "format = 1", line, "record = true", ""]
    with pytest.raises(MubridgeError, match=rf"a\.toml is not TOML at line 43, .*{remedy}"):
        read("kit", ending.join(lines))


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("kit", "Record false\nformat = 1", "line 1, 'Record false'"),
        ("kit", "recrod: false\nformat = 1", "line 1"),
        ("station", "# mine\nlink virtual\nformat = 1", "line 2"),
        ("protocol", "stop early no\ntitle = 'a'", "line 1"),
        ("hand", "board pico-w\nformat = 1", "line 1"),
        ("station", "Only a title", "line 1"),
        (
            "kit",
            "record = true\nrecord = false\n\n",
            '"record" already exists. Give each name once',
        ),
        ("kit", 'montage = ["C3",\n"C4"\nrecord = true', "line 3.*Close the list"),
        ("protocol", "\n\ntitle = 'Zoë'".encode("cp1252"), "at line 3. Save it as .* UTF-8"),
        ("kit", "montage = " + "[" * 50_000, "not TOML"),
        ("kit", " " * 99_000 + "x", "not TOML"),
    ],
    ids=range(11),
)
def test_a_broken_setting_is_never_taken_for_a_title_or_a_default(read, kind, text, message):
    with pytest.raises(MubridgeError, match=message):
        read(kind, text)


def test_the_station_keeps_a_title_when_it_saves(tmp_path):
    (path := tmp_path / "settings.toml").write_text("Ward 3\nboard = 'cyton'\n")
    StationSettings(board="cyton-daisy").save(path)
    assert path.read_text().startswith("# Ward 3\n")
    assert StationSettings.load(path).board == "cyton-daisy"


PIECES = [*"[]{}=,.\"'#\\\n\r -_0", "", "nan", "1e999", "2026-13-01", "[[link]]", "a.b", "\0", "٣"]


@settings(max_examples=300)
@given(
    kind=st.sampled_from(list(KINDS)),
    edits=st.lists(
        st.tuples(st.integers(0, 2000), st.integers(0, 6), st.sampled_from(PIECES)),
        min_size=1,
        max_size=3,
    ),
)
def test_any_edit_is_read_or_explained_in_one_line(read, kind, edits):
    text = KINDS[kind][0].read_text()
    for place, length, piece in edits:
        place %= len(text)
        text = text[:place] + piece + text[place + length :]
    try:
        assert read(kind, text)
    except MubridgeError as error:
        assert "\n" not in str(error)
