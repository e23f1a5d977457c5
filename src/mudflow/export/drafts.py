"""The slow part of exporting a sample. It needs no ledger, so a worker can do it beforehand."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mudflow.core.files import file_hash, fitting_stem
from mudflow.core.sample import Sample
from mudflow.export.labels import LabelChannels
from mudflow.formats.fcs_write import write_fcs


@dataclass(frozen=True)
class Draft:
    """A sample's `copy` with its `labels`, which lies in a staging folder."""

    labels: LabelChannels
    copy: Sample
    sha256: str

    @classmethod
    def write(cls, stage: Path, name: str, sample: Sample, labels: LabelChannels) -> Self:
        """Under the name that the copy will have unless that is taken, since it holds its name."""
        path = stage / f"{fitting_stem(stage, name)}.fcs"
        return cls(labels, write_fcs(path, sample, labels.columns), file_hash(path))
