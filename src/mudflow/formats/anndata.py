"""AnnData, as readfcs, pytometry and Scyan lay it out."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import msgspec
import numpy as np

from mudflow.core.arrays import Floats, Mask
from mudflow.core.channels import Channel, Role, parse_channel
from mudflow.core.errors import InputError, MudflowError, needs_extra
from mudflow.core.membership import Labels
from mudflow.core.parallel import tiles
from mudflow.core.sample import Sample, glimpse
from mudflow.core.text import parse_number
from mudflow.formats.fcs_data import Parameter, parse_amplification
from mudflow.formats.fcs_spillover import build_spillover, read_spillover
from mudflow.formats.fcs_text import FcsFault
from mudflow.formats.spent_matrix import with_matrix_judged
from mudflow.formats.tables import arrow_labels, series_to_arrow
from mudflow.formats.tables_columns import check_size, find_label_column, number_labels
from mudflow.formats.tables_rows import TableBuilder, block_rows

SAMPLE_COLUMN = "sample"
_HIGHEST_TRANSFORMED = 20  # pytometry records nothing when it transforms

Decoder = Callable[[Floats], Floats]


@contextmanager
def open_h5ad(path: Path) -> Iterator[Any]:
    """What `read_anndata` needs of a file. X, the layers and the events' names stay on disk."""
    try:
        import anndata
        import h5py
    except ImportError:
        raise InputError(needs_extra(f"Reading {path.name}", "anndata")) from None
    try:
        with h5py.File(path) as file:
            is_current = file["obs"].attrs.get("encoding-version") == "0.2.0"
            yield _parts_of(file, anndata) if is_current else anndata.read_h5ad(path)
    except (MudflowError, MemoryError):
        raise
    except Exception as error:  # h5py and anndata raise many kinds
        raise InputError(
            f"{path.name} is damaged, or is not an AnnData file. Copy or export it again."
        ) from error


def _parts_of(file: Any, anndata: Any) -> SimpleNamespace:
    import pandas as pd

    read, obs, events = anndata.io.read_elem, file["obs"], file.get("X")
    is_dense = events is None or hasattr(events, "shape")
    return SimpleNamespace(
        X=events if is_dense else anndata.io.sparse_dataset(events),
        obs=pd.DataFrame({name: read(obs[name]) for name in obs.attrs["column-order"]}),
        var=read(file["var"]),
        uns={"meta": read(file["uns/meta"])} if "uns/meta" in file else {},
        layers=list(file.get("layers", ())),
    )


def read_anndata(
    adata: Any, label_column: str | None, path: Path | None = None
) -> tuple[Sample, Labels | None]:
    """All events as one sample: the channels of `X`, then the numeric columns of `obs`."""
    source = path.name if path else "The AnnData"
    if (events := adata.X) is None:
        raise InputError(f"{source} has no X. Put the events there, a row for each.")
    count, width = events.shape
    check_size(count, width, source)
    meta = adata.uns.get("meta")
    meta = meta if isinstance(meta, Mapping) else {}
    spill = next((meta[key] for key in ("spill", "spillover") if key in meta), None)
    blocks = partial(_blocks, events)
    found = _channels_of_x(adata.var, meta, blocks)

    labels, labelled = None, -1
    if label_column is not None:
        names = [*map(str, adata.obs.columns), *(channel.name for channel, _ in found.values())]
        labelled = find_label_column(names, label_column, source)
        if (in_x := labelled - adata.obs.shape[1]) >= 0:
            _, decode = found.pop(in_x)
            numbers = [decode(block[:, in_x]).copy() for _, block in blocks()]
            labels = number_labels(np.concatenate(numbers), source)
        else:
            labels = arrow_labels(series_to_arrow(adata.obs.iloc[:, labelled]), source)

    stains = set(map(str, getattr(spill, "columns", ())))
    channels, more = [channel for channel, _ in found.values()], []
    for at, (name, series) in enumerate(adata.obs.items()):
        if at != labelled and series.dtype.kind in "fiu":
            channel = parse_channel(str(name))
            if channel.role == Role.FLUORESCENCE and channel.name not in stains:
                channel = msgspec.structs.replace(channel, role=Role.BOOKKEEPING)
            channels.append(channel)
            more.append((channel, series))

    table = TableBuilder(len(channels))
    for rows, block in blocks():
        of_obs = (
            _in_seconds(channel, meta, series.iloc[rows].to_numpy(float, na_value=np.nan))
            for channel, series in more
        )
        table.add([*(decode(block[:, at]) for at, (_, decode) in found.items()), *of_obs])
    sample = table.sample(path.stem if path else "sample", dict(enumerate(channels)), path)
    # pytometry compensates X in place, and keeps what it was in this layer.
    sample = _with_compensation(sample, spill, applied="original" in adata.layers)
    return with_matrix_judged(sample, glimpse(sample)), labels


def sample_names(adata: Any, source: str) -> Labels | None:
    """Each event's sample, if there are several."""
    if SAMPLE_COLUMN not in adata.obs:
        return None
    names = arrow_labels(series_to_arrow(adata.obs[SAMPLE_COLUMN]), source)
    if len(names.names) > 1 and (names.codes < 0).any():
        raise InputError(
            f"Some events in {source} have no obs[{SAMPLE_COLUMN!r}]. Fill it in, or remove them."
        )
    return names if len(names.names) > 1 else None


def split_samples(
    whole: Sample, labels: Labels | None, names: Labels
) -> list[tuple[Sample, Labels | None]]:
    """A sample for each of the `sample_names`."""
    tables = [TableBuilder(len(whole.channels)) for _ in names.names]
    for tile in tiles(whole.event_count, block_rows(len(whole.channels))):
        rows, codes = whole.read_rows(tile.start, tile.stop), names.codes[tile]
        for code in np.unique(codes[codes >= 0]):
            tables[code].add(list(rows[codes == code].T))
    order = np.argsort(names.codes, kind="stable")
    bounds = np.searchsorted(names.codes[order], np.arange(len(tables) + 1))
    return [
        (
            replace(whole, name=name, event_count=int(stop - start), read_rows=table.rows()),
            labels and Labels(labels.names, labels.codes[order[start:stop]]),
        )
        for name, table, (start, stop) in zip(names.names, tables, pairwise(bounds), strict=True)
    ]


def _blocks(events: Any) -> Iterator[tuple[slice, Floats]]:
    if getattr(events, "format", "") == "csc":  # which has no quick way to its rows
        events = events[:].tocsr()
    for rows in tiles(events.shape[0], block_rows(events.shape[1])):
        block = events[rows]
        block = block.toarray() if hasattr(block, "toarray") else np.asarray(block)
        yield rows, block if block.dtype == np.float32 else block.astype(np.float64)


def _channels_of_x(
    var: Any, meta: Mapping[str, Any], blocks: Callable[[], Iterator[tuple[slice, Floats]]]
) -> dict[int, tuple[Channel, Decoder]]:
    @cache
    def survey() -> Mask:
        """Per column, whether its values are all whole, and whether they look transformed."""
        parts = [
            ((block == np.rint(block)).all(axis=0), [_is_transformed(each) for each in block.T])
            for _, block in blocks()
        ]
        return np.asarray(np.all(parts, axis=0).T)

    var = var.rename(columns=lambda key: str(key).lstrip("$").casefold())
    found = {}
    for at, (index, row) in enumerate(var.iterrows()):
        text = {key: str(value).strip() for key, value in row.dropna().items()}
        name = text.get("channel") or text.get("pnn") or str(index)
        marker = text.get("marker") or text.get("pns") or ("" if index == name else str(index))
        channel = parse_channel(name, marker)
        timed = channel.role == Role.TIME
        decode = partial(_in_seconds, channel, meta) if timed else _decoder(text, survey, at)
        if text.get("compensated") == "True":
            channel = msgspec.structs.replace(channel, compensated=True)
        found[at] = channel, decode
    return found


def _in_seconds(channel: Channel, meta: Mapping[str, Any], values: Floats) -> Floats:
    step = parse_number(str(meta.get("timestep", "")))
    return values * step if step and channel.name.casefold() == "time" else values


def _decoder(var: Mapping[str, str], survey: Callable[[], Mask], column: int) -> Decoder:
    """readfcs keeps the stored values, so apply $PnE and $PnG as reading the FCS file would."""
    top, gain = (parse_number(var.get(key, "")) for key in ("pnr", "png"))
    try:
        decades, offset = parse_amplification(var.get("pne", "").strip("()[]"), "$Pn")
    except FcsFault:
        return np.asarray
    if decades and top and survey()[column, 0]:
        return Parameter("I", 0, top, decades, offset).scale
    if not decades and gain and gain != 1 and not survey()[column, 1]:
        return lambda values: values / gain
    return np.asarray


def _is_transformed(values: Floats) -> bool:
    return not (np.abs(values) > _HIGHEST_TRANSFORMED).any()


def _with_compensation(sample: Sample, spill: Any, *, applied: bool) -> Sample:
    spillover, problem = None, ""
    if isinstance(spill, str):
        spillover, problem = read_spillover({"SPILL": spill}, sample.channels)
    elif spill is not None and np.size(spill):
        try:
            if not hasattr(spill, "columns") or spill.shape[0] != spill.shape[1]:
                raise FcsFault("is not a square table with the channels' names")
            names = list(map(str, spill.columns))
            spillover = build_spillover(names, spill.to_numpy(float), sample.channels)
        except (FcsFault, ValueError) as fault:
            problem = f'its uns["meta"]["spill"] {fault}'
    in_matrix = spillover.detectors if spillover else ()
    mixed = [c.detector in in_matrix if spillover else c.stained for c in sample.channels]
    channels = tuple(
        msgspec.structs.replace(channel, compensated=True) if applied and is_mixed else channel
        for channel, is_mixed in zip(sample.channels, mixed, strict=True)
    )
    # Transformed values can no longer be compensated, and compensated ones need no matrix.
    if sample.event_count and _is_transformed(sample.read_rows(0, 100_000)[:, mixed]):
        spillover, problem = None, ""
    return replace(
        sample, channels=channels, spillover=spillover, spillover_problem="" if applied else problem
    )
