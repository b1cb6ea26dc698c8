"""One page: traces with their events, the spectra, and the whole file at a glance."""

import warnings
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy import signal

from mubridge.atomic import atomic_write
from mubridge.errors import MubridgeError
from mubridge_host.inspection.surveying import LOST, Survey
from mubridge_host.recording import Recording

LONGEST_SECONDS = 120
_SHOWN_HZ = (1.0, 40.0)
_TRACE_HZ = 250  # enough for that band
_SPECTRUM_SECONDS, _SPECTRUM_PIECES, _HIGHEST_HZ = 2, 60, 125
_MOST_NAMED, _MOST_EVENTS = 10, 2000
_FAR_DB = 6
_INK, _POOR = "#1f2d3d", "#d55e00"
_STATES = {  # told apart with any kind of colour vision
    "good": "#e3eef5",
    "noisy": "#e69f00",
    "mains": "#cc79a7",
    "flat": "#0072b2",
    "rail": _POOR,
    LOST: "#777777",
}
_STYLE = {
    "text.parse_math": False,  # a `$` in a name is only a dollar sign
    "font.size": 8,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def save_figure(
    path: Path,
    recording: Recording,
    picks: list[int],
    found: Survey | None,
    start_s: float,
    seconds: float,
) -> None:
    if not 0 <= start_s < recording.seconds or not 0 < seconds <= LONGEST_SECONDS:
        raise MubridgeError(
            f"Cannot draw {seconds:g} s from {start_s:g} s. Give a --start from 0 to under "
            f"{recording.seconds:g}, and --seconds up to {LONGEST_SECONDS}."
        )
    verdicts = {each.pick: each.contact.state for each in found.channels} if found else {}
    poor = [verdicts.get(pick, "good") != "good" for pick in picks]
    names = [
        recording.channels[pick][:16] + (f" ({verdicts[pick]})" if is_poor else "")
        for pick, is_poor in zip(picks, poor, strict=True)
    ]
    with style.context(["default", _STYLE]), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((15, np.clip(3 + 0.16 * len(picks), 7, 48)), layout="constrained")
        figure.suptitle(
            f"{recording.name}: {recording.seconds:.0f} s at {recording.rate_hz:g} Hz", size=11
        )
        grid = figure.add_gridspec(2, 2, width_ratios=(2, 1), height_ratios=_heights(len(picks)))
        traces = figure.add_subplot(grid[:, 0])
        _draw_traces(traces, recording, picks, poor, start_s, seconds)
        _name_rows(traces, names, poor)
        _draw_spectra(figure.add_subplot(grid[0, 1]), recording, picks, names, poor)
        if found:
            _draw_overview(figure.add_subplot(grid[1, 1]), recording, picks, found)
        with atomic_write(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=110)


def _heights(channels: int) -> tuple[float, float]:
    return 3.5, max(2.5, 0.13 * channels)


def _name_rows(ax: Axes, names: list[str], poor: list[bool]) -> None:
    ax.set_yticks(range(len(names)), names)
    for label, is_poor in zip(ax.get_yticklabels(), poor, strict=True):
        label.set_color(_POOR if is_poor else _INK)


def _read_thinned(
    recording: Recording, picks: list[int], start: int, stop: int, step: int
) -> np.ndarray:
    """The mean of every `step` samples, so that a fast file takes no more memory."""
    parts, pending = [], np.empty((0, len(picks)))
    for block in recording.blocks(picks, start, stop):
        pending = np.concatenate([pending, block])
        whole = len(pending) // step
        parts.append(pending[: whole * step].reshape(whole, step, len(picks)).mean(axis=1))
        pending = pending[whole * step :]
    return np.concatenate(parts)


def _filtered(samples: np.ndarray, rate_hz: float) -> np.ndarray:
    """Lost samples stay blank."""
    high_hz = min(_SHOWN_HZ[1], 0.45 * rate_hz)
    low_hz, stop_hz = min(_SHOWN_HZ[0], high_hz / 4), min(1.2 * high_hz, 0.49 * rate_hz)
    high_pass = signal.butter(2, low_hz, "highpass", fs=rate_hz, output="sos")
    low_pass = signal.cheby2(10, 40, stop_hz, fs=rate_hz, output="sos")  # mains must not get by
    sections = np.vstack([np.asarray(high_pass), np.asarray(low_pass)])
    index, shown = np.arange(len(samples)), np.full_like(samples, np.nan)
    for column, row in enumerate(samples.T):
        if (known := np.isfinite(row)).sum() > 1:
            bridged = np.interp(index, index[known], row[known] - row[known][0])
            filtered = signal.sosfiltfilt(sections, bridged, padtype="even", padlen=len(row) - 1)
            shown[known, column] = filtered[known]
    return shown


def _round_up(value: float) -> float:
    decade = 10 ** np.floor(np.log10(value))
    return next(step * decade for step in (1, 1.5, 2, 3, 5, 7, 10) if step * decade >= value)


def _draw_traces(
    ax: Axes,
    recording: Recording,
    picks: list[int],
    poor: list[bool],
    start_s: float,
    seconds: float,
) -> None:
    rate_hz = recording.rate_hz
    step, margin = max(1, int(rate_hz / _TRACE_HZ)), round(2 * rate_hz)  # for the filter's ends
    end_s = min(start_s + seconds, recording.seconds)
    first = max(0, int(start_s * rate_hz) - margin)
    stop = min(recording.samples, int(end_s * rate_hz) + margin)
    shown = _filtered(_read_thinned(recording, picks, first, stop, step), rate_hz / step)
    times_s = (first + step * np.arange(len(shown)) + (step - 1) / 2) / rate_hz
    inside = (times_s >= start_s) & (times_s <= end_s)
    shown, times_s = shown[inside], times_s[inside]
    sizes = [np.percentile(np.abs(r[np.isfinite(r)]), 90) for r in shown.T if np.isfinite(r).any()]
    apart_uv = _round_up(4 * float(np.median([size for size in sizes if size > 0] or 25)))
    for row, (trace, is_poor) in enumerate(zip(shown.T, poor, strict=True)):
        reach = 0.5 if is_poor else 2  # a loose electrode must not hide its neighbours
        heights = row - np.clip(trace / apart_uv, -reach, reach)
        ax.plot(times_s, heights, color=_POOR if is_poor else _INK, linewidth=0.5)
    _draw_events(ax, recording, start_s, end_s)
    ax.set(xlim=(start_s, end_s), ylim=(len(picks), -1), xlabel="Seconds")
    band = f"{_SHOWN_HZ[0]:g}-{min(_SHOWN_HZ[1], 0.45 * rate_hz):g} Hz"
    ax.set_title(f"Traces, {band}; rows are {apart_uv:g} µV apart", pad=16)


def _draw_events(ax: Axes, recording: Recording, start_s: float, end_s: float) -> None:
    labels = sorted({event.label for event in recording.events})
    colours = {label: f"C{index % 10}" for index, label in enumerate(labels)}
    events = [
        e for e in recording.events if e.onset_s < end_s and e.onset_s + e.duration_s >= start_s
    ]
    cues = [event for event in events if not event.is_bad][:_MOST_EVENTS]
    for event in [event for event in events if event.is_bad][:_MOST_EVENTS]:
        ax.axvspan(event.onset_s, event.onset_s + event.duration_s, color=_STATES[LOST], alpha=0.3)
    place = ax.get_xaxis_transform()
    ax.vlines(
        [e.onset_s for e in cues], 0, 1, [colours[e.label] for e in cues], lw=1, transform=place
    )
    free_s = start_s
    for onset_s, together in groupby(cues, attrgetter("onset_s")):
        if onset_s >= free_s:  # where labels would collide, the first one stays
            here = [event.label for event in together]
            text = "+".join(label.rpartition("/")[2] for label in here)[:20]
            colour = colours[here[0]] if len(here) == 1 else _INK
            label = ax.text(onset_s, 1.002, text, color=colour, va="bottom", transform=place)
            label.set_in_layout(False)
            free_s = onset_s + (len(text) + 1) * (end_s - start_s) / 130


def _draw_spectra(
    ax: Axes, recording: Recording, picks: list[int], names: list[str], poor: list[bool]
) -> None:
    size = min(recording.samples, round(_SPECTRUM_SECONDS * recording.rate_hz))
    count = min(_SPECTRUM_PIECES, 2 * recording.samples // size - 1)
    hertz = np.fft.rfftfreq(size, 1 / recording.rate_hz)
    kept = (hertz >= 1) & (hertz <= _HIGHEST_HZ) & (hertz < recording.rate_hz / 2)
    pieces = []
    for first in np.linspace(0, recording.samples - size, count).astype(int).tolist():
        samples = np.concatenate(list(recording.blocks(picks, first, first + size)))
        power = signal.periodogram(samples.T, recording.rate_hz, "hann")[1]
        pieces.append(power[:, kept])
    # The median of such estimates is ln 2 of their mean, and artefacts hardly move it.
    middle = np.ma.median(np.ma.masked_invalid(pieces), axis=0).filled(np.nan)
    decibels = 10 * np.log10(middle / (np.log(2) if count > 1 else 1))
    decibels[middle < 1e-12 * np.nan_to_num(middle).max(initial=0)] = np.nan  # a stuck channel
    named = _worth_naming(decibels, poor)
    for index, row in enumerate(decibels):
        look: dict[str, Any] = {"color": _INK, "linewidth": 0.4, "alpha": 0.3}
        if index in named:
            look = {"color": f"C{named.index(index)}", "linewidth": 0.9, "label": names[index]}
        ax.plot(hertz[kept], row, zorder=2 + (index in named), **look)
    if named:
        ax.legend(ncols=3, fontsize=7, frameon=False, loc="upper right")
        ax.margins(y=0.2)
    ax.margins(x=0)
    ax.grid(color="#e5e5e5")
    ax.set(title="Median spectra of the whole file", xlabel="Hz", ylabel="dB against 1 µV²/Hz")


def _worth_naming(decibels: np.ndarray, poor: list[bool]) -> list[int]:
    """All of a few channels. Of many, the poor ones, and those that stand far from the rest."""
    drawn = np.flatnonzero(np.isfinite(decibels).any(axis=1)).tolist()
    if len(drawn) <= _MOST_NAMED:
        return drawn
    known = np.ma.masked_invalid(decibels)
    away = np.abs(known - np.ma.median(known, axis=0)).mean(axis=1).filled(0)
    odd = [index for index in drawn if poor[index] or away[index] > _FAR_DB]
    return sorted(sorted(odd, key=lambda index: -away[index])[:_MOST_NAMED])


def _draw_overview(ax: Axes, recording: Recording, picks: list[int], found: Survey) -> None:
    states = {channel.pick: channel.states for channel in found.channels}
    codes = [[list(_STATES).index(state) for state in states[pick]] for pick in picks]
    edges_s, colours = [*found.moments_s, recording.seconds], ListedColormap([*_STATES.values()])
    rows = np.arange(len(picks) + 1) - 0.5
    ax.pcolormesh(edges_s, rows, codes, cmap=colours, vmin=0, vmax=len(_STATES), rasterized=True)
    height = max(1, len(picks) / 25)
    top = -0.5 - 1.3 * height
    ax.fill_between(found.hops_s, top, top + height, found.valid.tolist(), color="#009e73", lw=0)
    names = [recording.channels[pick][:16] for pick in picks]
    ax.set_yticks([top + height / 2, *range(len(picks))], ["guard", *names], size=7)
    ax.set(xlim=(0, recording.seconds), ylim=(len(picks) - 0.5, top), xlabel="Seconds")
    sampled = f", from {found.stretches} stretches" if found.stretches > 1 else ""
    ax.set_title(f"The whole file{sampled}: the guard accepts {found.accepted:.0%}")
    keys = [Patch(color=c, label=s) for s, c in {"accepted": "#009e73", **_STATES}.items()]
    ax.legend(
        handles=keys,
        ncols=len(keys),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=4,
        frameon=False,
        fontsize=7,
        handlelength=1,
        columnspacing=1,
    )
