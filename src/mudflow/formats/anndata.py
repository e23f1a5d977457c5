"""AnnData, as readfcs, pytometry and Scyan lay it out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.channels import Channel, Role, parse_channel
from mudflow.core.errors import InputError
from mudflow.core.membership import Labels
from mudflow.core.sample import Sample
from mudflow.formats.fcs_data import Parameter, parse_amplification
from mudflow.formats.fcs_spillover import build_spillover, read_spillover
from mudflow.formats.fcs_text import FcsFault, parse_number
from mudflow.formats.tables import arrow_labels, series_to_arrow
from mudflow.formats.tables_columns import build_sample, check_size, find_label_column

SAMPLE_COLUMN = "sample"
_HIGHEST_TRANSFORMED = 20  # pytometry records nothing when it transforms


def load_h5ad(path: Path) -> Any:
    try:
        import anndata
    except ImportError:
        raise InputError(
            f"Reading {path.name} needs the anndata package. Install mudflow[anndata]."
        ) from None
    try:
        return anndata.read_h5ad(path)
    except Exception as error:  # h5py and anndata raise many kinds
        raise InputError(
            f"{path.name} is damaged, or is not an AnnData file. Copy or export it again."
        ) from error


def read_anndata(
    adata: Any, label_column: str | None, path: Path | None = None
) -> tuple[Sample, Labels | None]:
    """All events as one sample: the channels of `X`, then the numeric columns of `obs`."""
    source = path.name if path else "The AnnData"
    if adata.X is None:
        raise InputError(f"{source} has no X. Put the events there, a row for each.")
    check_size(adata.n_obs, adata.n_vars, source)
    meta = adata.uns.get("meta")
    meta = meta if isinstance(meta, Mapping) else {}
    spill = next((meta[key] for key in ("spill", "spillover") if key in meta), None)
    found = _channels_of_x(adata, meta)

    labels, labelled = None, -1
    if label_column is not None:
        names = [*map(str, adata.obs.columns), *(channel.name for channel, _ in found)]
        labelled = find_label_column(names, label_column, source)
        if (in_x := labelled - adata.obs.shape[1]) >= 0:
            import pyarrow as pa

            labels = arrow_labels(pa.array(found.pop(in_x)[1]), source)
        else:
            labels = arrow_labels(series_to_arrow(adata.obs.iloc[:, labelled]), source)

    stains = set(map(str, getattr(spill, "columns", ())))
    for at, (name, series) in enumerate(adata.obs.items()):
        if at != labelled and series.dtype.kind in "fiu":
            channel = parse_channel(str(name))
            if channel.role == Role.FLUORESCENCE and channel.name not in stains:
                channel = msgspec.structs.replace(channel, role=Role.BOOKKEEPING)
            found.append(
                (channel, _in_seconds(channel, series.to_numpy(float, na_value=np.nan), meta))
            )

    sample = build_sample(path.stem if path else "sample", found, path)
    # pytometry compensates X in place, and keeps what it was in this layer.
    return _with_compensation(sample, spill, applied="original" in adata.layers), labels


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


def _channels_of_x(adata: Any, meta: Mapping[str, Any]) -> list[tuple[Channel, Floats]]:
    stored = adata.X[:] if adata.isbacked else adata.X
    stored = stored.toarray() if hasattr(stored, "toarray") else np.asarray(stored)
    var = adata.var.rename(columns=lambda key: str(key).lstrip("$").casefold())
    found = []
    for at, (index, row) in enumerate(var.iterrows()):
        text = {key: str(value).strip() for key, value in row.dropna().items()}
        name = text.get("channel") or text.get("pnn") or str(index)
        marker = text.get("marker") or text.get("pns") or ("" if index == name else str(index))
        channel = parse_channel(name, marker)
        values = stored[:, at] if stored.dtype == np.float32 else stored[:, at].astype(np.float64)
        if channel.role == Role.TIME:
            values = _in_seconds(channel, values, meta)
        else:
            values = _decoded(values, text)
        if text.get("compensated") == "True":
            channel = msgspec.structs.replace(channel, compensated=True)
        found.append((channel, values))
    return found


def _in_seconds(channel: Channel, values: Floats, meta: Mapping[str, Any]) -> Floats:
    step = parse_number(str(meta.get("timestep", "")))
    return values * step if step and channel.name.casefold() == "time" else values


def _decoded(values: Floats, var: Mapping[str, str]) -> Floats:
    """readfcs keeps the stored values, so apply $PnE and $PnG as reading the FCS file would."""
    top, gain = (parse_number(var.get(key, "")) for key in ("pnr", "png"))
    try:
        decades, offset = parse_amplification(var.get("pne", "").strip("()[]"), "$Pn")
    except FcsFault:
        return values
    if decades and top and np.array_equal(values, np.rint(values)):
        return Parameter("I", 0, top, decades, offset).scale(values)
    if not decades and gain and gain != 1 and not _is_transformed(values):
        return values / gain
    return values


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
