"""Opening one stored sample for its exports. This is the same code here and in a worker."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mudflow.core.errors import InputError
from mudflow.core.files import temporary_name
from mudflow.export import draft_exports
from mudflow.export.scheme import GatingScheme
from mudflow.model.model import Model
from mudflow.model.result import Result
from mudflow.result_store.records import read_records
from mudflow.result_store.stored import Stored
from mudflow.study.sources import Source

if TYPE_CHECKING:
    from mudflow.export.drafts import Draft


class AtHand(NamedTuple):
    """A sample's place in a file that has just been seen to hold it. `file` tells files apart."""

    source: Source
    part: int
    file: int


@dataclass(frozen=True)
class ExportTask:
    """`described` is the sample with its workspace's entry. `kinds` are the exports it lacks."""

    name: str
    kinds: tuple[str, ...]
    at_hand: AtHand | None
    described: Source | None


@dataclass(frozen=True)
class ExportJob:
    """It keeps the file that was opened last, since a plate's tubes follow each other."""

    folder: Path
    staging: Path
    model: Model
    _last: dict[int, list[Source]] = field(default_factory=dict)

    def open(self, found: AtHand) -> Source:
        if found.file not in self._last:
            self._last.clear()
            self._last[found.file] = [part for part, _ in found.source.split()]
        return self._last[found.file][found.part]


class Opened(NamedTuple):
    """The result comes without its model, which is large and which the receiver has."""

    result: Result
    drafts: "dict[str, Draft]"


def open_for_export(job: ExportJob, task: ExportTask) -> Opened | str:
    """Or why the sample cannot be exported."""
    try:
        stored = Stored(job.folder, read_records(job.folder)[task.name])
        source = job.open(task.at_hand) if task.at_hand else stored.source()
        result = stored.result(job.model, task.described or source)
    except InputError as error:
        return error.message
    stage, scheme = job.staging / temporary_name(), GatingScheme.of(job.model)
    return Opened(replace(result, model=None), draft_exports(task.kinds, result, scheme, stage))
