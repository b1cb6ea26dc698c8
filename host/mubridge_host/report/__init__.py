"""One self-contained HTML report of a bundle's scores. docs/reports.md lists its parts."""

import math
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup

from mubridge.atomic import atomic_write, check_output
from mubridge.bundle import Bundle
from mubridge.errors import MubridgeError
from mubridge_host.audit import HEADLINES, TITLES
from mubridge_host.periods import Period
from mubridge_host.progress import bar_if_slow
from mubridge_host.recording import Recording
from mubridge_host.report.confusion import confusion
from mubridge_host.report.curve import curve_figure
from mubridge_host.report.pages import render
from mubridge_host.report.patterns import spatial_patterns
from mubridge_host.report.scalp import pattern_figure
from mubridge_host.scoring import READ_AT_SECONDS, Stretch, describe
from mubridge_host.tuning import control_curve

_LEAST_SCALE_DB = 1.0  # a map of next to nothing must look pale


def check_report_path(path: Path) -> None:
    """Refuse, before any long work, a path that a report must not or cannot be written to."""
    check_output(path)
    if path.suffix.lower() == ".mubridge" or zipfile.is_zipfile(path):
        raise MubridgeError(f"A report at {path} could replace a bundle. Give a new .html file.")


def write_report(
    path: str | Path,
    bundle: Bundle,
    runs: Sequence[tuple[Recording, Sequence[Period]]],
    stretches: Sequence[Stretch],
    summary: Mapping[str, Any],
    *,
    title: str,
    progress: bool = False,
) -> None:
    """`stretches` hold held-out or replayed decisions on `runs`, and `summary` their scores."""
    check_report_path(Path(path))
    recordings = [recording for recording, _ in runs]
    control, curve = summary.get("control"), None
    if control and control["cues"]:
        budget = bundle.training.get("unwanted_per_minute")
        curve = curve_figure(control_curve(stretches, bundle), control, budget)

    with bar_if_slow(sum(each.samples for each in recordings), "Reporting", progress) as bar:
        patterns = spatial_patterns(bundle, recordings, stretches, bar.update)

    page = render(
        "report/page.html",
        title=title,
        bundle=bundle,
        recordings=recordings,
        verdict=summary.get("verdict"),
        trained_on_this=summary.get("trained_on_this"),
        headlines=describe({**summary, "verdict": None}),  # the page opens with that
        rows=confusion(stretches, bundle.classes),
        read_at_s=READ_AT_SECONDS,
        patterns=_pattern_figures(bundle, patterns),
        curve=curve,
        audit=summary.get("audit"),
        audit_headlines=HEADLINES,
        probe_titles=TITLES,
    )
    # A file's name need not be valid UTF-8.
    with atomic_write(Path(path), "w", encoding="utf-8", errors="replace") as file:
        file.write(page)


def _pattern_figures(bundle: Bundle, patterns: np.ndarray | None) -> dict[str, Markup]:
    if patterns is None:
        return {}
    limit_db = max(math.ceil(2 * np.abs(patterns).max()) / 2, _LEAST_SCALE_DB)
    return {
        movement: pattern_figure(movement, pattern, bundle.channels, limit_db)
        for movement, pattern in zip(bundle.classes[1:], patterns, strict=True)
    }
