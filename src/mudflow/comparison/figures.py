"""A comparison's figures: dot plots of the best, every frequency's effect, and a heat map."""

from collections.abc import Iterable, Iterator

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mudflow.comparison import wording
from mudflow.comparison.dot_plots import dot_plots
from mudflow.comparison.outcome import Compared
from mudflow.comparison.testing import LEVEL
from mudflow.core.arrays import Floats
from mudflow.core.short_names import shortened
from mudflow.plots.drawing import ROW_INCHES, TEXT_SIZE, literal, name_rows, new_figure, tidy
from mudflow.plots.style import GREY, INK, PALE, colour

MOST_DOT_PLOTS = 12
# What fits a journal's page.
MOST_ROWS, MOST_HEAT_MAPS = 45, 6
_LETTER_INCHES = 0.072


def draw_figures(compared: Compared) -> Iterator[tuple[str, Figure]]:
    count, heading = len(compared.source.lineage), wording.headline(compared)
    measures = list(dict.fromkeys(place.measure for place in compared.leading))
    frequencies, medians = [m for m in measures if m < count], [m for m in measures if m >= count]
    for name, best in (("frequencies", frequencies), ("medians", medians)):
        if best:
            title = f"{heading}: the leading {name}"
            yield name, dot_plots(compared, best[:MOST_DOT_PLOTS], title)
    if frequencies:
        yield "effects", _effects(compared, _rows(frequencies))
    if medians:
        places = (each.measure - count for each in compared.tested if each.measure >= count)
        rows = _rows(each // len(compared.markers) for each in places)
        contrasts = dict.fromkeys(p.contrast for p in compared.tested if p.measure >= count)
        for contrast in sorted(list(contrasts)[:MOST_HEAT_MAPS]):
            name = f"heat_map_{contrast + 1}" if compared.design.contrasts[1:] else "heat_map"
            yield name, _heat_map(compared, rows, contrast)


def _rows(best_first: Iterable[int]) -> list[int]:
    return sorted(list(dict.fromkeys(best_first))[:MOST_ROWS])


def _frame(
    compared: Compared, rows: list[int], size: tuple[float, float], below: float, *heading: str
) -> Figure:
    """With a plot of `size` inches that has a row for each population."""
    names = [compared.names[compared.measures[row].population] for row in rows]
    left, (title, caption) = 0.3 + _LETTER_INCHES * max(map(len, names)), heading
    caption += f" The {MOST_ROWS} leading populations." * (len(rows) == MOST_ROWS)
    across = max(left + size[0] + 1.5, 0.3 + 0.058 * len(caption), 0.3 + 0.1 * len(title))
    figure = new_figure(across, size[1] + below + 0.1, title, caption)
    figure.set_layout_engine("none")
    width, height = figure.get_size_inches()
    axes = figure.add_axes((left / width, below / height, size[0] / width, size[1] / height))
    name_rows(axes, names)
    return figure


def _effects(compared: Compared, rows: list[int]) -> Figure:
    tests, contrasts = compared.tests, compared.design.contrasts
    size = 3.6, max(ROW_INCHES * (1 + len(contrasts)) / 2 * len(rows), 0.8)
    title = f"{wording.headline(compared)}: frequencies"
    caption = f"Effects with 95% confidence intervals. Filled: q < {LEVEL}."
    figure = _frame(compared, rows, (size[0], min(size[1], 40)), 0.55, title, caption)
    (axes,) = figure.axes
    axes.axvline(0, color=GREY, lw=0.8)
    for at in range(len(contrasts)):
        y = np.arange(len(rows)) + 0.7 * ((at + 0.5) / len(contrasts) - 0.5)
        effect, shade = tests.effect[rows, at], colour(at)
        axes.hlines(y, tests.low[rows, at], tests.high[rows, at], shade, lw=1.1)
        fills = np.where(tests.q[rows, at] < LEVEL, shade, "white")
        axes.scatter(effect, y, 20, fills, edgecolors=shade, lw=1, zorder=3)
    if contrasts[1:]:
        lines = list(axes.collections[::2])
        look = {"fontsize": TEXT_SIZE, "frameon": False, "bbox_to_anchor": (1, 1)}
        axes.legend(lines, [literal(shortened(n, 16)) for n in contrasts], loc="upper left", **look)
    tidy(axes, f"log2 odds ratio{wording.effect_scale(compared)}", grid="x")
    return figure


def _heat_map(compared: Compared, rows: list[int], contrast: int) -> Figure:
    design, markers, count = compared.design, compared.markers, len(compared.source.lineage)

    def table(values: Floats) -> Floats:
        return values[count:, contrast].reshape(count, -1)[rows]

    effects, q = table(compared.tests.effect), table(compared.tests.q)
    labels = [shortened(each.label, 24) for each in markers]
    scaled = np.array([bool(each.cofactor) for each in markers])
    unit = "doublings" if scaled.all() else "file's units"
    if scaled.any() and not scaled.all():
        # Intensities on a linear scale would swamp the doublings beside them.
        spreads = np.fmax.reduce(abs(effects), axis=0, initial=1)
        effects, unit = effects / np.where(scaled, 1, spreads), "doublings; * scaled to fit"
        labels = [
            f"{label}{'' if own else ' *'}" for label, own in zip(labels, scaled, strict=True)
        ]
    title = wording.headline(compared)
    title = title if design.trend else f"{design.contrasts[contrast]} against {design.levels[0]}"
    size = max(0.24 * len(markers), 1), max(0.22 * len(rows), 1)
    below = 0.3 + _LETTER_INCHES * max(map(len, labels))
    caption = f"A dot: q < {LEVEL}. Grey: not tested."
    figure = _frame(compared, rows, size, below, f"{title}: medians", caption)
    (axes,) = figure.axes
    reach = float(np.nanpercentile(abs(effects), 99)) or 1
    reach = max(reach, 1) if scaled.any() and not design.trend else reach
    x, y = np.arange(len(markers) + 1) - 0.5, np.arange(len(rows) + 1) - 0.5
    axes.set_facecolor(PALE)
    cells = np.ma.masked_invalid(effects)
    mesh = axes.pcolormesh(x, y, cells, cmap="RdBu_r", vmin=-reach, vmax=reach, ec="white", lw=0.5)
    axes.plot(*np.nonzero(q < LEVEL)[::-1], "o", ms=4, mfc=INK, mec="white", mew=0.7)
    axes.set_xticks(range(len(markers)), list(map(literal, labels)), rotation=90)
    tidy(axes)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    tall = min(1.5 / size[1], 1)
    key = axes.inset_axes((1 + 0.15 / size[0], 1 - tall, 0.12 / size[0], tall))
    bar = figure.colorbar(mesh, key, ticks=MaxNLocator(5, symmetric=True))
    label = f"Change in median\n({unit}){wording.effect_scale(compared).replace(' ', chr(10), 1)}"
    bar.set_label(literal(label) if "$" in label else label, size=TEXT_SIZE, color=INK)
    key.tick_params(labelsize=TEXT_SIZE)
    key.spines[:].set_visible(False)
    return figure
