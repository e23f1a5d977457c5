"""Opening the samples of a result folder again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace as replace_fields

from mudflow.core.arrays import Array
from mudflow.core.errors import InputError
from mudflow.core.membership import PackedMasks
from mudflow.core.text import listed
from mudflow.core.tree import UNASSIGNED
from mudflow.model.result import Categories, Column, Result, flag_columns
from mudflow.result_store.fingerprints import KnownInputs, content_hash, events_hash, source_of
from mudflow.result_store.folder import read_run
from mudflow.result_store.format_1_gates import with_placements
from mudflow.result_store.records import Record, edited_table_path, event_table_path, read_records
from mudflow.study.sources import PathLike, Source

if TYPE_CHECKING:
    from mudflow.model.inputs import Input
    from mudflow.model.model import Model


@dataclass(frozen=True)
class Stored:
    """One sample of a result folder, with the corrections that its record has.

    `channel_map` is the folder's, which serves if the record has none of its own.
    """

    folder: Path
    record: Record
    channel_map: Mapping[str, str] = field(default_factory=dict)

    def column(self, names: Iterable[str]) -> Array:
        """The first of these columns that its event table has."""
        values: Array = self._column(list(names)).to_numpy()
        return values

    def found(self) -> dict[str, Column]:
        """The columns that `discover` added to its event table."""
        found: dict[str, Column] = {n: self.column([n]) for n in ("umap_1", "umap_2", "cluster")}
        status = self._column(["status"]).cast(pa.string()).combine_chunks().dictionary_encode()
        statuses = Categories(status.dictionary.to_pylist(), status.indices.to_numpy())
        return found | {"status": statuses, "rank": self.column(["rank"])}

    def source(self) -> Source:
        """Its input file, if that still holds its events."""
        known = self.record.input
        if known.path is None:
            raise InputError(
                f"{self.folder} knows no file for {self.record.name}. If it has one, gate that "
                "into this folder."
            )
        if source := source_of(known):
            seen = KnownInputs(self.folder).get(source)
            unchanged = (seen.sha256 if seen else content_hash(source)) == known.sha256
            parts = [part for part, _ in source.split()]
            for part in parts:
                if (part.name == known.stem or not parts[1:]) and (
                    unchanged or events_hash(part.read()) == known.events
                ):
                    return part
        raise InputError(
            f"{self.folder} was made from {known.path}, which "
            f"{'has changed since' if source else 'is no longer there'}. "
            "Put that file back, or gate it into this folder from where it is now."
        )

    def reopen(self) -> Input:
        """Its input file, to be compensated as it was then."""
        from mudflow.model.inputs import Input

        return Input(self.source(), self._options())

    def result(self, model: Model, source: Source) -> Result:
        """The stored labels on the events of `source`. Nothing is gated again."""
        record = with_placements(self.record, model)
        prepared = model.panel.prepare(source.read(), **self._options())
        columns = dict(zip(model.tree, flag_columns(model.tree), strict=True))
        masks = PackedMasks(model.for_sample(prepared).available, record.events)
        for path, flags in zip(masks, self._columns([columns[p]] for p in masks), strict=True):
            masks.set_tile(path, slice(0, record.events), _numbers(flags.cast(pa.uint8())))
        named = self._column(["population"]).combine_chunks()
        names = named.dictionary.to_pylist()
        unassigned = np.equal(names, UNASSIGNED)[_numbers(named.indices)] if names else []
        result = model.result(
            replace(source, name=record.name, info=record.info),
            prepared,
            masks,
            _numbers(self._column(["confidence"])),
            np.asarray(unassigned, bool),
        )
        result = replace(
            result,
            corrections=record.corrections,
            notes=record.notes,
            assay=record.assay,
            placements={
                path: each
                if record.version
                else replace_fields(each, gate=model.own_gate(each.gate, prepared))
                for path, each in record.placements
            },
        )
        return result.knowing(record.statistics, record.review)

    def _options(self) -> dict[str, Any]:
        own = self.record.channel_map
        channel_map = self.channel_map if own is None else own
        return {
            "channel_map": channel_map,
            "compensation": self.record.matrix or "none",
            "panel": self.record.panel,
        }

    def _column(self, wanted: Sequence[str]) -> Any:
        (column,) = self._columns([wanted])
        return column

    def _columns(self, choices: Iterable[Sequence[str]]) -> Iterator[Any]:
        """The first of each choice that the table has. Opening it costs more than a column."""
        located = edited_table_path if self.record.automatic else event_table_path
        path = located(self.folder, self.record.name)
        try:
            with pq.ParquetFile(path, read_dictionary=["population"]) as file:
                present = file.schema_arrow.names
                if file.metadata.num_rows != self.record.events:
                    raise InputError(
                        f"{path} no longer has a row for each event. Make the result again."
                    )
                for wanted in choices:
                    name = next((name for name in wanted if name in present), None)
                    if name is None:
                        raise InputError(
                            f"{path} has no column {wanted[0]!r}. It has: {listed(present)}."
                        )
                    yield file.read([name], use_threads=False).column(name)
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"Cannot read {path} ({error}). Make the result again.") from error


def _numbers(column: Any) -> Array:
    """Arrow's own `to_numpy` imports pandas, which takes longer than exporting a sample."""
    whole = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return np.array(np.from_dlpack(whole))


def stored_samples(folder: PathLike) -> list[Stored]:
    folder = Path(folder)
    run, records = read_run(folder), read_records(folder)
    if not records or not run.get("finished"):
        raise InputError(f"{folder} holds no finished results with events. Make the result again.")
    channel_map = run.get("settings", {}).get("channel_map") or {}
    return [Stored(folder, record, channel_map) for record in records.values()]
