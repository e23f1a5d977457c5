"""What Matplotlib figures share: a plain look, ticks, and names that stay text.

Figures are built without pyplot, so they touch no global state.
"""

import io
import warnings
from collections.abc import Mapping, Sequence
from itertools import cycle, islice

from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import TICKDOWN, TICKLEFT

from mudflow.core.short_names import shortened
from mudflow.plots.axis import PlotAxis, ticks
from mudflow.plots.chart import CSS_PIXELS_PER_INCH, DPI
from mudflow.plots.style import COLOURS, FAINT, GREY, INK

TEXT_SIZE = 8
ROW_INCHES = 0.2
_MOST_IN_KEY = 18
_UNDATED: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


class NotebookFigure(Figure):
    """Shows itself in a notebook, even if pyplot was never imported there."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        png = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            self.savefig(png, format="png", dpi=DPI)
        return png.getvalue(), {"width": round(self.get_figwidth() * CSS_PIXELS_PER_INCH)}


def vector_file(figure: Figure, kind: str) -> bytes:
    """As `pdf` or `svg`, with text that an editor can change. The same figure, the same bytes."""
    file = io.BytesIO()
    editable = rc_context({"svg.fonttype": "none", "pdf.fonttype": 42, "svg.hashsalt": "mudflow"})
    with editable, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(file, format=kind, dpi=300, metadata=_UNDATED[kind])
    return file.getvalue()


def key_dot(colour: str) -> Line2D:
    return Line2D([], [], color=colour, marker="o", ms=4, lw=0)


def add_side_key(axes: Axes, colours: Mapping[str, str]) -> None:
    """Named dots to the right of a plot: as many as there is room for."""
    shown = dict(islice(colours.items(), _MOST_IN_KEY))
    dots, names = list(map(key_dot, shown.values())), [literal(shortened(n, 26)) for n in shown]
    if rest := len(colours) - len(shown):
        dots, names = [*dots, key_dot("none")], [*names, f"and {rest:,} more"]
    look = {"fontsize": TEXT_SIZE - 1, "frameon": False, "handletextpad": 0, "labelspacing": 0.15}
    axes.legend(dots, names, loc="upper left", bbox_to_anchor=(1, 1), borderaxespad=0, **look)


def distinct_colours(count: int) -> list[str]:
    """They repeat after 48."""
    further = [to_hex(colormaps[name](at)) for name in ("tab20b", "tab20c") for at in range(20)]
    return list(islice(cycle([*COLOURS, *further[1::2], *further[::2]]), count))


def literal(text: str) -> str:
    """Matplotlib reads what lies between two dollar signs as a formula."""
    return " ".join(text.split()).replace("$", r"\$")


def new_figure(width: float, height: float, title: str, caption: str) -> Figure:
    """`height` is for the plots: room is added for the title and the line beneath it."""
    header = 0.55
    figure = NotebookFigure((width, height + header), facecolor="white")
    share = height / (height + header)
    figure.set_layout_engine("constrained", rect=(0, 0, 1, share), w_pad=0.08, h_pad=0.06)
    for text, inches_down, look in (
        (title, 0.1, {"size": TEXT_SIZE + 3, "weight": "bold", "color": INK}),
        (caption, 0.33, {"size": TEXT_SIZE, "color": "#555555"}),
    ):
        figure.text(0.1 / width, 1 - inches_down / (height + header), literal(text), look, va="top")
    return figure


def tidy(axes: Axes, x: str = "", y: str = "", title: str = "", grid: str = "") -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(which="both", labelsize=TEXT_SIZE, color=GREY, labelcolor=INK)
    axes.set_xlabel(literal(x), size=TEXT_SIZE + 0.5, color=INK)
    axes.set_ylabel(literal(y), size=TEXT_SIZE + 0.5, color=INK)
    axes.set_title(literal(title), size=TEXT_SIZE + 1, color=INK, loc="left")
    axes.set_axisbelow(True)
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        if name in grid:
            axis.grid(color=FAINT, linewidth=0.6)


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Row 0 is at the top."""
    axes.set_yticks(range(len(names)), [literal(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def set_ticks(drawn: Axis, axis: PlotAxis) -> None:
    """For an axis whose data are positions on `axis.scale`."""
    span = axis.high - axis.low
    major, minor = ([t for t in ticks(axis) if t.major == wanted] for wanted in (True, False))
    labels = [rf"$\mathdefault{{{t.text}^{{{t.power}}}}}$" if t.power else t.text for t in major]
    drawn.set_ticks([axis.low + span * tick.place for tick in major], labels)
    # One line of marks, since Matplotlib's own minor ticks cost more than all the rest of a plot.
    places, edge, axes = [axis.low + span * t.place for t in minor], [0] * len(minor), drawn.axes
    if drawn is axes.xaxis:
        marks, shape = Line2D(places, edge, transform=axes.get_xaxis_transform()), TICKDOWN
    else:
        marks, shape = Line2D(edge, places, transform=axes.get_yaxis_transform()), TICKLEFT
    marks.set(marker=shape, color=GREY, ls="none", ms=2, mew=0.6, clip_on=False, in_layout=False)
    axes.add_artist(marks)
