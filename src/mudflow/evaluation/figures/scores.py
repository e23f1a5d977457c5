"""The papers' figures of F1, confusion and time, and ours of frequency and confidence."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from mudflow.plots.drawing import (
    ROW_INCHES,
    TEXT_SIZE,
    literal,
    marker,
    name_rows,
    new_figure,
    tidy,
)
from mudflow.plots.style import FAINT, GREY, INK, colour

Names = Mapping[str, str]

_NAMED_WEAKEST = 3
_FEWEST_IN_BIN = 20
_LEGEND: dict[str, Any] = {"fontsize": TEXT_SIZE, "frameon": False}
_KEY: dict[str, Any] = {"fontsize": TEXT_SIZE, "frameon": False, "handlelength": 0}


def box_plots(populations: pd.DataFrame, methods: Sequence[str], caption: str) -> Figure:
    figure = new_figure(8, 0.7 + 0.45 * len(methods), "Agreement with the manual gates", caption)
    measures = {"mean_f1": "F1", "mean_central_similarity": "Central similarity"}
    panels = figure.subplots(1, 2, sharey=True, sharex=True)
    for axes, (column, measure) in zip(panels, measures.items(), strict=True):
        for row, method in enumerate(methods):
            values = populations.loc[populations["method"] == method, column].dropna().to_numpy()
            if not len(values):
                continue
            lower, median, upper = np.percentile(values, [25, 50, 75])
            inliers = values[abs(values - (lower + upper) / 2) <= 2 * (upper - lower)]
            axes.hlines(row, inliers.min(), inliers.max(), GREY, linewidth=0.8, zorder=1)
            axes.barh(row, upper - lower, 0.6, lower, color="#f3f3f3", edgecolor=GREY, lw=0.8)
            axes.vlines(median, row - 0.3, row + 0.3, INK, linewidth=1.6, zorder=4)
            spread = (np.arange(len(values)) * 0.618 + 0.5) % 1 - 0.5
            axes.scatter(values, row + 0.45 * spread, 12, colour(row), alpha=0.75, lw=0, zorder=3)
        axes.use_sticky_edges = False
        tidy(axes, f"{measure} (a dot per population)", grid="x")
    name_rows(panels[0], methods)
    panels[1].tick_params(axis="y", length=0)
    return figure


def by_population(
    populations: pd.DataFrame, methods: Sequence[str], names: Names, caption: str
) -> Figure:
    table = populations.pivot(index="population", columns="method", values="mean_f1")
    table = table.loc[[path for path in names if path in table.index]]
    row = ROW_INCHES * max(1, len(methods) / 5)
    height = 0.8 + max(row * len(table), ROW_INCHES * max(len(methods), 5))
    figure = new_figure(8, height, "F1 of each population", caption)
    axes = figure.subplots()
    for index, method in enumerate(methods):
        rows = np.arange(len(table)) + 0.5 * ((index + 0.5) / len(methods) - 0.5)
        axes.scatter(table[method], rows, 18, label=method, **_look(index))
    name_rows(axes, [names[path] for path in table.index])
    tidy(axes, "Mean F1", grid="xy")
    _legend(axes)
    return figure


def against_size(
    populations: pd.DataFrame, methods: Sequence[str], names: Names, caption: str
) -> Figure:
    columns = min(3, len(methods)) if len(methods) != 4 else 2
    rows = math.ceil(len(methods) / columns)
    figure = new_figure(max(7, 3.3 * columns), 3 * rows, "F1 against population size", caption)
    first = None
    for index, method in enumerate(methods):
        axes = figure.add_subplot(rows, columns, index + 1, sharex=first, sharey=first)
        first = first or axes
        part = populations[populations["method"] == method]
        events, f1 = part["mean_events"].clip(lower=1), part["mean_f1"]
        axes.scatter(events, f1, 18, colour(index), alpha=0.8, linewidths=0)
        key = []
        for number, row in enumerate(f1.nsmallest(_NAMED_WEAKEST).index, 1):
            _annotate(axes, str(number), events[row], f1[row])
            key.append(f"{number}  {literal(names[part['population'][row]])}")
        legend = axes.legend([axes.plot([])[0]] * len(key), key, loc="lower right", **_KEY)
        legend.set_in_layout(False)
        axes.set_xscale("log")
        _plain_log_ticks(axes)
        tidy(axes, "Events per sample", "Mean F1" if index % columns == 0 else "", method, "y")
    if first:
        low, high = first.get_ylim()
        first.set_ylim(low - 0.25 * (high - low), high)
        first.set_yticks(
            [tick for tick in first.get_yticks() if max(0, low) <= tick <= min(high, 1.0001)]
        )
    return figure


def against_time(summary: pd.DataFrame, caption: str) -> Figure:
    figure = new_figure(8, max(3.1, 0.6 + 0.19 * len(summary)), "Time against F1", caption)
    trained = summary["training_seconds"].notna()
    times = {"training_seconds": "Seconds to train"} if trained.any() else {}
    times["seconds_per_sample"] = (
        f"Seconds to gate{'' if trained.all() else ' or cluster'} a sample"
    )
    panels = figure.subplots(1, len(times), sharey=True, squeeze=False)[0]
    for axes, (column, label) in zip(panels, times.items(), strict=True):
        for index, row in enumerate(summary.to_dict("records")):
            axes.scatter(row[column], row["mean_f1"], 40, label=row["method"], **_look(index))
        axes.set_xscale("log")
        axes.set_xlim(summary[column].min() / 2, summary[column].max() * 2)
        axes.margins(y=0.1)
        _plain_log_ticks(axes)
        tidy(axes, label, "Mean F1" if axes is panels[0] else "", grid="xy")
    _legend(panels[-1])
    return figure


def confusion_matrix(table: pd.DataFrame, method: str, names: Names, caption: str) -> Figure:
    """`table` has a row per manual label, and the share of it that got each predicted one."""
    shares = table.to_numpy()
    rows, columns = ([names.get(name, name) for name in side] for side in table.axes)
    cell = min(0.45, max(0.22, 5 / len(columns)))
    margin = 0.06 * max(map(len, columns))
    width = max(7, cell * len(columns) + margin + 1.4)
    figure = new_figure(
        width, max(2.5, cell * len(rows)) + margin + 0.6, f"Confusion: {method}", caption
    )
    axes = figure.subplots()
    image = axes.imshow(100 * shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for row, column in np.argwhere(shares >= 0.005):
        share = shares[row, column]
        look = {"size": TEXT_SIZE - 1, "color": "white" if share > 0.55 else INK}
        axes.text(column, row, f"{100 * share:.0f}", look, ha="center", va="center")
    name_rows(axes, rows)
    axes.set_xticks(range(len(columns)), map(literal, columns), rotation=90)
    axes.hlines(np.arange(len(rows)) + 0.5, -0.5, len(columns) - 0.5, FAINT, linewidth=0.4)
    axes.vlines(np.arange(len(columns)) + 0.5, -0.5, len(rows) - 0.5, FAINT, linewidth=0.4)
    tidy(axes, "Predicted (deepest population)", "Manual (deepest population)")
    axes.tick_params(length=0)
    bar = figure.colorbar(image, fraction=0.3 / width, pad=0.02, aspect=30)
    bar.set_label("% of the row's events", size=TEXT_SIZE)
    bar.ax.tick_params(labelsize=TEXT_SIZE)
    return figure


def frequencies(scores: pd.DataFrame, limits: pd.DataFrame, names: Names, caption: str) -> Figure:
    """One method's rows of the score and frequency tables."""
    limits = limits[limits["percent_of"] == "parent"].set_index("population")
    order = [path for path in names if path in limits.index]
    limits = limits.loc[order]
    title = f"Predicted against manual frequency: {scores['method'].iloc[0]}"
    figure = new_figure(10, max(3.6, 0.8 + ROW_INCHES * len(order)), title, caption)
    pairs, gaps = figure.subplots(1, 2, width_ratios=[1, 1.2])
    manual, predicted = scores["manual_percent_of_parent"], scores["predicted_percent_of_parent"]
    pairs.plot([0, 100], [0, 100], color=GREY, linewidth=0.8, zorder=1)
    pairs.scatter(manual, predicted, 10, colour(0), alpha=0.55, linewidths=0, clip_on=False)
    for set_scale, axis in ((pairs.set_xscale, pairs.xaxis), (pairs.set_yscale, pairs.yaxis)):
        set_scale("symlog", linthresh=0.1, linscale=0.5)
        axis.set_major_formatter(_plain)
    pairs.set(xlim=(0, 100), ylim=(0, 100), box_aspect=1, anchor="N")
    tidy(pairs, "Manual, % of parent", "Predicted, % of parent", grid="xy")
    rows = np.arange(len(order))
    row_of = scores["population"].map(dict(zip(order, rows, strict=True)))
    gaps.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    gaps.scatter(predicted - manual, row_of, 10, colour(0), alpha=0.55, lw=0, label="A sample")
    gaps.scatter(limits["bias"], rows, 60, colour(1), marker="|", label="Bias")
    lower, upper = limits["lower_limit"], limits["upper_limit"]
    gaps.hlines(rows, lower, upper, "#f5d7bf", lw=6, zorder=0.9, label="95% limits of agreement")
    name_rows(gaps, [names[path] for path in order])
    tidy(gaps, "Predicted minus manual, points of % of parent", grid="x")
    gaps.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, **_LEGEND)
    return figure


def learning_curve(curve: pd.DataFrame, caption: str) -> Figure:
    figure = new_figure(7, 3.2, f"Learning curve: {curve['method'].iloc[0]}", caption)
    axes = figure.subplots()
    sizes = curve["training_samples"]
    lines = {"mean_f1": "Mean", "median_f1": "Median", "lowest_f1": "Weakest"}
    for index, (column, label) in enumerate(lines.items()):
        axes.plot(sizes, curve[column], label=label, lw=1 if index else 2.2, ms=4, **_look(index))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    tidy(axes, "Gated samples trained on", "F1 of the populations", grid="y")
    _legend(axes)
    return figure


def reliability(calibration: pd.DataFrame, summary: pd.DataFrame, caption: str) -> Figure:
    figure = new_figure(7, 4, "Does confidence mean what it says?", caption)
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    for index, row in enumerate(summary.to_dict("records")):
        bins = calibration[calibration["method"] == row["method"]]
        if len(bins := bins[bins["events"] >= _FEWEST_IN_BIN]):
            label = f"{row['method']}, error {row['calibration_error']:.3f}"
            points = bins["confidence"], bins["accuracy"]
            axes.plot(*points, label=label, clip_on=False, ms=4, lw=1, **_look(index))
    axes.set(xlim=(0, 1), ylim=(0, 1))
    tidy(axes, "Confidence", "Share of events labelled as by hand", grid="xy")
    _legend(axes)
    return figure


def _look(index: int) -> dict[str, Any]:
    return {"color": colour(index), "marker": marker(index)}


def _plain(value: float, _: float) -> str:
    return f"{value:,.10g}"


def _legend(axes: Axes) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), **_LEGEND)


def _plain_log_ticks(axes: Axes) -> None:
    low, high = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 150 * low else (1,)))
    axes.xaxis.set_major_formatter(_plain)
    axes.xaxis.set_minor_formatter(NullFormatter())


def _annotate(axes: Axes, text: str, x: float, y: float) -> None:
    axes.annotate(text, (x, y), (3, 2), textcoords="offset points", size=TEXT_SIZE - 1, color=INK)
