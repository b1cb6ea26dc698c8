"""The confound audit and the HTML report, for `train` and `replay`. Both load slowly, so late."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mubridge import electrodes
from mubridge.bundle import NEEDS_CALIBRATION, USABLE, Bundle
from mubridge_host.periods import Period
from mubridge_host.recording import Recording
from mubridge_host.scoring import Stretch
from mubridge_host.windows import BAND_HZ

Runs = Sequence[tuple[Recording, Sequence[Period]]]


def needs_audit(bundle: Bundle) -> bool:
    """Whether it reads more than the sensorimotor rhythms, or was flagged in training."""
    low, high = bundle.band_hz
    elsewhere = not all(map(electrodes.is_sensorimotor, bundle.channels))
    flagged = (bundle.training.get("audit") or {}).get("flagged", False)
    return flagged or low < BAND_HZ[0] or high > BAND_HZ[1] or elsewhere


def audited(bundle: Bundle, runs: Runs, verdict: Mapping[str, Any] | None) -> dict[str, Any]:
    """`audit`, and the `verdict` in its light: a score that may be the eyes' is not usable."""
    from mubridge_host.audit import audit

    result = audit(bundle, runs)
    if verdict and verdict["verdict"] == USABLE and result["flagged"]:
        reason = f"{verdict['reason']} But the audit finds that this need not come from imagery."
        verdict = {**verdict, "verdict": NEEDS_CALIBRATION, "reason": reason}
    return {"audit": result, "verdict": verdict}


def check_report_path(path: Path) -> None:
    from mubridge_host import report

    report.check_report_path(path)


def write_report(
    path: str | Path,
    bundle: Bundle,
    runs: Runs,
    stretches: Sequence[Stretch],
    summary: Mapping[str, Any],
    title: str,
    progress: bool = False,
) -> None:
    from mubridge_host import report

    report.write_report(path, bundle, runs, stretches, summary, title=title, progress=progress)
