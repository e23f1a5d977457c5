"""From what a user names (files, folders, workspaces, objects in memory) to a list of samples."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mudflow.core.channels import Channel
from mudflow.core.errors import InputError
from mudflow.core.membership import Labels
from mudflow.core.sample import Sample, Spillover
from mudflow.core.text import counted, listed
from mudflow.core.tree import PopulationPath
from mudflow.formats.archive import is_archive
from mudflow.formats.read import FCS_SUFFIXES, find_files, is_workspace, read, read_all
from mudflow.gates.gating import Gate

if TYPE_CHECKING:
    from mudflow.formats.flowjo.read import WorkspaceSample

PathLike = str | os.PathLike[str]

_FEWEST_EVENTS = 100


@dataclass(frozen=True)
class Source:
    """A sample that may not have been read yet.

    `origin` is a path, a `Sample`, a DataFrame or an AnnData. `entry` is what the workspace at
    `workspace` says about it. `info` is its row of the sample sheet. `matrix` and `gates` are
    what a workspace gave it earlier. `pieces` are its files, if it has one per population.
    """

    name: str
    origin: Any
    path: Path | None = None
    workspace: Path | None = None
    entry: WorkspaceSample | None = None
    info: Mapping[str, str] = field(default_factory=dict)
    matrix: Spillover | None = None
    gates: Mapping[PopulationPath, Gate] = field(default_factory=dict)
    pieces: tuple[Path, ...] = ()

    @classmethod
    def of(cls, origin: Any) -> Source:
        if isinstance(origin, Source):
            return origin
        if isinstance(origin, str | os.PathLike):
            return cls(Path(origin).stem, Path(origin), Path(origin))
        if isinstance(origin, Sample):
            return cls(origin.name, origin, origin.path)
        return cls("sample", origin)

    @property
    def file_name(self) -> str:
        return self.path.name if self.path else self.name

    @property
    def real_path(self) -> str | None:
        """Its file as a result folder records it, with links followed."""
        return str(self.path.resolve()) if self.path else None

    @property
    def real_workspace(self) -> str | None:
        return str(self.workspace.resolve()) if self.workspace else None

    @property
    def own_matrix(self) -> Spillover | None:
        return self.entry.gating.spillover if self.entry else self.matrix

    @property
    def own_gates(self) -> Mapping[PopulationPath, Gate]:
        if self.entry is None:
            return self.gates
        definitions = self.entry.gating.definitions
        return {path: each for path, each in definitions.items() if isinstance(each, Gate)}

    def absolute(self) -> Source:
        """For a worker, which may run in another folder."""
        path, workspace = (each and each.absolute() for each in (self.path, self.workspace))
        origin = path if isinstance(self.origin, Path) else self.origin
        return replace(self, origin=origin, path=path, workspace=workspace)

    def read(self) -> Sample:
        if self.pieces and isinstance(self.origin, Path):
            from mudflow.formats.population_files import merge_events

            return merge_events(self.name, self.pieces)
        return read(self.origin)

    def split(self, label_column: str | None = None) -> list[tuple[Source, Labels | None]]:
        """Read it. A plate's FCS file, or an AnnData, can hold several samples."""
        parts = read_all(self.read() if self.pieces else self.origin, label_column)
        return [
            (replace(self, origin=sample, name=sample.name if parts[1:] else self.name), labels)
            for sample, labels in parts
        ]

    def is_called(self, pattern: str) -> bool:
        names = [self.name, self.file_name, *([self.entry.name] if self.entry else [])]
        return pattern in names or any(
            fnmatchcase(name.casefold(), pattern.casefold()) for name in names
        )


def as_list(inputs: Any) -> list[Any]:
    return list(inputs) if isinstance(inputs, list | tuple | Iterator) else [inputs]


def find_sources(
    inputs: Any,
    *,
    group: str | None = None,
    workspaces: bool = True,
    ignore: Iterable[Any] = (),
    damaged: bool = False,
) -> tuple[list[Source], list[str]]:
    """The samples among `inputs`, and notes for the user.

    A workspace alone stands for its own files. Beside event files, it only describes those.
    `ignore` has the other files that the user named, such as a sample sheet in the same folder.
    With `damaged`, a workspace's unreadable files are included, so that they can count as failed.
    """
    given = as_list(inputs)
    side_files = {Path(p).resolve() for p in ignore if isinstance(p, str | os.PathLike)}
    paths = [Path(item) for item in given if isinstance(item, str | os.PathLike)]
    files = [file for file in find_files(paths) if file.resolve() not in side_files]
    gate_files = list(filter(is_workspace, files))
    sources = [Source.of(file) for file in files if file not in gate_files]
    notes = [
        f"Read {path.name} from a copy unpacked beside it." for path in filter(is_archive, paths)
    ]
    if any(file.suffix.lower() in FCS_SUFFIXES for file in files):
        sheets = [s for s in sources if s.path not in paths and _is_side_table(s)]
        sources = [source for source in sources if source not in sheets]
        if sheets:
            notes.append(f"Skipped as holding no events: {listed(s.file_name for s in sheets)}.")
    if gate_files and workspaces:
        sources = _join_workspaces(sources, gate_files, notes, damaged, group)
    if group is not None:
        sources = _in_group(sources, group)
    sources += [Source.of(item) for item in given if not isinstance(item, str | os.PathLike)]
    if not sources:
        raise InputError("No samples were given. Name FCS files, tables, a workspace or a folder.")
    return sources, notes


def _is_side_table(source: Source) -> bool:
    """Whether a table that lies among FCS files is a sample sheet, a matrix or the like."""
    if source.path is None or source.path.suffix.lower() not in (".csv", ".tsv"):
        return False
    try:
        return source.path.stat().st_size < 1e6 and source.read().event_count < _FEWEST_EVENTS
    except (InputError, OSError):
        return True


def _join_workspaces(
    sources: list[Source],
    workspaces: Sequence[Path],
    notes: list[str],
    damaged: bool,
    group: str | None,
) -> list[Source]:
    from mudflow.formats.flowjo.locate import locate_samples
    from mudflow.formats.flowjo.read import read_workspace
    from mudflow.formats.flowjo.template import apply_template

    candidates = [s.path for s in sources if s.path and s.path.suffix.lower() in FCS_SUFFIXES]
    described: dict[Path, dict[str, Source]] = {}  # a plate's file holds several samples
    for path in workspaces:
        workspace = read_workspace(path)
        if workspace.template is not None:
            if not candidates:
                raise InputError(f"{path.name} is a template. Name the FCS files after it.")
            for file in candidates:
                for part, _ in Source.of(file).split():
                    entry = apply_template(path, workspace.template, part.read(), group)
                    tubes = described.setdefault(file.resolve(), {})
                    tubes.setdefault(part.name, replace(part, entry=entry))
            continue
        located = locate_samples(workspace, candidates)
        notes += located.notes
        failing = dict(located.damaged if damaged else ())
        missing = [entry.name for entry in located.missing if entry not in failing]
        if not located.found and not failing and not sources:
            found = f"none of their files was found ({listed(missing, 3)})"
            raise InputError(
                f"{path.name} lists {counted(len(missing), 'sample')}"
                + (f", but {found}" if missing else "")
                + ". Put the FCS files beside the workspace, or name their folder after it."
            )
        if missing and located.found:
            notes.append(
                f"{path.name} lists {counted(len(missing), 'more sample')} whose files are not "
                f"here: {listed(missing, 3)}."
            )
        for entry, sample in located.found:
            assert sample.path is not None
            source = Source(sample.name, sample, sample.path, path, entry)
            first = described.setdefault(sample.path.resolve(), {}).setdefault(sample.name, source)
            if first.entry and first.workspace != path and first.entry.gating != entry.gating:
                raise InputError(
                    f"{sample.source} is gated or compensated differently in {first.workspace} "
                    f"and in {path}. Name the one workspace to use, not their folder."
                )
        for entry, file in located.damaged if damaged else ():
            described[file.resolve()] = {file.stem: Source(file.stem, file, file, path, entry)}
    if not candidates:
        return [*(each for tubes in described.values() for each in tubes.values()), *sources]
    return [
        each
        for source in sources
        for each in (
            (source.path and described.get(source.path.resolve())) or {"": source}
        ).values()
    ]


def one_per_sample(sources: Sequence[Source], pattern: str) -> list[Source]:
    """Gather files that each hold one population, and whose names read as `pattern`."""
    from mudflow.formats.population_names import group_population_files

    files: dict[str, list[Path]] = {}
    for each in group_population_files([s.path for s in sources if s.path], pattern=pattern):
        files.setdefault(each.sample, []).append(each.path.absolute())
    merged = [Source(name, own[0], own[0], pieces=tuple(own)) for name, own in files.items()]
    return merged + [source for source in sources if not source.path]


def readable_channels(sources: Iterable[Source]) -> Iterator[tuple[Channel, ...]]:
    """Those of each sample that can be read. The others fail where they are used."""
    for source in sources:
        with suppress(InputError):
            yield source.read().channels


def group_names(sources: Iterable[Source]) -> list[str]:
    return list(dict.fromkeys(name for s in sources if s.entry for name in s.entry.groups))


def _in_group(sources: list[Source], group: str) -> list[Source]:
    groups = group_names(sources)
    wanted = {group} & set(groups) or {g for g in groups if g.casefold() == group.casefold()}
    if not wanted:
        choices = f"Choose from: {', '.join(groups)}." if groups else "It needs a workspace."
        raise InputError(f"--group: no group called {group!r} has any of these files. {choices}")
    return [source for source in sources if source.entry and wanted & set(source.entry.groups)]
