"""How commands print a bundle and its scores."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from mubridge.bundle import Bundle


def print_rows(rows: Iterable[tuple[str, str]]) -> None:
    for label, text in rows:
        click.echo(f"{label:<11}{text}")


def print_scores(summary: Mapping[str, Any], whole_audit: bool = False) -> None:
    from mubridge_host.scoring import describe

    print_rows(describe(summary))
    if audit := summary.get("audit"):
        from mubridge_host.audit import describe_audit

        headline, *details = describe_audit(audit)
        print_rows([("Audit", headline)])
        for line in details if whole_audit or audit["flagged"] else ():
            click.echo(line)


def print_bundle(bundle: "Bundle", output: Path) -> None:
    from mubridge_host.scoring import describe_trials

    training, threshold = bundle.training, bundle.policy.threshold
    click.echo(f"Wrote {output}: {bundle.model} for {', '.join(bundle.classes)}")
    rows = [("Channels", ",".join(bundle.channels))]
    if training.get("people"):
        rows.append(("People", str(training["people"])))
    if training.get("population"):
        rows.append(("Population", training["population"]))
    if budget := training.get("unwanted_per_minute"):
        setting = f"{threshold:.4g}" if threshold else "it never fires, since none is strict enough"
        rows.append(("Threshold", f"{setting}, for a budget of {budget:g} unwanted a minute"))
    if training.get("held_out"):
        rows.append(("Held out", describe_trials(training["held_out"])))
    print_rows(rows)
    print_scores(training)
