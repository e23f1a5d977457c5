"""From the ticks beside a workspace's samples and populations to the options of `train`."""

import glob
from collections import Counter
from collections.abc import Set
from pathlib import Path
from typing import NamedTuple

from mudflow.app.root import Root
from mudflow.app.workspaces import OpenWorkspace
from mudflow.core.errors import InputError
from mudflow.core.tree import PopulationPath, path_text
from mudflow.study.sources import Source


class Ticked(NamedTuple):
    """`fewer_files` says that `files` are not all of the workspace's, and so must be named."""

    files: list[Path]
    exclude: list[str]
    keep_controls: bool
    fewer_files: bool


def read_ticks(
    root: Root, opened: OpenWorkspace, samples: Set[str], populations: Set[PopulationPath]
) -> Ticked:
    """`samples` and `populations` are those that are not ticked."""
    ticked, unticked = list[Source](), list[Source]()
    for entry in opened.workspace.samples:
        if entry in opened.sources and entry.gating.definitions:
            (unticked if opened.key(root, entry) in samples else ticked).append(
                opened.sources[entry]
            )
    skipped = {
        path
        for path in opened.tree
        if any(path[:depth] in populations for depth in range(1, len(path) + 1))
    }
    if not ticked or len(skipped) == len(opened.tree):
        raise InputError("Tick at least one sample and one population.")
    controls = any(each.entry and each.entry.control for each in ticked)
    unticked = [s for s in unticked if controls or not (s.entry and s.entry.control)]
    # Plates reuse names. A sample that shares one with a ticked sample is left out by its file.
    alike = [s for s in unticked if any(t.is_called(exactly(s.name)) for t in ticked)]
    dropped = {each.path for each in alike} - {each.path for each in ticked}
    names = [each.name for each in unticked if each.path not in dropped]

    drawn = {path for each in ticked if each.entry for path in each.entry.gating.definitions}
    endings = Counter(path[-1].casefold() for path in opened.tree)
    names += [
        path[-1] if endings[path[-1].casefold()] == 1 else path_text(path)
        for path in opened.tree
        if path in skipped and path in drawn and path[:-1] not in skipped
    ]
    files = [file for file in opened.files if file not in dropped]
    # Left to itself, the command would also find the files that lie outside the app's folder.
    named = bool(dropped or opened.located.missing)
    return Ticked(files, list(map(exactly, dict.fromkeys(names))), controls, named)


def exactly(name: str) -> str:
    """A name as `--exclude` takes it, which reads wildcards and splits at commas."""
    return glob.escape(name).replace(",", "?")
