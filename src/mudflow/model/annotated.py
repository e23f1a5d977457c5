"""Results as AnnData, laid out as readfcs does it but without the FCS keywords."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mudflow.core.arrays import Floats
from mudflow.core.channels import name_key
from mudflow.core.errors import InputError, needs_extra
from mudflow.core.parallel import tiles
from mudflow.core.sampling import random_events
from mudflow.core.text import unique_names
from mudflow.core.tree import path_text
from mudflow.core.version import __version__
from mudflow.model.result import Categories, Column
from mudflow.preprocess.axes import Axis, Projection

try:
    import anndata
except ImportError:
    raise InputError(needs_extra("This", "anndata")) from None

if TYPE_CHECKING:
    from mudflow.model.result import Result

UMAP = "X_umap"
# Enough for a population of 0.1% to form an island, and few enough to take seconds.
MOST_EMBEDDED = 30_000
_PLANE = ("umap_1", "umap_2")


def joined(results: Iterable[Result], *, umap: bool, most: int | None = None) -> anndata.AnnData:
    """Up to `most` events of each sample. A channel or population that one lacks is missing."""
    if most is not None and most < 1:
        raise InputError(f"events must be 1 or more, not {most}.")
    parts, defining = {}, []
    for result in results:
        part = annotated(result, result.model.method if result.model else "")
        if most and most < part.n_obs:
            part = part[random_events(part.n_obs, most)].copy()
        parts[result.name] = part
        own = zip(part.var_names, result.sample.channels, strict=True)
        known = {c.detector: result.prepared.known[d] for d, c in result.prepared.matched.items()}
        defining.append({n for n, c in own if c.stained and known.get(c.detector, c).defines_types})
    if not parts:
        raise InputError("There are no results to put into an AnnData.")
    adata = next(iter(parts.values()))
    if len(parts) > 1:
        ways = {"join": "outer", "merge": "first", "uns_merge": "same", "index_unique": "-"}
        names = list(dict.fromkeys(name for each in parts.values() for name in each.var_names))
        adata = anndata.concat(parts, **ways)
        adata = adata if list(adata.var_names) == names else adata[:, names].copy()
    if umap and UMAP not in adata.obsm:
        shared = set.intersection(*defining)
        adata.obsm[UMAP] = _embedding(adata.layers["scaled"][:, adata.var_names.isin(shared)])
    return adata


def _embedding(values: Floats) -> Floats:
    """Past `MOST_EMBEDDED`, an event lies where the nearest embedded one does."""
    from mudflow.numerics.neighbours import NeighbourIndex
    from mudflow.numerics.umap import embed

    plane = np.full((len(values), 2), np.nan, np.float32)
    complete = np.flatnonzero(np.isfinite(values).all(axis=1))
    if values.shape[1] and len(complete):
        drawn = complete[random_events(len(complete), MOST_EMBEDDED)]
        plane[drawn] = embed(values[drawn])
        if len(others := np.setdiff1d(complete, drawn, assume_unique=True)):
            nearest, _ = NeighbourIndex(values[drawn], 0).search(values[others], 1, probes=6)
            plane[others] = plane[drawn[nearest[:, 0]]]
    return plane


def annotated(result: Result, method: str) -> anndata.AnnData:
    """One sample, with the embedding that it has, if any."""
    channels = result.sample.channels
    names = _keys(channel.marker or channel.name for channel in channels)
    var = pd.DataFrame(
        {
            "channel": [channel.name.partition("::")[0].strip() for channel in channels],
            "marker": [channel.marker for channel in channels],
            "compensated": [channel.compensated for channel in channels],
        },
        index=names,
    )
    obs, populations = _event_table(result)
    values, compensated, scaled = _values(result)
    adata = anndata.AnnData(values, obs, var, layers={"compensated": compensated, "scaled": scaled})
    params = {"method": method, "version": __version__}
    adata.uns["population"] = {"params": params, "columns": populations}
    if result.sign_off:
        adata.uns["population"]["sign_off"] = dict(result.sign_off)
    if (spill := _spill(result, names)) is not None:
        adata.uns["meta"] = {"spill": spill}
    if _PLANE[0] in result.cluster_columns:
        adata.obsm[UMAP] = np.column_stack([np.asarray(result.cluster_columns[n]) for n in _PLANE])
    return adata


def _keys(names: Iterable[str]) -> list[str]:
    """HDF5 stores a column under its name, and takes a slash for a folder."""
    return unique_names((re.sub("[/\0]", "_", name) for name in names), ("", ".", "..", "_index"))


def _event_table(result: Result) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`obs`, and the name of each population's column in it."""
    count, masks = result.sample.event_count, result.membership.masks
    paths = [path for path in result.tree if path in masks]

    def constant(text: str) -> object:
        return pd.Categorical.from_codes(np.zeros(count, np.int8), pd.Index([text]))

    def plain(column: Column) -> object:
        if not isinstance(column, Categories):
            return column
        names, codes = column
        return pd.Categorical.from_codes(codes, pd.Index(names)).remove_unused_categories()

    columns = [
        ("sample", constant(result.name)),
        ("population", plain(result.population_codes)),
        ("confidence", result.confidence),
        *((name, plain(own)) for name, own in result.cluster_columns.items() if name not in _PLANE),
        *((name, constant(text)) for name, text in result.info.items()),
        *((" > ".join(path), masks[path]) for path in paths),
    ]
    keys = _keys(name for name, _ in columns)
    obs = pd.DataFrame({key: values for key, (_, values) in zip(keys, columns, strict=True)})
    obs.index = obs.index.astype(str)
    key = {"population": list(map(path_text, paths)), "column": keys[len(keys) - len(paths) :]}
    return obs, pd.DataFrame(key)


def _values(result: Result) -> Floats:
    """`(3, events, channels)`: as in the file, then compensated, then on the model's scales."""
    sample = result.sample
    known = {axis.detector: axis for axis in result.stained_axes}
    stains = [at for at, channel in enumerate(sample.channels) if channel.stained]
    detectors = [sample.channels[at].detector for at in stains]
    axes = [Axis(name, True, known.get(name, Axis(name)).scale) for name in detectors]
    projection = Projection(sample, axes, result.spillover)
    values = np.empty((3, sample.event_count, len(sample.channels)), np.float32)
    for tile in tiles(sample.event_count):
        rows = sample.read_rows(tile.start, tile.stop)
        values[:, tile] = rows
        values[1][tile, stains] = projection.unscaled(rows).T
        values[2][tile, stains] = projection.scaled(rows).T
    return values


def _spill(result: Result, names: list[str]) -> pd.DataFrame | None:
    """The matrix under `var_names`, where pytometry looks for it, if `X` still needs it."""
    matrix = result.spillover
    raw = {
        name_key(channel.detector): name
        for channel, name in zip(result.sample.channels, names, strict=True)
        if not channel.compensated
    }
    if not matrix or matrix.dyes != matrix.detectors or set(map(name_key, matrix.dyes)) - set(raw):
        return None
    labels = [raw[name_key(dye)] for dye in matrix.dyes]
    return pd.DataFrame(np.array(matrix.coefficients), labels, labels)
