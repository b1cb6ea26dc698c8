"""Matplotlib figures as SVG that can sit inside a page."""

import re
import warnings
from collections.abc import Callable
from io import StringIO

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


def inline(draw: Callable[[Figure], None], inches: tuple[float, float], label: str) -> Markup:
    """What `draw` puts on a new figure. `label` describes it, and must differ between figures."""
    text = StringIO()
    with style.context(["default", {**_STYLE, "svg.hashsalt": label}]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(inches, layout="constrained")
        draw(figure)
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    body = text.getvalue().partition("<svg")[2].partition(">")[2]
    body = re.sub(r'<g id="[^"]*"', "<g", body)  # every figure numbers its groups alike
    opening = Markup('<svg role="img" aria-label="{}" viewBox="0 0 {:g} {:g}">')
    return opening.format(label, 72 * inches[0], 72 * inches[1]) + Markup(body)
