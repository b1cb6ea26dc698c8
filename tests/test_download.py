"""Every test names a mirror on this machine: nothing here may reach PhysioNet."""

import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from kit import mubridge, succeeds
from mubridge.cli import main
from mubridge.errors import MubridgeError
from mubridge_host.cohort import find_people
from mubridge_host.downloading import download

FOUR, EIGHT = "S002/S002R04.edf", "S002/S002R08.edf"


@pytest.fixture
def mirror(data, tmp_path, monkeypatch):
    """Serves the real files. `spoil` maps a name to what is sent in its place."""
    asked, spoil = [], {}

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            self.path = self.path.removeprefix("/files/eegmmidb/1.0.0/")
            asked.append(self.path)
            if self.path not in spoil:
                return super().do_GET()
            status, promised, body = spoil[self.path]
            self.send_response(status)
            self.send_header("Content-Length", str(promised))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: None))
    handler = partial(Handler, directory=data / "eegmmidb")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield SimpleNamespace(url=url, asked=asked, spoil=spoil, server=server)
        server.shutdown()


def held(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.*"))


def test_the_command_lays_out_a_cohort_and_leaves_the_user_s_home_alone(mirror, data, tmp_path):
    (home := tmp_path / "home").mkdir()
    folder = tmp_path / "new/eeg"
    result = mubridge(
        *("download", folder, "--people", "S002", "--runs", "3-4; 8", "--from", mirror.url),
        env={**os.environ, "HOME": str(home)},
        input="",
    )
    assert "3 recording(s) of one person" in succeeds(result)
    assert "Schalk" in result.stdout
    assert result.stderr.startswith("Fetching 3 file(s), about 8 MB")
    assert "3/3" in result.stderr
    assert held(folder) == ["S002/S002R03.edf", FOUR, EIGHT]
    assert (folder / FOUR).read_bytes() == (data / "eegmmidb" / FOUR).read_bytes()
    assert len(find_people(folder)["S002"][""]) == 3
    assert [path for path in home.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((200, 15, b"<p>Sign in.</p>"), "does not match PhysioNet's checksum"),
        ((200, 2_000_000, b"0       "), "the connection broke"),
        ((503, 0, b""), "HTTP 503"),
    ],
)
def test_a_failure_keeps_whole_files_only_and_the_next_try_resumes(
    mirror, tmp_path, answer, message
):
    mirror.spoil[EIGHT] = answer
    with pytest.raises(MubridgeError, match=message):
        download(tmp_path, [2], [4, 8], mirror=mirror.url)
    assert held(tmp_path) == [FOUR]
    mirror.spoil.clear()
    mirror.asked.clear()
    whole = f"{mirror.url}/files/eegmmidb/1.0.0/"
    assert download(tmp_path, [2], [8, 4, 4], mirror=whole) == [tmp_path / FOUR, tmp_path / EIGHT]
    assert mirror.asked == [EIGHT]


def test_without_a_network_it_says_so_unless_nothing_is_missing(mirror, tmp_path):
    download(tmp_path, [2], [4], mirror=mirror.url)
    mirror.server.shutdown()
    mirror.server.server_close()
    assert download(tmp_path, [2], [4], mirror=mirror.url) == [tmp_path / FOUR]
    with pytest.raises(MubridgeError, match=r"Cannot reach http://127.*Check the network"):
        download(tmp_path, [2], [8], mirror=mirror.url)


def test_a_changed_file_is_neither_trusted_nor_replaced(mirror, tmp_path):
    (tmp_path / "S002").mkdir()
    (tmp_path / FOUR).write_bytes(b"my own edit")
    with pytest.raises(MubridgeError, match=r"S002R04\.edf is cut short or changed"):
        download(tmp_path, [2], [4], mirror=mirror.url)
    assert (tmp_path / FOUR).read_bytes() == b"my own edit"


def test_a_disk_that_is_too_small_is_found_first(mirror, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100e6))
    with pytest.raises(MubridgeError, match=r"about 837 MB.*room for 100"):
        download(tmp_path, mirror=mirror.url)
    assert mirror.asked == []


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--people", "0-3", "numbered 1 to 109"),
        ("--people", "5-1", "rising range"),
        ("--people", "1-99999999999", "rising range"),
        ("--runs", "15", "numbered 1 to 14"),
        ("--from", "a/folder", "no web address"),
    ],
)
def test_a_bad_choice_fetches_nothing(mirror, tmp_path, option, value, message):
    arguments = ["download", str(tmp_path / "eeg"), "--from", mirror.url, option, value]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code and message in result.output
    assert mirror.asked == [] and not (tmp_path / "eeg").exists()
