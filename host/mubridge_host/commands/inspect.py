import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from mubridge.commands import options
from mubridge_host.commands import options as host_options
from mubridge_host.commands.printing import print_rows

_MOST_LABELS = 100
_COLUMNS = {
    "level_uv": "Level uV",
    "mains_uv": "Mains uV",
    "offset_uv": "Offset uV",
    "railed": "Railed",
    "flat": "Flat",
    "noisy": "Noisy",
    "lost": "Lost",
}


@click.command()
@click.argument("file", type=options.FILE)
@click.option(
    "--channels",
    metavar="A,B,...",
    callback=options.parse_names,
    help="The channels that the guard reads and the plot draws.  "
    "[default: the guard reads those that train would, and the plot draws all]",
)
@click.option(
    "--plot", type=options.FILE, metavar="OUT.png|svg|pdf", help="Draw traces and spectra."
)
@click.option("--start", "start_s", type=float, default=0, help="The traces' first second.")
@click.option("--seconds", type=float, default=20, show_default=True, help="The traces' length.")
@host_options.reading
@options.as_json
def inspect(file: Path, as_json: bool, **settings: Any) -> None:
    """Show a recording's channels, rate, events and signal quality."""
    from mubridge_host import inspection

    found = inspection.inspect(file, **settings)
    if as_json:
        click.echo(json.dumps(found, indent=2, allow_nan=False))
        return
    print_rows(_contents(found))
    if quality := found["quality"]:
        click.echo("\n".join(["", *_table(quality["channels"]), ""]))
        print_rows(_verdicts(quality, found["seconds"]))
    print_rows(("Warning", warning) for warning in found["warnings"])
    if settings["plot"]:
        click.echo(f"Wrote {settings['plot']}")


def _percent(share: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if share is None:
        return "-"
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def _microvolts(value: float) -> str:
    return f"{value:.1g}" if abs(value) >= 1e8 else f"{value:.{int(abs(value) < 100)}f}"


def _short(label: str) -> str:
    """A marker can hold a whole document, or codes that a terminal would obey."""
    return "".join(filter(str.isprintable, label[:80])) + "..." * (len(label) > 80)


def _contents(found: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield "Length", "{seconds:.1f} s: {samples} samples at {rate_hz:g} Hz".format_map(found)
    yield "Channels", f"{len(found['channels'])}: {', '.join(found['channels'])}"
    yield "Motor", ", ".join(found["sensorimotor"]) or "none named"
    for key, label in (("eog", "EOG"), ("ecg", "ECG"), ("marked_bad", "Marked bad")):
        if found[key]:
            yield label, ", ".join(found[key])
    counts = [f"{_short(label)} ({count})" for label, count in found["events"].items()]
    if len(counts) > _MOST_LABELS:
        counts[_MOST_LABELS:] = [f"and {len(counts) - _MOST_LABELS} more, which --json lists"]
    yield "Events", ", ".join(counts) or "none"


def _table(channels: list[dict[str, Any]]) -> Iterator[str]:
    width = max(len("Channel"), *(len(channel["name"]) for channel in channels))
    rows = [("Channel", list(_COLUMNS.values()), "Verdict")]
    for channel in channels:
        cells = [(_microvolts if "_uv" in key else _percent)(channel[key]) for key in _COLUMNS]
        rows.append((channel["name"], cells, channel["verdict"]))
    for name, cells, verdict in rows:
        padded = map(str.rjust, cells, (max(7, len(title) + 2) for title in _COLUMNS.values()))
        yield f"{name:<{width}}{''.join(padded)}  {verdict}"


def _verdicts(quality: Mapping[str, Any], seconds: float) -> Iterator[tuple[str, str]]:
    if quality["sampled"]:
        read = f"{quality['seconds']:.0f} of the {seconds:.0f} s"
        yield "Sampled", f"The file is long, so these figures are from {read}, evenly spread."
    yield "Electrodes", quality["summary"]
    if quality["lost"]:
        yield "Lost", f"{_percent(quality['lost'])} of the samples are missing or marked as bad."
    guard = quality["guard"]
    everything = len(guard["channels"]) == len(quality["channels"])
    names = "all channels" if everything else ", ".join(guard["channels"])
    yield "Guard", f"Live, it would accept {_percent(guard['accepted'])} of the time on {names}."
    if (share := guard["accepted_without_poor"]) is not None:
        yield "", f"On only the good ones, which --channels can name, {_percent(share)}."
    if guard["faults"]:
        shares = ", ".join(f"{name} {_percent(share)}" for name, share in guard["faults"].items())
        yield "Faults", f"{shares}. {guard['advice']}"
