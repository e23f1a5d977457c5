"""Giving each sample of a folder its row of the sample sheet that it was gated with.

Sheets name files, and instruments use the same names again. So a row stays with the sample that
has it, until the row is edited or that sample gets another.
"""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from mudflow.core.text import listed
from mudflow.runs.gate_members import Member
from mudflow.study.sheet_rows import join, no_row, read_sheet

if TYPE_CHECKING:
    from mudflow.formats.sample_sheet import SampleSheet


def give_rows(members: Sequence[Member], given: "SampleSheet | None", notes: list[str]) -> None:
    """`given` is a sheet that this run was given. The others are read again."""
    by_sheet: dict[str, list[Member]] = defaultdict(list)
    for each in members:
        if each.found and each.entry.reading.sheet:
            by_sheet[each.entry.reading.sheet].append(each)
    for path, users in by_sheet.items():
        stated = given is not None and str(given.path.resolve()) == path
        if sheet := given if stated else os.path.isfile(path) and read_sheet(path):  # noqa: PTH113
            _join(sheet, users, _held_elsewhere(members, path, stated), stated, notes)
        elif new := [each.entry.name for each in users if not each.entry.info]:
            notes.append(
                f"The folder's sample sheet, {Path(path).name}, is no longer there, so "
                f"{listed(new, 3)} got no row. Give it with --samples."
            )


def _held_elsewhere(members: Sequence[Member], sheet: str, stated: bool) -> dict[str, Member]:
    """The rows of samples that are not being joined. To give the sheet again says that a row whose
    sample has left the folder is meant for the file that replaced it."""

    def holds(each: Member) -> bool:
        if each.found:
            return False
        if not each.present:
            return not stated
        return each.entry.reading.sheet == sheet or not each.entry.input.path

    return {each.entry.row: each for each in members if each.entry.row and holds(each)}


def _join(
    sheet: "SampleSheet",
    users: Sequence[Member],
    holders: dict[str, Member],
    stated: bool,
    notes: list[str],
) -> None:
    sources = [replace(e.found.source, name=e.entry.input.stem) for e in users if e.found]
    joined = join(
        sheet, sources, lambda at, row: (users[at].entry.row == row.digest, users[at].given)
    )
    listed_rows = {row.digest: row for rows in sheet.rows.values() for row in rows}
    for each in users:
        if each.entry.row in listed_rows:  # a sample that had left the folder kept only the digest
            each.update(info=listed_rows[each.entry.row].values)

    def turn(at: int) -> tuple[bool, bool]:
        """Those that have a row and get one, then those that may keep theirs, then the others."""
        return not any(users[at].entry.info.values()), joined[at].row is None

    taken: dict[str, Member] = {}
    for at in sorted(range(len(users)), key=turn):
        member, (row, named, doubt) = users[at], joined[at]
        entry = member.entry
        holder = None
        if row and row.digest != entry.row:
            holder = holders.get(row.digest) or taken.get(row.digest)
        if holder and not (holder.found and holder.entry.input.path == entry.input.path):
            row, owner = None, holder.entry.name or "the sample that it replaced"
            advice = "Edit the row" if holder.present else "Edit the row, or give --samples again"
            doubt = f"{sheet.path.name}: the row for {entry.name} belongs to {owner}. {advice}."
        if row:
            member.update(row=row.digest, info=row.values)
        else:
            deleted = stated and member.given and not named and entry.row not in listed_rows
            lost = taken.get(entry.row, member).entry.input.path != entry.input.path
            if deleted or lost or not any(entry.info.values()):
                member.update(row="", info=dict.fromkeys(sheet.columns, ""))
                if member.given and not doubt:
                    notes.append(no_row(sheet, entry.name))
        if doubt and member.given and doubt not in notes:
            notes.append(doubt)
        if member.entry.row:
            taken[member.entry.row] = member
