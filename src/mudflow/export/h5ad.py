"""An AnnData file per sample, laid out as readfcs does it but without the FCS keywords."""

import re
from collections.abc import Iterable
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

from mudflow.core.arrays import Floats
from mudflow.core.channels import name_key
from mudflow.core.files import atomic_path
from mudflow.core.parallel import tiles
from mudflow.core.text import unique_names
from mudflow.core.tree import path_text
from mudflow.core.version import __version__
from mudflow.export.contract import Export
from mudflow.model.result import Result
from mudflow.preprocess.axes import Axis, Projection


class H5adFiles(Export):
    def write_sample(self, result: Result) -> list[Path]:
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
        adata = anndata.AnnData(
            values, obs, var, layers={"compensated": compensated, "scaled": scaled}
        )
        params = {"method": self.scheme.method, "version": __version__}
        adata.uns["population"] = {"params": params, "columns": populations}
        if result.sign_off:
            adata.uns["population"]["sign_off"] = dict(result.sign_off)
        if (spill := _spill(result, names)) is not None:
            adata.uns["meta"] = {"spill": spill}
        path = self.claim(result.name, ".h5ad")
        with atomic_path(path) as partial:
            adata.write_h5ad(partial)
        return [path]


def _keys(names: Iterable[str]) -> list[str]:
    """HDF5 stores a column under its name, and takes a slash for a folder."""
    return unique_names((re.sub("[/\0]", "_", name) for name in names), ("", ".", "..", "_index"))


def _event_table(result: Result) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`obs`, and the name of each population's column in it."""
    count, masks = result.sample.event_count, result.membership.masks
    paths = [path for path in result.tree if path in masks]

    def constant(text: str) -> object:
        return pd.Categorical.from_codes(np.zeros(count, np.int8), pd.Index([text]))

    names, codes = result.population_codes
    population = pd.Categorical.from_codes(codes, pd.Index(names)).remove_unused_categories()
    columns = [
        ("sample", constant(result.name)),
        ("population", population),
        ("confidence", result.confidence),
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
