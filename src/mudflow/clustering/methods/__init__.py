"""The unsupervised methods, one file each. A method's module is imported only when it is run."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from mudflow.core.errors import InputError

if TYPE_CHECKING:
    from mudflow.core.arrays import Floats, Integers


@dataclass(frozen=True)
class ClusterMethod:
    """`random` if the seed can change the result, `takes_count` if it accepts `clusters`."""

    module: str
    random: bool
    takes_count: bool
    summary: str


@dataclass(frozen=True)
class Clusters:
    """`labels` count from 0 by falling size, and noise is -1. `notes` are for the user."""

    labels: Integers
    notes: tuple[str, ...] = ()


CLUSTER_METHODS = {
    "flowsom": ClusterMethod("flowsom", True, True, "a self-organising map, then metaclusters"),
    "phenograph": ClusterMethod("phenograph", True, False, "communities of shared neighbours"),
    "cytometree": ClusterMethod("cytometree", False, False, "a tree of splits on single channels"),
    "flock": ClusterMethod("flock", False, False, "dense grid cells, merged up to the valleys"),
    "flowgrid": ClusterMethod("flowgrid", False, False, "DBSCAN on a grid; leaves noise out"),
    "flowmeans": ClusterMethod("flowmeans", True, True, "k-means, merged by Mahalanobis distance"),
    "ward": ClusterMethod("ward", True, True, "Ward's agglomeration, as in Rclusterpp"),
    "samspectral": ClusterMethod("samspectral", True, False, "spectral clustering of communities"),
    "umap-dbm": ClusterMethod("umap_dbm", True, False, "density peaks of a UMAP, as in MUDflow"),
}
DEFAULT_CLUSTER_METHOD = "flowsom"


def cluster_method(method: str) -> ClusterMethod:
    if method not in CLUSTER_METHODS:
        choices = ", ".join(CLUSTER_METHODS)
        raise InputError(f"There is no clustering method {method!r}. Choose from: {choices}.")
    return CLUSTER_METHODS[method]


def cluster_events(
    values: Floats,
    method: str = DEFAULT_CLUSTER_METHOD,
    *,
    clusters: int | None = None,
    seed: int = 0,
    **settings: Any,
) -> Clusters:
    """Cluster events without labels. The result is the same on any number of threads.

    Parameters
    ----------
    values
        (events, channels), finite, compensated and on display scales. Ranges may differ.
    method
        A key of `CLUSTER_METHODS`.
    clusters
        How many to make, for a method that `takes_count`. By default the method chooses.
    settings
        The method's own, as its module lists them. `rescale=False` leaves the channels' spans.
    """
    from mudflow.clustering.methods.contract import run

    described = cluster_method(method)
    if clusters is not None and not described.takes_count:
        counted = ", ".join(name for name, other in CLUSTER_METHODS.items() if other.takes_count)
        raise InputError(
            f"{method} finds the number of clusters by itself. Leave the number out, "
            f"or use one of: {counted}."
        )
    module = import_module(f"{__name__}.{described.module}")
    return run(module, values, clusters, seed if described.random else 0, settings)
