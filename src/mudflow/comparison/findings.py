"""A discovery's findings as populations, which its `statistics.csv` does not hold."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from mudflow.core.errors import InputError
from mudflow.core.membership import PackedMasks
from mudflow.core.tables import Cell, Row, as_text
from mudflow.core.tree import path_text
from mudflow.formats.sample_sheet import read_table
from mudflow.model.model import Model
from mudflow.model.result import flag_columns
from mudflow.predict.medians import population_medians
from mudflow.result_store.records import Record
from mudflow.result_store.stored import Stored


def finding_rows(
    folder: Path, run: dict[str, Any], model: Model | None
) -> Callable[[Record], list[Row]]:
    """A sample's further rows of statistics. Medians need its input file, and are else missing."""
    if run["command"] != "discover" or model is None:
        return lambda _: []
    header, lines = read_table(folder / "findings.csv", ("rank",))
    findings = [dict(zip(header, line.cells, strict=True)) for line in lines]
    paths = {as_text(path_text(path)): path for path in model.tree}
    flags = dict(zip(model.tree, flag_columns(model.tree), strict=True))

    def rows(record: Record) -> list[Row]:
        stored = Stored(folder, record, run["settings"].get("channel_map") or {})
        clusters, masks = stored.column(["cluster"]), {}
        found: list[dict[str, Cell]] = []
        for each in findings:
            parent = paths.get(each["parent"], ())
            within = stored.column([flags[parent]]) if parent else np.ones(len(clusters))
            within = within.astype(bool)
            path = (*parent, f"Finding {each['rank']}: {each['phenotype']}")
            masks[path] = within & (clusters == int(each["cluster"]))
            count, whole = int(masks[path].sum()), int(within.sum())
            found.append(
                {
                    **dict.fromkeys(record.statistics[0]),
                    "population": path_text(path),
                    "parent": path_text(parent),
                    "count": count,
                    "percent_of_parent": 100 * count / whole if whole else None,
                }
            )
        with suppress(InputError):
            prepared = stored.reopen().prepare(model.panel)
            stains, packed = prepared.stains(), PackedMasks.of(masks, len(clusters))
            matrix, axes = prepared.compensation.matrix, list(stains.values())
            medians = population_medians(prepared.sample, axes, matrix, packed, list(masks))
            for row, values in zip(found, medians.tolist(), strict=True):
                row |= {f"median {title}": v for title, v in zip(stains, values, strict=True)}
        return list(found)

    return rows if findings else lambda _: []
