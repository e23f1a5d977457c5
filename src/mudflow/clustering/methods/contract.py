"""What happens before and after every method.

A method's module has `cluster(points, ...)`, with `seed` if it is random and `clusters` if it takes
a count, and a frozen dataclass `Settings`. It is given at least two events and no constant channel,
and may number its clusters with any integers from 0.
"""

from types import ModuleType
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from mudflow.clustering.methods import ClusterMethod, Clusters
from mudflow.core.arrays import Floats
from mudflow.core.errors import InputError
from mudflow.discovery.density import numbered_by_size
from mudflow.discovery.points import as_points


def run(
    module: ModuleType,
    method: ClusterMethod,
    values: Floats,
    clusters: int | None,
    seed: int,
    settings: dict[str, Any],
) -> Clusters:
    points = as_points(values, "values")
    if seed < 0 or (clusters is not None and clusters < 1):
        raise InputError("The number of clusters must be at least 1, and the seed at least 0.")
    if len(points) < 2 or not (varies := points.min(axis=0) < points.max(axis=0)).any():
        return Clusters(np.zeros(len(points), np.int32), ("No two events differ.",))
    with threadpool_limits(1):
        found = module.cluster(
            np.ascontiguousarray(points[:, varies]), clusters=clusters, seed=seed, **settings
        )
    return Clusters(numbered_by_size(found.labels + 1) - 1, found.notes)
