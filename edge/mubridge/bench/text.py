"""Results for the terminal."""

from collections.abc import Iterator, Sequence

from mubridge.bench import wording
from mubridge.bench.figures import Entry, tabulate, tag
from mubridge.bench.result import Result, Timing

_HEADINGS = ["p50", "95% interval", "p99", "worst", "hops", ""]


def to_text(results: Sequence[Result]) -> str:
    several, lines = len(results) > 1, []
    for index, result in enumerate(results):
        lines.append(f"{f'{tag(index)}: ' * several}{result.bundle} ({wording.title(result)})")
        lines += [f"  {name}: {text}" for name, text in wording.conditions(result).items()]
        lines += [*(f"  Note: {caveat}" for caveat in wording.caveats(result)), ""]
    for section, rows in tabulate(results).items():
        origins = {entry.figure.origin for row in rows for entry in row}
        mixed = len(origins) > 1
        lines.append(section.title + ("" if mixed else f" ({origins.pop()})"))
        timed = [row for row in rows if isinstance(row[0].figure.value, Timing)]
        if timed:
            heading = ["", *[""] * several, *_HEADINGS, ""]
            lines += _aligned([heading, *_cells(timed, several, mixed)], 5 + several)
        lines += [*_aligned(list(_cells(rows[len(timed) :], several, mixed)), 1 + several), ""]
    lines.append(wording.ABOUT_INTERVALS)
    if wording.any_unbounded(results):
        lines.append(wording.ABOUT_TOO_FEW)
    return "\n".join(lines)


def _cells(rows: Sequence[Sequence[Entry]], several: bool, mixed: bool) -> Iterator[list[str]]:
    for row in rows:
        for place, (index, figure) in enumerate(row):
            value = figure.value
            if isinstance(value, Timing):
                cells = [wording.number(value.p50), wording.span(value.p50_interval)]
                cells += [wording.p99(value), wording.number(value.worst), str(value.count)]
            else:
                cells = [wording.number(value)]
            remark = "  ".join(filter(None, (figure.origin * mixed, wording.ratio(figure))))
            yield [
                "" if place else figure.label,
                *[tag(index)] * several,
                *cells,
                figure.unit,
                remark,
            ]


def _aligned(table: Sequence[Sequence[str]], numbers: int) -> Iterator[str]:
    """That many columns after the first are set to the right."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        cells = (
            cell.rjust(width) if 0 < place <= numbers else cell.ljust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        yield ("  " + "  ".join(cells)).rstrip()
