"""How fast bundles run on this computer. docs/benchmarking.md describes the figures."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mubridge.bench.devices import Attached
from mubridge.bench.measuring import measure_all
from mubridge.bench.result import Result
from mubridge.bench.stored import read_results, to_json
from mubridge.bench.workload import Workload
from mubridge.bundle import locate

_ZIP_START = b"PK"


def measure(path: str | Path, seconds: float = 10.0) -> dict[str, Any]:
    """What `mubridge bench --json` prints for one bundle."""
    return json.loads(to_json(measure_all([Workload.open(path)], seconds)))


def compare(
    paths: Sequence[Path],
    seconds: float,
    load: int = 0,
    attached: Attached | None = None,
    progress: bool = False,
) -> list[Result]:
    """Measure each bundle and read each earlier result, in the order given."""
    opened: list[Workload | Result] = []
    for path in paths:
        opened += [Workload.open(path)] if is_bundle(path) else read_results(path)
    workloads = [each for each in opened if isinstance(each, Workload)]
    measured = iter(measure_all(workloads, seconds, load, attached, progress) if workloads else ())
    return [next(measured) if isinstance(each, Workload) else each for each in opened]


def is_bundle(path: Path) -> bool:
    """By its name if that tells, since a damaged one should be called what it was meant to be."""
    file = locate(path)
    if file.suffix.lower() == ".mubridge" or not file.is_file():
        return file.suffix.lower() != ".json"
    with file.open("rb") as opened:
        return opened.read(len(_ZIP_START)) == _ZIP_START
