"""Joining a sample sheet to samples, so that no row describes two files."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mudflow.core.errors import InputError
from mudflow.core.text import listed
from mudflow.study.sources import PathLike, Source

if TYPE_CHECKING:
    from mudflow.formats.sample_sheet import SampleSheet, SheetRow


class Joined(NamedTuple):
    """`named` says that some row has the sample's name, and `doubt` why none can be chosen."""

    row: SheetRow | None = None
    named: bool = False
    doubt: str = ""


def read_sheet(path: PathLike | None) -> SampleSheet | None:
    if path is None:
        return None
    from mudflow.formats.sample_sheet import read_sample_sheet

    return read_sample_sheet(Path(path))


def with_sheet_rows(
    sources: Sequence[Source], sheet: SampleSheet | None, notes: list[str]
) -> list[Source]:
    if sheet is None:
        return list(sources)
    joined = []
    for source, (row, _, doubt) in zip(sources, join(sheet, sources), strict=True):
        if doubt:
            raise InputError(doubt)
        if row is None:
            notes.append(no_row(sheet, source.name))
        joined.append(replace(source, info=row.values if row else dict.fromkeys(sheet.columns, "")))
    return joined


def no_row(sheet: SampleSheet, name: str) -> str:
    return f"{sheet.path.name} has no row for {name}, so its cells are empty."


def join(
    sheet: SampleSheet,
    sources: Sequence[Source],
    claim: Callable[[int, SheetRow], tuple[bool, ...]] = lambda place, row: (),
) -> list[Joined]:
    """A row that fits several files goes to the one whose folders it names. Failing that it goes
    to the strongest `claim`, or to none. The tubes of a plate may share the row of their file."""
    joined = [Joined()] * len(sources)
    rivals: dict[str, dict[int, tuple[SheetRow, tuple[int, ...]]]] = defaultdict(dict)
    for place, source in enumerate(sources):
        try:
            if row := _row_of(source, sheet):
                folders = row.shared_folders(source.path.absolute()) if source.path else 0
                rivals[row.digest][place] = row, (folders, *claim(place, row))
        except InputError as error:
            joined[place] = Joined(named=True, doubt=error.message)
    for claims in rivals.values():
        best = max(strength for _, strength in claims.values())
        winners = [place for place, (_, strength) in claims.items() if strength == best]
        files = dict.fromkeys(sources[place].path for place in winners)
        for place, (row, _) in claims.items():
            if len(files) == 1:
                joined[place] = Joined(row if sources[place].path in files else None, named=True)
                continue
            shown = listed(("/".join(file.parts[-2:]) for file in files if file), 3)
            doubt = f"{sheet.path.name} has one row for {row.file}, which fits {shown}."
            joined[place] = Joined(None, True, f"{doubt} Give each file a row, with its folder.")
    return joined


def _row_of(source: Source, sheet: SampleSheet) -> SheetRow | None:
    if source.path is None:
        return sheet.find(source.name)
    path = source.path.absolute()
    if path.stem == source.name:
        return sheet.find(path)
    # A tube of a plate, which lies in the plate's folder.
    return sheet.find(f"{path.parent}/{source.name}") or sheet.find(path)
