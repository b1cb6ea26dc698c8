"""A bundle run over a recording, through the same pipeline as live."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mubridge.atomic import atomic_write, refuse_bundle_name
from mubridge.decision_log import DecisionLog
from mubridge.errors import MubridgeError
from mubridge.pipeline import Decision, Pipeline
from mubridge_host import reviewing
from mubridge_host.bundles import BundleLike, open_bundle
from mubridge_host.periods import find_periods, match_events
from mubridge_host.progress import bar_if_slow
from mubridge_host.recording import Recording, RecordingLike, was_trained_on
from mubridge_host.scoring import Stretch
from mubridge_host.verdict import assess, budget_of


@dataclass(frozen=True)
class Replay:
    classes: tuple[str, ...]
    decisions: list[Decision]
    summary: dict[str, Any]  #: what `mubridge replay --json` prints

    def save_decisions(self, path: str | Path) -> None:
        refuse_bundle_name(Path(path))
        with atomic_write(Path(path), "w", encoding="utf-8", newline="") as file:
            log = DecisionLog(file, self.classes)
            for decision in self.decisions:
                log.write(decision)


def replay(
    bundle: BundleLike,
    recording: RecordingLike,
    events: Mapping[Any, str] | None = None,
    *,
    trial_seconds: float | None = None,
    audit: bool = False,
    report: str | Path | None = None,
    progress: bool = False,
    **reading: Any,
) -> Replay:
    """Decode a recording. `events` only scores the decisions; it never changes them.

    `reading` holds `montage`, `unit` and the other keywords of `Recording`.
    """
    bundle = open_bundle(bundle)
    if (audit or report) and not events:
        raise MubridgeError("An audit or a report needs the cues. Give --events.")
    if report:
        reviewing.check_report_path(Path(report))
    opened = Recording(recording, **reading)
    source = opened.source(bundle.channels)
    labels = match_events(events or {}, [opened], bundle.classes)
    periods = find_periods(opened, labels, trial_seconds)
    pipeline, decisions = Pipeline(bundle, source.info), []
    with bar_if_slow(opened.samples, "Replaying", progress) as bar:
        for chunk in source.chunks():
            decisions += pipeline.push(chunk)
            bar.update(len(chunk.samples))
    faults = [decision.fault.label for decision in decisions if decision.fault]
    stretches = [Stretch(decisions, periods)]
    summary = {
        "seconds": opened.seconds,
        "hops": len(decisions),
        "valid_hops": sum(decision.probabilities is not None for decision in decisions),
        "faults": {label: faults.count(label) for label in sorted(set(faults))},
        "commands": [{"time_s": d.time_s, "command": d.command} for d in decisions if d.command],
        "trained_on_this": was_trained_on(bundle, opened),
        **dict.fromkeys(("trials", "control", "verdict", "audit")),
    }
    if labels:
        summary |= assess(stretches, bundle.classes, budget_of(bundle))
        if summary["trained_on_this"]:
            summary["verdict"] = None
        if audit or report or reviewing.needs_audit(bundle):
            summary |= reviewing.audited(bundle, [(opened, periods)], summary["verdict"])
    if report:
        runs = [(opened, periods)]
        reviewing.write_report(report, bundle, runs, stretches, summary, "Replay", progress)
    return Replay(bundle.classes, decisions, summary)
