"""A dot per sample: groups side by side with a line per donor, or a curve over dose or time."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from mudflow.comparison import wording
from mudflow.comparison.design import Design
from mudflow.comparison.outcome import Compared
from mudflow.comparison.testing import LEVEL
from mudflow.core.arrays import Floats
from mudflow.core.short_names import shortened
from mudflow.plots.drawing import TEXT_SIZE, literal, new_figure, tidy
from mudflow.plots.style import GREY, INK, REST, colour

_MOST_COLUMNS, _PLOT_INCHES, _ROW_INCHES = 4, 1.45, 2.45
_RANGE_FOR_LOG = 30
_MOST_LEVEL_LABELS = 8
_GOLDEN = 0.618034


def dot_plots(compared: Compared, measures: Sequence[int], title: str) -> Figure:
    """Placed by hand, in inches: automatic layout of so many plots is slow."""
    design = compared.design
    inner = 1.9 if design.trend else min(max(1.35, 0.55 * len(design.levels)), 8)
    pitch = inner + 0.85
    columns = max(1, min(len(measures), _MOST_COLUMNS, int(11.5 / pitch)))
    slanted = not design.trend and max(map(len, design.levels)) * 0.07 > inner / len(design.levels)
    row_inches, rows = _ROW_INCHES + 0.4 * slanted, math.ceil(len(measures) / columns)
    caption = f"A dot is a {design.question.replicates or 'sample'}. "
    caption += (
        "The curve joins medians." * _has_curve(design) if design.trend else "A bar is a median."
    )
    caption += f" A grey line is one {design.question.paired}." * bool(design.question.paired)
    caption += " Hollow: flagged." * bool(compared.flagged)
    figure = new_figure(max(pitch * columns + 0.2, 6), row_inches * rows, title, caption)
    figure.set_layout_engine("none")
    width, height = figure.get_size_inches()
    for at, measure in enumerate(measures):
        left = pitch * (at % columns) + 0.8
        bottom = row_inches * (rows - at // columns) - _PLOT_INCHES - 0.53
        box = left / width, bottom / height, inner / width, _PLOT_INCHES / height
        _draw(figure.add_axes(box), compared, measure, slanted)
    return figure


def _has_curve(design: Design) -> bool:
    """With about one sample at each level, as for age, it would only join the dots."""
    return 2 * len(design.levels) <= len(design.groups)


def _draw(axes: Axes, compared: Compared, measure: int, slanted: bool) -> None:
    design, about, y = compared.design, compared.measures[measure], compared.values[measure]
    places = design.trend.places if design.trend else np.arange(len(design.levels), dtype=float)
    x, medians = places[design.groups], compared.typical[measure]
    if design.question.paired:
        order = np.lexsort((x, design.terms.blocks))
        breaks = np.flatnonzero(np.diff(design.terms.blocks[order])) + 1
        axes.plot(*(np.insert(v[order], breaks, np.nan) for v in (x, y)), color=REST, lw=0.6)
    elif not design.trend:
        turns = np.argsort(np.lexsort((y, x))) * _GOLDEN
        x = x + (turns % 1 - 0.5) * min(0.55, 0.15 + len(y) / 100)
    flagged = np.zeros(len(y), bool)
    flagged[design.units[np.isin(design.samples, list(compared.flagged))]] = True
    shades = 0 * design.groups + 1 if design.trend else design.groups
    size = float(np.clip(30 / math.sqrt(len(y)), 1.6, 5))
    for group, hollow in sorted(set(zip(shades.tolist(), flagged.tolist(), strict=True))):
        own, shade = (shades == group) & (flagged == hollow), colour(group - 1) if group else GREY
        fill = "white" if hollow else shade
        axes.plot(x[own], y[own], "o", clip_on=False, mec=shade, mfc=fill, mew=size / 5, ms=size)
    if design.trend:
        if _has_curve(design):
            axes.plot(places, medians, color=INK, lw=1.3)
        gap = np.ptp(places) / _MOST_LEVEL_LABELS
        kept = [0]
        for at in range(1, len(places)):
            kept += [at] * bool(places[at] - places[kept[-1]] >= gap)
        axes.set_xticks(places[kept], [design.levels[at] for at in kept])
    else:
        axes.hlines(medians, places - 0.28, places + 0.28, color=INK, lw=1.3, zorder=3)
        axes.set_xticks(places, [literal(shortened(n, 16)) for n in design.levels])
        for name in axes.get_xticklabels() if slanted else ():
            name.set(rotation=35, ha="right", rotation_mode="anchor")
        axes.set_xlim(-0.6, len(places) - 0.4)
    _value_axis(axes, y[np.isfinite(y)], None if about.marker else 100)
    parent = compared.paths[about.population][-2:-1]
    label = f"Median {about.marker.label}" if about.marker else f"% of {(*parent, 'all events')[0]}"
    tidy(axes, design.question.by * bool(design.trend), shortened(label, 27))
    heading = literal(shortened(compared.names[about.population], 25))
    # A title that is given no place is slow to find one.
    axes.set_title(heading, size=TEXT_SIZE + 0.5, weight="bold", color=INK, y=1, pad=19)
    axes.set_title("", loc="left", y=1, pad=19)
    for place, q in zip(places[1:], compared.tests.q[measure], strict=False):
        several = len(design.contrasts) > 1
        text = "not tested" if np.isnan(q) else wording.q_text(q)
        axes.annotate(
            text.replace(" ", "") * bool(np.isfinite(q)) if several else text,
            (place, 1) if several else (0.5, 1),
            (0, 7),
            ("data", "axes fraction") if several else "axes fraction",
            "offset points",
            ha="center",
            size=TEXT_SIZE - 1.5 * several,
            color=INK if q < LEVEL else GREY,
        )


def _value_axis(axes: Axes, values: Floats, most: float | None) -> None:
    """Logarithmic where the values span decades, with room for zeros."""
    positive = values[values > 0]
    if len(positive) and values.min() >= 0 and positive.max() > _RANGE_FOR_LOG * positive.min():
        low, high = math.floor(math.log10(positive.min())), math.ceil(math.log10(positive.max()))
        marks = [10.0**power for power in range(low, high + 1, 1 + (high - low) // 6)]
        if values.min() == 0:
            axes.set_yscale("symlog", linthresh=marks[0], linscale=0.5)
            marks.insert(0, 0)
        else:
            axes.set_yscale("log")
        axes.set_ylim(marks[0], 10.0**high)
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        low, high = values.min(initial=0), values.max(initial=0)
        # A change from 99% to 90% would not show from zero.
        low = values.min() if most and len(values) and values.min() > most / 2 else low
        marks = list(
            MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high if high > low else low + 1)
        )
        axes.set_ylim(marks[0], marks[-1])
    axes.set_yticks(marks, [f"{mark:z,.7g}".replace("-", "\N{MINUS SIGN}") for mark in marks])
