"""What the figures share: a plain look, colours, and names that stay text."""

from collections.abc import Sequence

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

INK = "#222222"
FAINT = "#e4e4e4"
GREY = "#8a8a8a"
TEXT_SIZE = 8
ROW_INCHES = 0.2
# Okabe and Ito's colours, which stay apart for colour-blind readers, then more for long lists.
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c564b"]
_COLOURS += [to_hex(colormaps["tab20b"](index)) for index in range(0, 20, 2)]
_MARKERS = "osD^vP<X>"


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def marker(index: int) -> str:
    return _MARKERS[index % len(_MARKERS)]


def literal(text: str) -> str:
    """Matplotlib reads what lies between two dollar signs as a formula."""
    return " ".join(text.split()).replace("$", r"\$")


def new_figure(width: float, height: float, title: str, caption: str) -> Figure:
    """`height` is for the plots: room is added for the title and the line beneath it."""
    header = 0.55
    figure = Figure((width, height + header), facecolor="white")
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
