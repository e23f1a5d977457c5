"""The UMAP of an AnnData, coloured by markers or labels, and split by a column."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from mudflow.core.arrays import Integers
from mudflow.core.errors import InputError
from mudflow.core.sampling import random_events
from mudflow.core.short_names import short_names, shortened
from mudflow.core.text import counted, listed
from mudflow.core.tree import UNGATED
from mudflow.plots.drawing import TEXT_SIZE, add_side_key, distinct_colours, new_figure, tidy
from mudflow.plots.style import PALE

_MOST_DOTS, _MOST_PLOTS, _MOST_COLUMNS = 50_000, 48, 4
_INCHES = 2.7


def umap(
    adata: Any, color: str | Sequence[str] = "population", *, split: str | None = None
) -> Figure:
    """Draw `obsm["X_umap"]`.

    Parameters
    ----------
    adata : AnnData
        From `to_anndata`.
    color : str or list of str
        Markers, or columns of `obs`: a plot for each.
    split : str, optional
        A column of `obs`, such as the group: a plot for each of its values. All show the same
        number of events, so that a fuller cloud means a commoner population.

    Examples
    --------
    >>> adata = results.to_anndata(events=100)
    >>> figure = mudflow.figures.umap(adata, ["population", "CD3"], split="group")
    """
    if "X_umap" not in getattr(adata, "obsm", ()):
        raise InputError("This needs an AnnData with obsm['X_umap'], as to_anndata() gives.")
    keys, plane = [color] if isinstance(color, str) else list(color), adata.obsm["X_umap"]
    parts = _parts(adata, split)
    if not 0 < len(keys) * len(parts) <= _MOST_PLOTS:
        raise InputError(f"Ask for 1 to {_MOST_PLOTS} plots, not {len(keys) * len(parts):,}.")
    wide = min(len(parts) if split else len(keys), _MOST_COLUMNS)
    lines = math.ceil(len(parts) / wide)
    rows = len(keys) * lines if split else math.ceil(len(keys) / wide)
    shown = np.concatenate(list(parts.values()))
    caption = counted(len(shown) // len(parts), "event") + " a plot."
    figure = new_figure(_INCHES * wide + 1.9, _INCHES * rows, "UMAP", caption)
    grid = figure.add_gridspec(rows, wide)
    low, high = plane[shown].min(axis=0) - 0.5, plane[shown].max(axis=0) + 0.5
    size = float(np.interp(len(shown) / len(parts), [500, 5_000, 30_000], [5, 1.6, 0.6]))
    for number, key in enumerate(keys):
        values, colours = _values(adata, key, shown)
        ends = (
            {}
            if colours
            else dict(zip(("vmin", "vmax"), np.nanpercentile(values[shown], [1, 99]), strict=True))
        )
        for at, (name, events) in enumerate(parts.items()):
            axes = figure.add_subplot(grid[number * lines * wide + at if split else number])
            x, y = plane[events].T
            dots = axes.scatter(x, y, size, values[events], lw=0, rasterized=True, **ends)
            axes.set(
                xlim=(low[0], high[0]), ylim=(low[1], high[1]), xticks=[], yticks=[], box_aspect=1
            )
            tidy(axes, "UMAP 1", "UMAP 2", shortened(f"{key}: {name}" if split else key, 34))
            if at == min(len(parts), wide) - 1 and colours:
                add_side_key(axes, colours)
            elif at == min(len(parts), wide) - 1:
                bar = figure.colorbar(dots, axes.inset_axes((1.04, 0.5, 0.04, 0.5)))
                bar.ax.tick_params(labelsize=TEXT_SIZE)
                bar.set_label("" if key in adata.obs else "Scaled intensity", size=TEXT_SIZE)
    return figure


def _parts(adata: Any, split: str | None) -> dict[str, Integers]:
    """Each plot's events, in random order so that no sample hides another."""
    placed = np.isfinite(adata.obsm["X_umap"]).all(axis=1)
    if split and split not in adata.obs:
        raise InputError(f"obs has no column {split!r}. It has: {listed(adata.obs, 20)}.")
    codes, names = adata.obs[split].factorize() if split else (np.zeros(len(placed)), [""])
    parts = {
        str(name): np.flatnonzero(placed & (codes == at))
        for at, name in enumerate(names[: _MOST_PLOTS + 1])
    }
    if not (parts := {name: events for name, events in parts.items() if len(events)}):
        raise InputError("No event has a place in obsm['X_umap'].")
    most, random = min(_MOST_DOTS, *map(len, parts.values())), np.random.default_rng(0)
    return {
        name: random.permutation(own[random_events(len(own), most)]) for name, own in parts.items()
    }


def _values(adata: Any, key: str, shown: Integers) -> tuple[Any, dict[str, str]]:
    """A number for each event, or else a colour and what the colours mean."""
    if key not in adata.obs:
        if key not in adata.var_names:
            raise InputError(
                f"{key!r} is no marker, and no column of obs. "
                f"Markers: {listed(adata.var_names, 60)}."
            )
        return np.asarray(adata.layers.get("scaled", adata.X)[:, adata.var_names.get_loc(key)]), {}
    column = adata.obs[key]
    if column.dtype.kind == "f":
        return column.to_numpy(), {}
    codes, labels = column.factorize(sort=True, use_na_sentinel=False)
    names, shades = list(map(str, labels)), distinct_colours(len(labels))
    shades = [PALE if n in (UNGATED, "False") else s for n, s in zip(names, shades, strict=True)]
    if key == "population":
        known = adata.uns.get("population", {}).get("columns", {}).get("population", ())
        names = _last_names([*names, *(set(known) - set(names))])[: len(names)]
    return to_rgba_array(shades)[codes], {names[at]: shades[at] for at in np.unique(codes[shown])}


def _last_names(paths: Sequence[str]) -> list[str]:
    """As little of each path as tells it from the others."""
    return list(short_names(tuple(path.split("/")) for path in paths).values())
