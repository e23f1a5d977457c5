"""What happens before and after every method.

A method's module has `Settings`, `MOST_EVENTS` and `cluster(points, settings)`. The points are
float32, on comparable scales, and vary in every channel. Labels may be any integers from -1.
"""

from types import ModuleType
from typing import Annotated, Any

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from mudflow.clustering.methods import Clusters
from mudflow.clustering.methods.scaling import comparable
from mudflow.core.arrays import Floats
from mudflow.core.errors import InputError
from mudflow.numerics.dbm import numbered_by_size
from mudflow.numerics.neighbours import NeighbourIndex
from mudflow.numerics.points import as_points

Count = Annotated[int, msgspec.Meta(ge=1)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e9)]


class Common(msgspec.Struct, frozen=True):
    """The settings of every method."""

    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 0
    clusters: Count | None = None
    rescale: bool = True


def run(
    module: ModuleType, values: Floats, clusters: int | None, seed: int, given: dict[str, Any]
) -> Clusters:
    settings = _checked(module.Settings, {**given, "clusters": clusters, "seed": seed})
    points = as_points(values, "values")
    if not len(points):
        return Clusters(np.zeros(0, np.int32))
    if settings.rescale:
        points = comparable(points)
    if module.MOST_EVENTS is None or len(points) <= module.MOST_EVENTS:
        found = _cluster(module, points, settings)
    else:
        random = np.random.default_rng(seed)
        drawn = np.sort(random.choice(len(points), module.MOST_EVENTS, replace=False))
        some = _cluster(module, points[drawn], settings)
        labels = some.labels[NeighbourIndex(points[drawn], seed).search(points, 1)[0][:, 0]]
        labels[drawn] = some.labels
        note = (
            f"A random subsample of {len(drawn):,} of the {len(points):,} events was clustered. "
            "Each of the others took the cluster of its nearest neighbour among those."
        )
        found = Clusters(labels, (note, *some.notes))
    labels = numbered_by_size(found.labels + 1) - 1
    notes = list(found.notes)
    if clusters and labels.max() + 1 < clusters:
        notes.append(f"These events gave only {labels.max() + 1} of the {clusters} clusters.")
    if noise := np.count_nonzero(labels < 0):
        notes.append(f"{noise:,} events ({noise / len(labels):.1%}) are in no cluster.")
    return Clusters(labels, tuple(notes))


def _checked(kind: type[Common], given: dict[str, Any]) -> Common:
    known = [name for name in kind.__struct_fields__ if name not in ("seed", "clusters")]
    if unknown := sorted(given.keys() - kind.__struct_fields__):
        raise InputError(
            f"This method has no setting {unknown[0]!r}. Its settings are: {', '.join(known)}."
        )
    plain = {name: np.asarray(value).tolist() for name, value in given.items()}
    try:
        return msgspec.convert(plain, kind, strict=False)
    except msgspec.ValidationError as error:
        expected, _, name = str(error).partition(" - at `$.")
        raise InputError(f"The setting `{name} cannot be used. {expected}.") from error


def _cluster(module: ModuleType, points: Floats, settings: Common) -> Clusters:
    varies = np.ptp(points, axis=0) > 0
    if not varies.any():
        return Clusters(np.zeros(len(points), np.int32), ("No two events differ.",))
    # BLAS and OpenMP add in an order that depends on their number of threads.
    with threadpool_limits(1):
        found: Clusters = module.cluster(points.compress(varies, axis=1), settings)
    return found
