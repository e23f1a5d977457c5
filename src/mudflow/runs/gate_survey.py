"""Finding the samples in the files that a run was given, and in those that the folder remembers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mudflow.core.progress import Progress, map_tracked
from mudflow.core.workers import open_workers
from mudflow.result_store.fingerprints import Fingerprint, KnownInputs, fingerprint, source_of
from mudflow.result_store.records import Identity
from mudflow.result_store.register import Entry
from mudflow.runs.gate_members import Found
from mudflow.runs.gate_task import fatal_reason
from mudflow.study.failures import explain
from mudflow.study.sources import Source

_TASK = "Reading the files"


@dataclass
class Survey:
    """`unused` has the names in `exclude` that fit no sample."""

    folder: Path
    exclude: Sequence[str]
    found: list[Found] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.unused = dict.fromkeys(self.exclude)
        self._known = KnownInputs(self.folder)
        self._prints: list[tuple[Source, Fingerprint]] = []

    def run(
        self,
        given: Sequence[Source] | None,
        entries: Iterable[Entry],
        scheduler: str | None,
        progress: Progress,
    ) -> None:
        """If nothing is `given`, all that is remembered counts as given."""
        sources = [source for source in given or () if not self._excluded(source)]
        paths, wanted = {source.real_path for source in sources}, len(sources)
        for entry in entries:
            if entry.state == "present" and entry.input.path not in paths:
                paths.add(entry.input.path)
                sources += filter(None, [source_of(entry.input)])
        for at, outcome in enumerate(self._read(sources, scheduler, progress)):
            source, asked = sources[at], given is None or at < wanted
            if isinstance(outcome, str):
                pieces = tuple(str(piece.resolve()) for piece in source.pieces)
                identity = Identity(source.name, source.real_path, "", pieces=pieces)
                self.found.append(
                    Found(source, 0, identity, asked and not self._excluded(source), outcome)
                )
                continue
            self._prints.append((source, outcome))
            for part, identity in enumerate(outcome.identities(source)):
                left_out = asked and self._excluded(replace(source, name=identity.stem))
                self.found.append(Found(source, part, identity, asked and not left_out))

    def save(self) -> None:
        self._known.save(self._prints)

    def _excluded(self, source: Source) -> bool:
        fitting = [name for name in self.exclude if source.is_called(name)]
        for name in fitting:
            self.unused.pop(name, None)
        return bool(fitting)

    def _read(
        self, sources: Sequence[Source], scheduler: str | None, progress: Progress
    ) -> list[Fingerprint | str]:
        found: dict[int, Fingerprint | str] = {
            at: seen for at, source in enumerate(sources) if (seen := self._known.get(source))
        }
        new = [each for each in enumerate(sources) if each[0] not in found]
        if not scheduler:
            outcomes = map_tracked(lambda each: _survey_file(None, each), new, _TASK, progress)
            found |= {at: outcome for (at, _), outcome in zip(new, outcomes, strict=True)}
        elif new:
            with open_workers(scheduler=scheduler) as workers:
                progress(_TASK, len(found), len(sources))
                for (at, _), outcome in workers.run(
                    _survey_file, None, new, lambda each: fatal_reason(each[1])
                ):
                    found[at] = outcome
                    progress(_TASK, len(found), len(sources))
        return [found[at] for at in range(len(sources))]


def _survey_file(_: None, numbered: tuple[int, Source]) -> Fingerprint | str:
    """The file's fingerprint, or why it cannot be read."""
    try:
        return fingerprint(numbered[1])
    except Exception as error:
        return explain(numbered[1], error)
