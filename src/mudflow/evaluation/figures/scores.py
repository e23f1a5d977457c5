"""The papers' figures of F1, confusion and time, and ours of frequency and confidence."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mudflow.core.arrays import Floats
from mudflow.plots.axis import Tick
from mudflow.plots.chart import (
    HEADER,
    KEY_INDENT,
    SHAPES,
    TEXT_SIZE,
    Bar,
    Cells,
    Chart,
    Line,
    Mark,
    Markers,
    Panel,
    Ruler,
    Text,
    key_line,
    text_width,
)
from mudflow.plots.heat_map import colour_key
from mudflow.plots.style import BLUES, FAINT, GREY, INK, colour

Names = Mapping[str, str]

_NAMED_WEAKEST = 3
_FEWEST_IN_BIN = 20
_LINEAR_UNDER = 0.1  # percent
_LIMITS_BAND = "#f5d7bf"
# In inches.
_TOP, _LEFT, _FOOT, _ROW = HEADER + 0.1, 0.75, 0.5, 0.2


def box_plots(populations: pd.DataFrame, methods: Sequence[str], caption: str) -> Chart:
    measures = {"mean_f1": "F1", "mean_central_similarity": "Central similarity"}
    left, rows, height = _room_for(methods), Ruler.rows(methods), 0.45 * len(methods)
    width, panels = (7.6 - left) / 2, list[Panel]()
    for at, (column, measure) in enumerate(measures.items()):
        marks: list[Mark] = []
        for index, method in enumerate(methods):
            values = populations.loc[populations["method"] == method, column].dropna().to_numpy()
            marks += _box(values, index) if len(values) else ()
        x = Ruler.around(f"{measure} (a dot per population)", populations[list(measures)])
        y = rows._replace(ticks=()) if at else rows
        panels.append(Panel(left + at * (width + 0.25), _TOP, width, height, x, y, marks, "x"))
    return Chart("Agreement with the manual gates", caption, 8, _TOP + height + _FOOT, panels)


def _box(values: Floats, index: int) -> list[Mark]:
    row, (lower, median, upper) = index + 0.5, np.percentile(values, [25, 50, 75])
    inliers = values[abs(values - (lower + upper) / 2) <= 2 * (upper - lower)]
    top, bottom = row - 0.3, row + 0.3
    spread = (np.arange(len(values)) * 0.618 + 0.5) % 1 - 0.5
    return [
        Line(_points([inliers.min(), inliers.max()], row), GREY, 0.8),
        Bar((lower, upper), (top, bottom), "#f3f3f3"),
        Line(_points([lower, upper, upper, lower, lower], [top, top, bottom, bottom, top]), GREY),
        Markers(_points(values, row + 0.45 * spread), colour(index), 3.5, opacity=0.75),
        Line(_points(median, [top, bottom]), INK, 1.6),
    ]


def by_population(
    populations: pd.DataFrame, methods: Sequence[str], names: Names, caption: str
) -> Chart:
    table = populations.pivot(index="population", columns="method", values="mean_f1")
    table = table.loc[[path for path in names if path in table.index]]
    shown = [names[path] for path in table.index]
    height = _ROW * max(max(1, len(methods) / 5) * len(table), len(methods), 5)
    rows = np.arange(len(table)) + 0.25
    marks = [
        _markers(table[method], rows + (index + 0.5) / len(methods) / 2, index)
        for index, method in enumerate(methods)
    ]
    left, x = _room_for(shown), Ruler.around("Mean F1", table)
    panel = Panel(left, _TOP, 5.2, height, x, Ruler.rows(shown), marks, "xy")
    return _with_key("F1 of each population", caption, [panel], dict(enumerate(methods)))


def against_size(
    populations: pd.DataFrame, methods: Sequence[str], names: Names, caption: str
) -> Chart:
    columns = min(3, len(methods)) if len(methods) != 4 else 2
    whole = max(7, 3.3 * columns)
    across, down = whole / columns, 3
    events = populations["mean_events"].clip(lower=1)
    x = Ruler.logarithmic("Events per sample", events.min() / 1.5, events.max() * 1.5)
    # The key lies beneath the lowest dot.
    y = Ruler.around("Mean F1", populations["mean_f1"], beneath=0.35)
    y = y._replace(ticks=[tick for tick in y.ticks if 0 <= tick.value <= 1])
    panels, texts = [], []
    for index, method in enumerate(methods):
        part = populations[populations["method"] == method]
        places, f1 = events[part.index].map(math.log10), part["mean_f1"]
        row, column = divmod(index, columns)
        left, top = _LEFT + across * column, _TOP + 0.15 + down * row
        width, height = across - _LEFT - 0.15, down - 0.8
        marks: list[Mark] = [Markers(_points(places, f1), colour(index), 4.2, opacity=0.8)]
        texts.append(Text(left, top - 0.12, method, TEXT_SIZE + 1))
        for place, weak in enumerate(f1.nsmallest(_NAMED_WEAKEST).index):
            beside = places[weak] + 0.015 * (x.high - x.low), f1[weak] + 0.025 * (y.high - y.low)
            marks.append(Text(*beside, str(place + 1), TEXT_SIZE - 1))
            name = f"{place + 1}: {names[part['population'][weak]]}"
            texts.append(Text(left + 0.1, top + height - 0.42 + 0.15 * place, name))
        panels.append(Panel(left, top, width, height, x, y, marks, "y"))
    height = _TOP + down * math.ceil(len(methods) / columns) - 0.1
    return Chart("F1 against population size", caption, whole, height, panels, texts)


def against_time(summary: pd.DataFrame, caption: str) -> Chart:
    trained = summary["training_seconds"].notna()
    times = {"training_seconds": "Seconds to train"} if trained.any() else {}
    times["seconds_per_sample"] = (
        f"Seconds to gate{'' if trained.all() else ' or cluster'} a sample"
    )
    across, height = 6.4 / len(times), max(2.5, _ROW * len(summary))
    y, panels = Ruler.around("Mean F1", summary["mean_f1"]), []
    for at, (column, label) in enumerate(times.items()):
        x = Ruler.logarithmic(label, summary[column].min() / 2.5, summary[column].max() * 2.5)
        pairs = enumerate(zip(summary[column], summary["mean_f1"], strict=True))
        marks = [_markers(math.log10(seconds), f1, index, 6.5) for index, (seconds, f1) in pairs]
        own = y.unlabelled() if at else y
        panels.append(Panel(_LEFT + across * at, _TOP, across - 0.25, height, x, own, marks, "xy"))
    return _with_key("Time against F1", caption, panels, dict(enumerate(summary["method"])))


def confusion_matrix(table: pd.DataFrame, method: str, names: Names, caption: str) -> Chart:
    """`table` has a row per manual label, and the share of it that got each predicted one."""
    shares = table.to_numpy()
    rows, columns = ([names.get(name, name) for name in side] for side in table.axes)
    cell = min(0.45, max(0.22, 5 / len(columns)))
    width, height = max(4.5, cell * len(columns)), max(2.5, cell * len(rows))
    marks: list[Mark] = [Cells.of(shares, BLUES)]
    marks += [Line(_points([0, len(columns)], at + 1), FAINT, 0.4) for at in range(len(rows))]
    marks += [Line(_points(at + 1, [0, len(rows)]), FAINT, 0.4) for at in range(len(columns))]
    left, texts = _room_for(rows) + 0.2, []
    for row, column in np.argwhere(shares >= 0.005):
        share = shares[row, column]
        x, y = left + width * (column + 0.5) / len(columns), _TOP + height * (row + 0.5) / len(rows)
        shade = "white" if share > 0.55 else INK
        texts.append(Text(x, y, f"{100 * share:.0f}", TEXT_SIZE - 1, 0.5, colour=shade))
    across = Ruler.columns(columns, "Predicted (deepest population)")
    down = Ruler.rows(rows, "Manual (deepest population)")
    panel = Panel(left, _TOP, width, height, across, down, marks)
    key = colour_key(left + width + 0.7, _TOP, height, "% of the row's events", 100, BLUES)
    size = key.left + 0.3, _TOP + height + _room_for(columns) + 0.2
    return Chart(f"Confusion: {method}", caption, *size, [panel, key], texts)


def frequencies(scores: pd.DataFrame, limits: pd.DataFrame, names: Names, caption: str) -> Chart:
    """One method's rows of the score and frequency tables."""
    limits = limits[limits["percent_of"] == "parent"].set_index("population")
    order = [path for path in names if path in limits.index]
    limits, shown = limits.loc[order], [names[path] for path in order]
    manual, predicted = scores["manual_percent_of_parent"], scores["predicted_percent_of_parent"]
    low, high, top = -0.05, float(_spread(100)) + 0.05, _TOP + 0.2
    marked = [
        Tick(float(_spread(p) - low) / (high - low), p, True, f"{p:g}")
        for p in (0, 0.1, 1, 10, 100)
    ]
    x, y = (Ruler(f"{side}, % of parent", low, high, marked) for side in ("Manual", "Predicted"))
    marks: list[Mark] = [
        Line(_points([low, high], [low, high]), GREY, 0.8),
        Markers(_points(_spread(manual), _spread(predicted)), colour(0), 3.2, opacity=0.55),
    ]
    pairs = Panel(0.65, top, 3.2, 3.2, x, y, marks, "xy")

    rows = np.arange(len(order)) + 0.5
    row_of = scores["population"].map(dict(zip(order, rows, strict=True)))
    ends = limits[["lower_limit", "upper_limit"]].to_numpy()
    differences = _points(predicted - manual, row_of)
    marks = [
        *(
            Bar(tuple(e), (r - 0.2, r + 0.2), _LIMITS_BAND)
            for e, r in zip(ends, rows, strict=True)
            if np.isfinite(e).all()
        ),
        Line(_points(0, [0, len(order)]), GREY, 0.8),
        Markers(differences, colour(0), 3.2, opacity=0.55),
        *(
            Line(_points(b, [r - 0.3, r + 0.3]), colour(1), 1.5)
            for b, r in _points(limits["bias"], rows)
        ),
    ]
    x = Ruler.around(
        "Predicted minus manual, points of % of parent", [0, *ends.ravel(), *differences[:, 0]]
    )
    left, height = 4 + _room_for(shown), max(3.2, _ROW * len(order))
    gaps = Panel(left, top, 4.2, height, x, Ruler.rows(shown), marks, "x")
    key = {"A sample": colour(0), "Bias": colour(1), "95% limits of agreement": _LIMITS_BAND}
    title = f"Predicted against manual frequency: {scores['method'].iloc[0]}"
    texts = key_line(key, left + 2.1, top - 0.15)
    return Chart(title, caption, left + 4.4, top + height + _FOOT, [pairs, gaps], texts)


def _spread(percents: ArrayLike) -> Floats:
    """Logarithmic, but for a stretch of half a decade that reaches zero."""
    units = np.asarray(percents, float) / _LINEAR_UNDER
    return np.asarray(np.minimum(units, 1) / 2 + np.log10(np.maximum(units, 1)))


def learning_curve(curve: pd.DataFrame, caption: str) -> Chart:
    sizes = curve["training_samples"]
    lines = {"mean_f1": "Mean", "median_f1": "Median", "lowest_f1": "Weakest"}
    marks: list[Mark] = []
    for index, column in enumerate(lines):
        marks += _curve(sizes, curve[column], index, 1 if index else 2.2)
    x = Ruler.around("Gated samples trained on", sizes)
    x = x._replace(ticks=[t._replace(text=f"{t.value:g}") for t in x.ticks if t.value.is_integer()])
    y = Ruler.around("F1 of the populations", curve[list(lines)])
    panel, title = Panel(_LEFT, _TOP, 5.2, 2.6, x, y, marks, "y"), curve["method"].iloc[0]
    return _with_key(f"Learning curve: {title}", caption, [panel], dict(enumerate(lines.values())))


def reliability(calibration: pd.DataFrame, summary: pd.DataFrame, caption: str) -> Chart:
    marks: list[Mark] = [Line(_points([0, 1], [0, 1]), GREY, 0.8)]
    key = {}
    for index, row in enumerate(summary.to_dict("records")):
        bins = calibration[calibration["method"] == row["method"]]
        if len(bins := bins[bins["events"] >= _FEWEST_IN_BIN]):
            key[index] = f"{row['method']}, error {row['calibration_error']:.3f}"
            marks += _curve(bins["confidence"], bins["accuracy"], index, 1)
    x, y = (Ruler.around(t, [0, 1]) for t in ("Confidence", "Share of events labelled as by hand"))
    panel = Panel(_LEFT, _TOP, 4.7, 3.4, x, y, marks, "xy")
    return _with_key("Does confidence mean what it says?", caption, [panel], key)


def _points(x: ArrayLike, y: ArrayLike) -> Floats:
    """Those that have both values."""
    points = np.column_stack(np.broadcast_arrays(x, y)).astype(float)
    return np.asarray(points[np.isfinite(points).all(axis=1)])


def _markers(x: ArrayLike, y: ArrayLike, index: int, size: float = 4.5) -> Markers:
    return Markers(_points(x, y), colour(index), size, _shape(index))


def _curve(x: ArrayLike, y: ArrayLike, index: int, thickness: float) -> list[Mark]:
    return [Line(_points(x, y), colour(index), thickness), _markers(x, y, index)]


def _shape(index: int) -> str:
    return list(SHAPES)[index % len(SHAPES)]


def _room_for(names: Iterable[str]) -> float:
    return 0.25 + max(map(text_width, names), default=0)


def _with_key(title: str, caption: str, panels: Sequence[Panel], key: Mapping[int, str]) -> Chart:
    """The key names the markers of each index, to the right of the last panel."""
    last = panels[-1]
    left = last.left + last.width + 0.2 + KEY_INDENT
    texts = [
        Text(left, last.top + _ROW * (row + 0.5), name, dot=colour(index), shape=_shape(index))
        for row, (index, name) in enumerate(key.items())
    ]
    height = last.top + max(last.height + _FOOT, _ROW * len(key))
    return Chart(title, caption, left + _room_for(key.values()), height, panels, texts)
