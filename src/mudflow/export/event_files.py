"""A file per sample with a row per event: FCS with label channels, or CSV for FlowJo's import."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from mudflow.core.arrays import Array
from mudflow.core.files import atomic_path
from mudflow.core.parallel import tiles
from mudflow.core.sample import Sample
from mudflow.core.tables import as_text
from mudflow.core.text import unique_names
from mudflow.core.tree import PopulationPath, path_text
from mudflow.export.contract import Export
from mudflow.export.drafts import Draft
from mudflow.export.labels import label_channels
from mudflow.export.scheme import GatingScheme
from mudflow.formats.former_names import former_names, spells_name
from mudflow.model.result import Result


class FcsFiles(Export):
    table = "key"

    @classmethod
    def draft(cls, result: Result, scheme: GatingScheme, stage: Path) -> Draft:
        labels = label_channels(result, scheme.steps)
        return Draft.write(stage, result.name, sample_to_copy(result), labels)

    def write_sample(self, result: Result) -> list[Path]:
        labels = self.drafted.labels if self.drafted else label_channels(result, self.scheme.steps)
        path = self.claim(result.name, ".fcs")
        self.write_copy(path, sample_to_copy(result), labels)
        self.ledger.rows[result.name] = labels.key_rows(result)
        return [path]


class CsvFiles(Export):
    """A 0 or 1 per event and population, since that form also holds populations that overlap."""

    table = "key"

    def write_sample(self, result: Result) -> list[Path]:
        masks = result.membership.masks
        paths = [path for path in result.tree if path in masks]
        columns = dict(zip(_column_names(paths), paths, strict=True))
        file = self.claim(result.name, ".csv")
        write_numbers(file, {name: masks[path].view(np.uint8) for name, path in columns.items()})
        self.ledger.rows[result.name] = [
            {
                "sample": result.name,
                "population": path_text(p),
                "column": c,
                "count": result.counts[p],
                **result.sign_off,
            }
            for c, p in columns.items()
        ]
        return [file]


def sample_to_copy(result: Result) -> Sample:
    """Without the keywords that spell a former name. Its times are by the workspace's time step,
    where the user has corrected the file's."""
    entry, sample, former = result.source.entry, result.sample, names_given_up(result)
    keywords = {k: v for k, v in sample.keywords.items() if not spells_name(k, v, former)}
    if "$FIL" in sample.keywords:
        keywords.setdefault("$FIL", sample.source)
    if entry and "$TIMESTEP" in entry.keywords:
        keywords["$TIMESTEP"] = entry.keywords["$TIMESTEP"]
    return replace(sample, keywords=keywords)


def names_given_up(result: Result) -> set[str]:
    """What the sample's file was called, as far as its keywords and its workspace remember."""
    entry, sample = result.source.entry, result.sample
    keywords = [sample.keywords, entry.keywords] if entry else [sample.keywords]
    recorded = [each.get(key, "") for each in keywords for key in ("$FIL", "FILENAME")]
    recorded += [entry.name, entry.uri] if entry else []
    return former_names(recorded, [result.name, sample.source])


def write_numbers(path: Path, columns: Mapping[str, Array]) -> None:
    """One header line and a row per event. The names must need no quotes."""
    options = pyarrow.csv.WriteOptions(include_header=False)
    with atomic_path(path) as partial, partial.open("wb") as file:
        file.write((",".join(columns) + "\n").encode(errors="replace"))
        for tile in tiles(min(map(len, columns.values()), default=0), 1 << 18):
            table = pa.table({str(at): values[tile] for at, values in enumerate(columns.values())})
            pyarrow.csv.write_csv(table, file, options)


def _column_names(paths: Sequence[PopulationPath]) -> list[str]:
    """FlowJo names a population after its column, so use only as much of a path as is needed."""
    endings = Counter(path[start:] for path in paths for start in range(len(path)))
    names = []
    for path in paths:
        shortest_first = (path[start:] for start in reversed(range(len(path))))
        ending = next((ending for ending in shortest_first if endings[ending] == 1), path)
        names.append(as_text(re.sub(r'[\x00-\x1f,;"/]', "_", "_".join(ending))))
    return unique_names(names)
