"""How commands print a bundle and its scores."""

from collections.abc import Iterable, Iterator, Mapping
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


def _cleaning_rows(bundle: "Bundle") -> Iterator[tuple[str, str]]:
    done = bundle.training.get("cleaning", {})

    def reasons(key: str) -> str:
        return ", ".join(f"{name} ({reason})" for name, reason in done[key].items())

    if set(bundle.channels) != set(bundle.model_channels):
        yield "Needs", f"{len(bundle.channels)} electrodes: {','.join(bundle.channels)}"
    if done.get("left_out"):
        yield "Left out", reasons("left_out")
    if "interpolated" in done:
        yield "Rebuilt", reasons("interpolated") or "nothing: no channel that it needs is bad"
    if ica := done.get("ica"):
        removed = " and ".join(f"{n} {kind}" for kind, n in sorted(ica["removed"].items()))
        blind = "" if ica["sees_eyes"] else "; finding the eyes takes a frontal electrode or EOG"
        yield "ICA", f"removed {removed or 'none'} of {ica['components']} components{blind}"
    if reference := done.get("reference"):
        yield "Reference", reference if isinstance(reference, str) else ",".join(reference)
    if bundle.wavelet:
        yield "Wavelet", f"Coiflet-5, {bundle.wavelet.levels} levels, on each window"


def print_bundle(bundle: "Bundle", output: Path) -> None:
    training, threshold = bundle.training, bundle.policy.threshold
    click.echo(f"Wrote {output}: {bundle.model} for {', '.join(bundle.classes)}")
    rows = [("Channels", ",".join(bundle.model_channels)), *_cleaning_rows(bundle)]
    if training.get("people"):
        rows.append(("People", str(training["people"])))
    if training.get("population"):
        rows.append(("Population", training["population"]))
    if budget := training.get("unwanted_per_minute"):
        setting = f"{threshold:.4g}" if threshold else "it never fires, since none is strict enough"
        rows.append(("Threshold", f"{setting}, for a budget of {budget:g} unwanted a minute"))
    print_rows(rows)
    if "held_out" in training:  # without scores, MNE need not load
        from mubridge_host.scoring import describe_trials

        if trials := training["held_out"]:
            print_rows([("Held out", describe_trials(trials))])
        print_scores(training)
