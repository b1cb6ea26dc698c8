"""Matplotlib figures as SVG that can sit inside a page."""

import re
import warnings
from collections.abc import Callable
from io import StringIO
from typing import Literal

from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure

_STYLE = {
    "svg.fonttype": "none",  # text stays text, in any script that the reader's fonts have
    "text.parse_math": False,  # a `$` in a name is only a dollar sign
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def inline(
    draw: Callable[[Figure], None],
    inches: tuple[float, float],
    label: str,
    layout: Literal["constrained"] | None = "constrained",
) -> Markup:
    """What `draw` puts on a new figure. `label` describes it, and must differ between figures."""
    text = StringIO()
    with style.context(["default", {**_STYLE, "svg.hashsalt": label}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(inches, layout=layout)
        draw(figure)
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    body = text.getvalue().partition("<svg")[2].partition(">")[2]
    body = re.sub(r'<g id="[^"]*"', "<g", body)  # every figure numbers its groups alike
    opening = Markup('<svg role="img" aria-label="{}" viewBox="0 0 {:g} {:g}">')
    return opening.format(label, 72 * inches[0], 72 * inches[1]) + Markup(body)


def standalone(svg: Markup) -> str:
    """An inline figure as a file of its own, with the size at which it was drawn."""
    width, height = re.findall(r'viewBox="0 0 (\S+) (\S+)"', svg)[0]
    spaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f'<svg {spaces} width="{width}pt" height="{height}pt"{str(svg).removeprefix("<svg")}'
