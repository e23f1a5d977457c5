"""Which samples take part, and their rows of the sample sheet."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from mudflow.comparison.design import Question, Sheet, choice, is_blank, typed
from mudflow.core.errors import InputError
from mudflow.core.text import listed
from mudflow.formats.sample_sheet import SampleSheet, read_sample_sheet
from mudflow.result_store.records import Record
from mudflow.study.sheet_rows import join
from mudflow.study.sources import PathLike, Source

if TYPE_CHECKING:
    import pandas as pd


def read_sheet(given: "PathLike | pd.DataFrame") -> SampleSheet:
    """A DataFrame is read as its CSV file would be. An index of numbers is left out."""
    if isinstance(given, str | os.PathLike):
        return read_sample_sheet(Path(given))
    with TemporaryDirectory() as folder:
        path, numbered = Path(folder, "samples"), given.index.dtype.kind in "iu"
        given.to_csv(path, index=not numbered, index_label=str(given.index.name or "file"))
        return read_sample_sheet(path)


def sheet_of(known: Mapping[str, Record], given: SampleSheet | None) -> dict[str, dict[str, str]]:
    """The rows that the folder keeps. The columns of `given` replace those of the same name."""
    records = list(known.values())
    rows = {each.name: dict(each.info) for each in records}
    if given is None:
        return rows
    paths = [Path(each.input.path) if each.input.path else None for each in records]
    sources = [Source(r.input.stem, None, path) for r, path in zip(records, paths, strict=True)]
    replaced, found = set(map(typed, given.columns)), False
    for name, (row, _, doubt) in zip(rows, join(given, sources), strict=True):
        # Samples whose files share a name differ in their own names, and a sheet may use those.
        if doubt or not row:
            row = given.find(name)
        if doubt and not row:
            raise InputError(doubt)
        kept = {
            column: cell for column, cell in rows[name].items() if typed(column) not in replaced
        }
        rows[name] = kept | (row.values if row else dict.fromkeys(given.columns, ""))
        found |= bool(row)
    if not found:
        raise InputError(
            f"{given.path.name} names none of the samples in its column {given.file_column!r}. "
            f"They are: {listed(rows)}."
        )
    return rows


def spelt_as_in(sheet: Sheet, question: Question) -> Question:
    columns = list(dict.fromkeys(column for row in sheet.values() for column in row))
    if not columns:
        raise InputError(
            "These results have no sample sheet, so their groups are unknown. Give one with "
            "--samples: a CSV or Excel table with the columns file and group, say."
        )

    def spelt(name: str) -> str:
        if (found := choice(name, columns)) is None:
            raise InputError(f"The sample sheet has no column {name!r}. It has: {listed(columns)}.")
        return found

    if question.paired and question.replicates:
        raise InputError("Give --paired alone: it also averages a donor's replicates.")
    question = replace(
        question,
        by=spelt(question.by),
        paired=question.paired and spelt(question.paired),
        replicates=question.replicates and spelt(question.replicates),
        covariates=tuple(map(spelt, question.covariates)),
    )
    if twice := [name for name in question.columns if question.columns.count(name) > 1]:
        raise InputError(f"The column {twice[0]!r} is given twice. It can play only one part.")
    return question


def taking_part(
    records: Mapping[str, Record], sheet: Sheet, question: Question, exclude: Sequence[str]
) -> tuple[Sheet, dict[str, str]]:
    """The rows of the samples to compare, and why each of the others is left out."""
    left_out: dict[str, str] = {}
    columns = list(filter(None, [question.by, question.donor]))
    names = {n: {typed(n), *(typed(row.get(c, "")) for c in columns)} for n, row in sheet.items()}
    for entry in exclude:
        if not (named := [name for name, own in names.items() if typed(entry) in own]):
            raise InputError(
                f"--exclude names {entry!r}, which is no sample, and no {' or '.join(columns)}. "
                f"The samples are: {listed(sheet)}."
            )
        left_out |= dict.fromkeys(named, "It was excluded.")
    first: dict[str, str] = {}
    for name in sheet:
        record = records[name]
        if name in left_out:
            continue
        if is_blank(sheet[name].get(question.by, "")):
            left_out[name] = f"The sample sheet gives it no {question.by}."
        elif (same := first.setdefault(record.input.events or name, name)) != name:
            if typed(sheet[same][question.by]) != typed(sheet[name][question.by]):
                raise InputError(
                    f"{same} and {name} hold the same events, but differ in {question.by}. One "
                    "file is a copy of the other: leave the wrong one out with --exclude."
                )
            left_out[name] = f"It holds the same events as {same}."
    if len(left_out) == len(sheet):
        raise InputError(f"No sample with a {question.by} is left. Check the sample sheet.")
    return {name: row for name, row in sheet.items() if name not in left_out}, left_out
