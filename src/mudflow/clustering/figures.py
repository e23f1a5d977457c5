"""The figures of a clustering: a map, a marker heat map, and a plot of each cluster."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage

from mudflow.clustering.describe import Cluster
from mudflow.clustering.outcome import Clustering
from mudflow.clustering.phenotype import marker_names
from mudflow.core.sampling import random_events, spaced
from mudflow.core.text import counted
from mudflow.numerics.umap import embed
from mudflow.plots.chart import Chart
from mudflow.plots.dot_panels import DotPlot, Layer, dot_plot_grid
from mudflow.plots.embedding import EmbeddedCluster, embedding_chart
from mudflow.plots.heat_map import MOST_ROWS, MarkerRow, marker_heat_map
from mudflow.plots.style import COLOURS, PALE

_MORE_COLOURS = (
    *("#b5bd00", "#e7298a", "#393b79", "#637939", "#843c39", "#6b6ecf"),
    *("#e7ba52", "#d6616b", "#ce6dbd", "#b5cf6b", "#8c6d31", "#7b4173"),
)
_MAPPED_EVENTS, _FEWEST_MAPPED = 20_000, 30
_MOST_PLOTS = 20
_MOST_DOTS, _MOST_COLOURED_DOTS = 8_000, 2_500


def shade(number: int) -> str:
    shades = (*COLOURS, *_MORE_COLOURS)
    return shades[(number - 1) % len(shades)] if number else PALE


def charts_of(found: Clustering) -> dict[str, Callable[[], Chart]]:
    charts = {"map": _map, "markers": _markers, "clusters": _plots} if found.clusters else {}
    return {name: partial(chart, found) for name, chart in charts.items()}


def _map(found: Clustering) -> Chart:
    """Unguided, so that it shows where the method has cut through a population or joined two."""
    numbers, seed = found.partition.numbers, found.settings["seed"]
    few = (np.flatnonzero(numbers == each.number) for each in found.clusters[:MOST_ROWS])
    drawn = [random_events(len(numbers), _MAPPED_EVENTS), *(spaced(f, _FEWEST_MAPPED) for f in few)]
    events = np.random.default_rng(0).permutation(np.unique(np.concatenate(drawn)))
    plane, numbers = embed(found.partition.points[events], seed=seed, epochs=200), numbers[events]
    caption = f"A UMAP of {counted(len(events), 'event')}, made without their clusters."
    caption += " Grey is in no cluster." * (0 in numbers)
    shown = [
        EmbeddedCluster(plane[numbers == n], shade(n), str(n) * (0 < n <= MOST_ROWS), "", n > 0)
        for n in np.unique(numbers).tolist()
    ]
    return embedding_chart(shown, "UMAP", "Map", caption)


def _markers(found: Clustering) -> Chart:
    shown = found.clusters[:MOST_ROWS]
    levels = np.array([each.levels for each in shown])
    order = leaves_list(linkage(levels, "average", optimal_ordering=True)) if shown[1:] else [0]
    percents = 100 * found.counts.sum(axis=0) / found.event_count
    rows = [
        MarkerRow(shown[at].name, shown[at].levels, percents[at], shade(shown[at].number))
        for at in order
    ]
    markers, title = marker_names(found.reader.channels), _titled("Markers", shown, found)
    return marker_heat_map(rows, markers, title, "Similar clusters are adjacent.")


def _plots(found: Clustering) -> Chart:
    shown = found.clusters[:_MOST_PLOTS]
    caption = "Each over the other events, on the two channels that show it best."
    plots = [_dot_plot(found, each) for each in shown]
    return dot_plot_grid(plots, _titled("Clusters", shown, found), caption)


def _dot_plot(found: Clustering, cluster: Cluster) -> DotPlot:
    values = found.partition.scaled[:, list(cluster.axes)]
    own = values[found.partition.numbers == cluster.number]
    return DotPlot(
        [cluster.name],
        [found.reader.channels[at].title for at in cluster.axes],
        [found.reader.axes[at].scale for at in cluster.axes],
        [
            Layer(spaced(values, _MOST_DOTS), PALE),
            Layer(spaced(own, _MOST_COLOURED_DOTS), shade(cluster.number)),
        ],
    )


def _titled(title: str, shown: tuple[Cluster, ...], found: Clustering) -> str:
    return title + (f": the {len(shown)} largest" if len(shown) < len(found.clusters) else "")
