"""PhysioNet's EEG Motor Movement/Imagery Dataset, fetched through MNE."""

import logging
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import mne
import pooch
import requests
from mne.datasets.eegbci.eegbci import EEGMI_URL
from tqdm import tqdm

from mubridge.checksum import checksum
from mubridge.errors import MubridgeError

PEOPLE, RUNS = range(1, 110), range(1, 15)
IMAGINED_HANDS = (4, 8, 12)
CREDIT = (
    "EEG Motor Movement/Imagery Dataset, PhysioNet. In what you publish, cite Schalk et al., "
    "IEEE TBME 51(6), 2004, and Goldberger et al., Circulation 101(23), 2000."
)
_DATASET_PATH = "files/eegmmidb/1.0.0"  # MNE refuses an address that lacks it
_MB_A_MINUTE = 1.28
_AGAIN = "The files that arrived are kept, and the same command fetches the rest."


class _Run(NamedTuple):
    person: int
    number: int

    @property
    def name(self) -> str:
        return f"S{self.person:03}/S{self.person:03}R{self.number:02}.edf"

    @property
    def megabytes(self) -> float:
        return _MB_A_MINUTE * (1 if self.number <= 2 else 2)


def download(
    folder: str | Path,
    people: Iterable[int] = PEOPLE,
    runs: Iterable[int] = IMAGINED_HANDS,
    *,
    mirror: str | None = None,
    progress: bool = False,
) -> list[Path]:
    """Fetch the runs that `folder` lacks, as `S001/S001R04.edf`. Returns every run's path."""
    folder, address = Path(folder).expanduser(), _address(mirror)
    people, runs = _checked(people, PEOPLE, "people"), _checked(runs, RUNS, "runs")
    wanted = [_Run(person, number) for person in people for number in runs]
    missing = _missing(folder, wanted)
    if missing:
        megabytes = sum(run.megabytes for run in missing)
        with _staging(folder, megabytes) as staging:
            if progress:
                had = len(wanted) - len(missing)
                tqdm.write(
                    f"Fetching {len(missing)} file(s), about {megabytes:,.0f} MB, from {address}"
                    + (f" ({had} more are here already)" if had else ""),
                    sys.stderr,
                )
            interval_s = 0.2 if sys.stderr.isatty() else 10
            with tqdm(missing, unit="file", disable=not progress, mininterval=interval_s) as bar:
                for run in bar:
                    fetched = _fetch(run, address, staging)
                    (folder / run.name).parent.mkdir(exist_ok=True)
                    shutil.move(fetched, folder / run.name)
    return [folder / run.name for run in wanted]


def _address(mirror: str | None) -> str:
    if mirror is None:
        return EEGMI_URL
    if not re.match(r"https?://[^/]", mirror):
        raise MubridgeError(f"--from {mirror} is no web address. Give one that starts https://.")
    return f"{mirror.rstrip('/').removesuffix('/' + _DATASET_PATH)}/{_DATASET_PATH}/"


def _checked(numbers: Iterable[int], known: range, what: str) -> list[int]:
    chosen = list(numbers) if isinstance(numbers, Iterable) else [numbers]
    if not chosen or any(number not in known for number in chosen):
        raise MubridgeError(
            f"The data set's {what} are numbered {known[0]} to {known[-1]}. Give --{what} some "
            "of those numbers."
        )
    return sorted(set(map(int, chosen)))


def _missing(folder: Path, wanted: list[_Run]) -> list[_Run]:
    """MNE would trust any file that has the right name."""
    listed = (files("mne") / "data" / "eegbci_checksums.txt").read_text().split()
    expected = dict(zip(listed[::2], listed[1::2], strict=True))
    for run in wanted:
        # Ours arrive whole or not at all, so this one is somebody's own, and is not replaced.
        if (path := folder / run.name).exists() and checksum(path) != expected[run.name]:
            raise MubridgeError(
                f"{path} is cut short or changed: it does not match PhysioNet's checksum. "
                "Delete it or move it away, and run this again."
            )
    return [run for run in wanted if not (folder / run.name).exists()]


@contextmanager
def _staging(folder: Path, megabytes: float) -> Iterator[str]:
    """A hidden folder for MNE's own layout, while its downloader is kept from talking."""
    log = pooch.get_logger()
    level = log.level
    try:
        log.setLevel(logging.ERROR)
        folder.mkdir(parents=True, exist_ok=True)
        if (free := shutil.disk_usage(folder).free / 1e6) < megabytes:
            raise MubridgeError(
                f"That is about {megabytes:,.0f} MB, and {folder} has room for {free:,.0f}. "
                "Free some space, or ask for fewer --people."
            )
        with tempfile.TemporaryDirectory(".partial", ".", folder) as staging:
            yield staging
    except OSError as error:
        raise MubridgeError(
            f"Cannot write in {folder}: {error.strerror}. Free some space, or give another folder."
        ) from error
    finally:
        log.setLevel(level)


def _fetch(run: _Run, address: str, staging: str) -> Path:
    """MNE tries three times, and checks the checksum."""
    try:
        (path,) = mne.datasets.eegbci.load_data(
            *run, path=staging, update_path=False, base_url=address, verbose="ERROR"
        )
    except requests.HTTPError as error:
        status = "an error" if error.response is None else f"HTTP {error.response.status_code}"
        raise MubridgeError(
            f"{address}{run.name} answers with {status}. Try later, or give another address with "
            f"--from. {_AGAIN}"
        ) from error
    except requests.RequestException as error:
        raise MubridgeError(
            f"Cannot reach {address}, or the connection broke ({type(error).__name__}). Check "
            f"the network and any proxy, or name a mirror with --from. {_AGAIN}"
        ) from error
    except ValueError as error:
        raise MubridgeError(
            f"What {address} sent as {run.name} does not match PhysioNet's checksum, and was "
            f"discarded. Sign in if the network asks for that, or try another --from. {_AGAIN}"
        ) from error
    return Path(path)
