"""Figures that are laid out by hand as plain data.

`chart_png` paints one in a fraction of the time that Matplotlib takes to load, and `chart_figure`
makes a Matplotlib figure of it. Lengths are inches from the top left, and sizes are points.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import ImageColor, ImageFont

from mudflow.core.arrays import Array, Floats
from mudflow.core.short_names import shortened
from mudflow.plots.axis import PlotAxis, Tick, round_step, ticks
from mudflow.plots.style import INK

DPI, CSS_PIXELS_PER_INCH = 170, 110
TEXT_SIZE = 8
HEADER = 0.55  # for the title and the caption
KEY_DOT, KEY_INDENT = 4, 0.11
# By Matplotlib's names: how many corners, and the degrees from upright. A circle has many.
SHAPES = {
    "o": (24, 0),
    "s": (4, 0),
    "D": (4, 45),
    "^": (3, 0),
    "v": (3, 180),
    "p": (5, 0),
    "<": (3, 90),
    ">": (3, 270),
}
_KEY_GAP = 0.22


class Text(NamedTuple):
    """One line. `y` is its middle, and `x` its left, centre or right as `align` is 0, 0.5 or 1.

    A `dot` of that colour and `shape` stands before it.
    """

    x: float
    y: float
    text: str
    size: float = TEXT_SIZE
    align: float = 0.0
    bold: bool = False
    colour: str = INK
    dot: str = ""
    shape: str = "o"


class Dots(NamedTuple):
    """`points` is `(events, 2)`. They lie beneath a panel's other marks."""

    points: Floats
    colour: str
    size: float


class Markers(NamedTuple):
    """Larger and fewer than `Dots`."""

    points: Floats
    colour: str
    size: float
    shape: str = "o"
    opacity: float = 1.0


class Line(NamedTuple):
    points: Floats
    colour: str
    size: float = 0.6


class Bar(NamedTuple):
    x: tuple[float, float]
    y: tuple[float, float]
    colour: str


class Cells(NamedTuple):
    """`(rows, columns, 3)` bytes that fill the panel, from the top."""

    colours: Array

    @classmethod
    def of(cls, levels: Floats, scale: Sequence[str]) -> "Cells":
        """The colours of `scale` are evenly spaced over levels from 0 to 1."""
        stops = np.array([ImageColor.getrgb(stop) for stop in scale])
        parts = [np.interp(levels, np.linspace(0, 1, len(stops)), part) for part in stops.T]
        return cls(np.stack(parts, axis=-1).round().astype(np.uint8))


Mark = Dots | Markers | Line | Bar | Cells | Text


class Ruler(NamedTuple):
    """An axis. `low` is at the left or the bottom. `upright` turns the labels on end."""

    title: str
    low: float
    high: float
    ticks: Sequence[Tick] = ()
    upright: bool = False

    @classmethod
    def of(cls, axis: PlotAxis) -> "Ruler":
        return cls(shortened(axis.title, 30), axis.low, axis.high, ticks(axis))

    @classmethod
    def around(cls, title: str, values: ArrayLike, beneath: float = 0.05) -> "Ruler":
        """Linear, with round numbers. `beneath` is the room under the values, in their spans."""
        finite = np.asarray(values, float)[np.isfinite(values)].tolist() or [0, 1]
        span = round(max(finite) - min(finite), 9)  # less is only rounding
        low, high = min(finite) - (beneath * span or 0.05), max(finite) + (0.05 * span or 0.05)
        step = round_step(high - low, 7)
        digits = max(0, -math.floor(math.log10(step)))
        marked = (n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1))
        texts = {value: f"{value:,.{digits}f}".replace("-", "\N{MINUS SIGN}") for value in marked}
        return cls._labelled(title, low, high, texts)

    @classmethod
    def logarithmic(cls, title: str, least: float, most: float) -> "Ruler":
        """For marks that are placed by their logarithms to base 10."""
        low, high, steps = (
            math.log10(least),
            math.log10(most),
            (1, 2, 5) if most < 150 * least else (1,),
        )
        values = (step * 10.0**n for n in range(math.floor(low), math.ceil(high)) for step in steps)
        texts = {math.log10(each): f"{each:,.10g}" for each in values if least <= each <= most}
        return cls._labelled(title, low, high, texts)

    @classmethod
    def columns(cls, names: Sequence[str], title: str = "") -> "Ruler":
        """Name `n` is at `n + 0.5`."""
        texts = {at + 0.5: name for at, name in enumerate(names)}
        return cls._labelled(title, 0, len(names), texts)._replace(upright=True)

    @classmethod
    def rows(cls, names: Sequence[str], title: str = "") -> "Ruler":
        """Name `n` is at `n + 0.5`, and the first at the top."""
        texts = {at + 0.5: name for at, name in enumerate(names)}
        return cls._labelled(title, max(len(names), 1), 0, texts)

    @classmethod
    def _labelled(cls, title: str, low: float, high: float, texts: Mapping[float, str]) -> "Ruler":
        marks = [Tick((at - low) / (high - low), at, True, text) for at, text in texts.items()]
        return cls(title, low, high, marks)

    def unlabelled(self) -> "Ruler":
        return self._replace(title="", ticks=[t._replace(text="", power="") for t in self.ticks])


class Panel(NamedTuple):
    """`marks` are in the rulers' units. A text among them gets a white halo.

    `grid` names the rulers, "x" or "y", whose ticks run across the panel.
    """

    left: float
    top: float
    width: float
    height: float
    x: Ruler
    y: Ruler
    marks: Sequence[Mark]
    grid: str = ""


class Chart(NamedTuple):
    title: str
    caption: str
    width: float
    height: float
    panels: Sequence[Panel]
    texts: Sequence[Text] = ()

    @property
    def size(self) -> tuple[float, float]:
        """Wide enough for the caption."""
        return max(self.width, text_width(self.caption) + 0.25), self.height


@cache
def font(size: float, bold: bool = False) -> ImageFont.FreeTypeFont:
    """Matplotlib's own, found without importing it."""
    package = find_spec("matplotlib")
    folder = Path(str(package and package.origin)).with_name("mpl-data") / "fonts" / "ttf"
    file = folder / f"DejaVuSans{'-Bold' * bold}.ttf"
    return ImageFont.truetype(file, size * DPI / 72, layout_engine=ImageFont.Layout.BASIC)


def one_line(text: str) -> str:
    return " ".join(text.split())


def text_width(text: str) -> float:
    return font(TEXT_SIZE).getlength(one_line(text)) / DPI


def key_line(colours: Mapping[str, str], centre: float, y: float) -> list[Text]:
    """Named dots, side by side."""
    widths = [text_width(name) + KEY_INDENT + _KEY_GAP for name in colours]
    left = centre - (sum(widths) - _KEY_GAP) / 2 + KEY_INDENT
    named = enumerate(colours.items())
    return [Text(left + sum(widths[:at]), y, name, dot=colour) for at, (name, colour) in named]
