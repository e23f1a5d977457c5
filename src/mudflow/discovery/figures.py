"""The figures of a discovery: the embedding, a marker heat map, and a plot of each finding."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mudflow.clustering.phenotype import marker_names
from mudflow.core.arrays import Floats
from mudflow.core.sampling import spaced
from mudflow.core.short_names import shortened
from mudflow.core.text import counted
from mudflow.discovery.describe import DiscoveredCluster
from mudflow.discovery.groups import Status
from mudflow.discovery.outcome import SHOWN_FINDINGS, Discovery
from mudflow.numerics.merging import FEWEST_EVENTS
from mudflow.plots.chart import Chart
from mudflow.plots.dot_panels import DotPlot, Layer, dot_plot_grid
from mudflow.plots.embedding import EmbeddedCluster, embedding_chart
from mudflow.plots.heat_map import MOST_ROWS, MarkerRow, marker_heat_map
from mudflow.plots.style import GREY, INK, PALE, colour

_KNOWN, _OTHER = "#b5cbdc", "#b09f86"
_FINDINGS = (*map(colour, (1, 2, 3, 4, 0, 6, 7)), "#b5bd00", "#e7298a", "#00bcd4")
_MOST_DOTS, _MOST_COLOURED_DOTS = 30_000, 5_000
_MOST_LABELS = 25
_LONGEST_HEADING = 32


def charts_of(found: Discovery) -> dict[str, Callable[[], Chart]]:
    charts = {"embedding": _embedding, "markers": _markers}
    charts |= {"findings": _findings} if found.findings else {}
    return {name: partial(chart, found) for name, chart in charts.items()}


def _shade(cluster: DiscoveredCluster) -> str:
    if cluster.rank:
        return _FINDINGS[cluster.rank - 1] if cluster.rank <= SHOWN_FINDINGS else _OTHER
    return _KNOWN if cluster.status == Status.KNOWN else PALE


def _embedding(found: Discovery) -> Chart:
    kind = found.settings["embedding"]
    guide = "the classifier's labels" if found.settings["published"] else "the clusters"
    title = {"guided": f"UMAP, guided by {guide}", "umap": "UMAP", "phate": "PHATE"}[kind]
    caption = (
        f"{counted(len(found.plane), 'event')} of {counted(len(found.samples), 'sample')}. "
        "Numbers are the findings' ranks. An outline holds nine in ten of a cluster's events."
    )
    key = {str(each.rank): _shade(each) for each in found.findings[:SHOWN_FINDINGS]}
    key |= {"other findings": _OTHER} if found.findings[SHOWN_FINDINGS:] else {}
    key |= {"known": _KNOWN, "background": PALE}
    shown = [_embedded(each, found.plane[found.numbers == each.number]) for each in found.clusters]
    return embedding_chart(shown, "PHATE" if kind == "phate" else "UMAP", title, caption, key)


def _embedded(cluster: DiscoveredCluster, points: Floats) -> EmbeddedCluster:
    plain = cluster.status == Status.BACKGROUND and not cluster.looks_like
    named = not plain and len(points) >= FEWEST_EVENTS and cluster.rank <= _MOST_LABELS
    label = str(cluster.rank) if cluster.rank else shortened(cluster.name, 22)
    outline = INK if cluster.rank else GREY
    return EmbeddedCluster(points, _shade(cluster), label * named, outline, bool(cluster.rank))


def _markers(found: Discovery) -> Chart:
    others = [each for each in found.clusters if each.status == Status.KNOWN or each.looks_like]
    others = [each for each in others if not each.rank]
    others = sorted(others, key=lambda each: bool(each.looks_like))[: MOST_ROWS - SHOWN_FINDINGS]
    findings = found.findings[: min(MOST_ROWS - len(others), _MOST_LABELS)]
    rows = [
        MarkerRow(
            f"{shortened(each.name, 28)} ({each.events:,})",
            each.levels,
            100 * each.events / found.event_count,
            _shade(each),
        )
        for each in [*findings, *others] or found.clusters
    ]
    markers = marker_names(found.pool.view.channels)
    return marker_heat_map(rows, markers, "Markers", "Findings come first.", len(findings))


def _findings(found: Discovery) -> Chart:
    plots = [_dot_plot(found, each) for each in found.findings[:SHOWN_FINDINGS]]
    caption = "Each on the two channels that show it best, in compensated units."
    key = {"finding": colour(1), "nearest known population": colour(0), "other events": PALE}
    return dot_plot_grid(plots, "Findings", caption, key)


def _dot_plot(found: Discovery, finding: DiscoveredCluster) -> DotPlot:
    pool, view = found.pool, found.pool.view
    values = pool.scaled[:, list(finding.axes)]
    inside = found.numbers == finding.number
    paths = view.model.tree.paths
    known = pool.masks[paths.index(finding.nearest)] & ~inside if finding.nearest else inside[:0]
    beside = f", beside {shortened(finding.nearest_name, 18)}" if finding.nearest else ""
    heading = f"{finding.rank}. {finding.phenotype}"
    if len(heading) > _LONGEST_HEADING:
        heading = heading[:_LONGEST_HEADING].rsplit(" ", 1)[0] + " …"
    return DotPlot(
        (heading, f"{counted(finding.events, 'event')}{beside}"),
        [view.channels[at].title for at in finding.axes],
        [view.axes[at].scale for at in finding.axes],
        [
            Layer(spaced(values, _MOST_DOTS), PALE),
            Layer(spaced(values[np.flatnonzero(known)], _MOST_COLOURED_DOTS), colour(0)),
            Layer(spaced(values[inside], _MOST_COLOURED_DOTS), colour(1)),
        ],
    )
