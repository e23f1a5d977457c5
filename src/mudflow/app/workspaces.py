"""A workspace, with only those of its files that lie in the app's folder."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from mudflow.app.catalogue import walk
from mudflow.app.root import Root
from mudflow.core.errors import InputError
from mudflow.core.tree import PopulationTree
from mudflow.formats.flowjo.folders import Surroundings
from mudflow.formats.flowjo.locate import Located, locate_samples
from mudflow.formats.flowjo.read import Workspace, WorkspaceSample, read_workspace
from mudflow.formats.read import EVENT_SUFFIXES, FCS_SUFFIXES, WORKSPACE_SUFFIX, find_files
from mudflow.plots.wording import sample_labels
from mudflow.study.inspection import inspect_files
from mudflow.study.sources import Source

_UNPAIRED = "was paired with no sample"


@dataclass(frozen=True)
class OpenWorkspace:
    workspace: Workspace
    located: Located

    @cached_property
    def sources(self) -> dict[WorkspaceSample, Source]:
        return {
            entry: Source(sample.name, sample, sample.path, self.workspace.path, entry)
            for entry, sample in self.located.found
        }

    @cached_property
    def tree(self) -> PopulationTree:
        samples = self.workspace.samples
        return PopulationTree(path for entry in samples for path in entry.gating.definitions)

    @property
    def files(self) -> list[Path]:
        return list(dict.fromkeys(each.path for each in self.sources.values() if each.path))

    def key(self, root: Root, entry: WorkspaceSample) -> str:
        """By its file, which stays the same however the workspace is saved again."""
        source = self.sources.get(entry)
        if source is None or source.path is None:
            return entry.uri or entry.name
        file = root.name(source.path)
        return file if source.name == source.path.stem else f"{file}: {source.name}"

    def outline(self, root: Root) -> dict[str, Any]:
        """What can be said without reading events."""
        entries, damaged = self.workspace.samples, dict(self.located.damaged)
        names = [self.sources[e].name if e in self.sources else Path(e.name).stem for e in entries]
        keys, shared = [self.key(root, entry) for entry in entries], Counter(names)
        names = [key if shared[name] > 1 else name for key, name in zip(keys, names, strict=True)]
        samples = [
            {
                "key": key,
                "name": name,
                "label": label,
                "events": self.sources[entry].read().event_count if entry in self.sources else None,
                "damaged": entry in damaged,
                "groups": entry.groups,
                "control": entry.control,
                "gates": len(entry.gating.definitions),
            }
            for entry, key, name, label in zip(
                entries, keys, names, sample_labels(names), strict=True
            )
        ]
        return {
            "revision": str(self.workspace.path.stat().st_mtime_ns),
            "samples": samples,
            "populations": self.tree.paths,
            "notes": [root.for_page(note) for note in self.located.notes if _UNPAIRED not in note],
        }

    def counts(self, root: Root, key: str) -> dict[str, Any]:
        """One sample's counts beside FlowJo's."""
        entry = next((each for each in self.sources if self.key(root, each) == key), None)
        if entry is None:
            raise InputError("This sample's file was not found, so its gates cannot be counted.")
        (found,), notes = inspect_files([self.sources[entry]])
        return {
            "counts": [{**vars(each), "disagrees": each.disagrees} for each in found.counts],
            "compensation": found.compensation,
            "notes": list(map(root.for_page, notes)),
        }


def open_workspace(root: Root, given: str | Path, folders: Sequence[str] = ()) -> OpenWorkspace:
    """`folders` are other places to look for its FCS files."""
    if not (path := root.path(given)).is_file():
        raise InputError(f"There is no workspace {given}. It may have been moved or renamed.")
    workspace = _read(path, path.stat().st_mtime_ns)
    check_workspace(root, path)
    files = [
        Path(entry)
        for top in [path.parent, *map(root.path, folders)]
        for _, entries, run in walk(root, top)
        for entry in entries
        if entry.name.lower().endswith(FCS_SUFFIXES) and Path(entry).is_file()
        if not run
    ]
    surroundings = Surroundings(path)
    named = (file for entry in workspace.samples for file in surroundings.at_uri(entry.uri))
    files += [root.path(file) for file in named if root.holds(file)]
    return _locate(workspace, tuple((f, f.stat().st_mtime_ns) for f in dict.fromkeys(files)))


def confined_inputs(root: Root, given: str) -> list[Path]:
    """The inputs that stand for a file or a folder, and lead to nothing outside the app's."""
    path = root.path(given)
    for link in root.links_out(path, hidden=False):
        if link.is_dir() or link.suffix.lower() in (*EVENT_SUFFIXES, WORKSPACE_SUFFIX):
            root.path(link, f"The target of the link {root.name(link)}")
    files = find_files([path])
    workspaces = [file for file in files if file.suffix.lower() == WORKSPACE_SUFFIX]
    for each in workspaces:
        check_workspace(root, each)
    if not workspaces or any(file.suffix.lower() in FCS_SUFFIXES for file in files):
        return [path]
    # Left to itself, a workspace would be followed to wherever it says that its files are.
    if found := [file for each in workspaces for file in open_workspace(root, each).files]:
        return [path, *found]
    raise InputError(
        f"None of the files of {workspaces[0].name} is in {root.folder.name}, the folder that "
        "this app may use. Put them beside the workspace."
    )


def check_workspace(root: Root, path: Path) -> None:
    """Refuse one that would have a file outside read. FCS files out there are merely missing."""
    workspace, surroundings = _read(path, path.stat().st_mtime_ns), Surroundings(path)
    for file in (file for entry in workspace.samples for file in surroundings.at_uri(entry.uri)):
        if file.suffix.lower() not in FCS_SUFFIXES:
            root.path(file, f"{file.name}, which {path.name} names as a sample,")
    uris = {each.uri for entry in workspace.samples for each in entry.derived if each.uri}
    for table in (table for uri in uris for table in surroundings.named_by(uri)):
        root.path(table, f"{table.name}, from which {path.name} takes a parameter,")


@lru_cache(maxsize=4)
def _read(path: Path, changed: int) -> Workspace:
    return read_workspace(path)


_located: dict[object, OpenWorkspace] = {}


def _locate(workspace: Workspace, files: tuple[tuple[Path, int], ...]) -> OpenWorkspace:
    """The last one is kept, since the page counts a workspace's samples one request at a time."""
    if (found := _located.get((id(workspace), files))) is None:
        paths = [path for path, _ in files]
        nothing = Located([], list(workspace.samples), [])
        found = OpenWorkspace(workspace, locate_samples(workspace, paths) if paths else nothing)
        _located.clear()
        _located[id(workspace), files] = found
    return found
