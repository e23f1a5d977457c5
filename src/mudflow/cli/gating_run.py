"""What `gate` prints."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from mudflow.assay.outcome import AssayOutcome, Measure
from mudflow.cli.display import number
from mudflow.cli.screen import Screen
from mudflow.core.text import counted, listed, unique_names
from mudflow.result_store.records import Record
from mudflow.result_store.review_table import REVIEW_FILE
from mudflow.result_store.summary import ASSAY_FILE, STATISTICS_FILE
from mudflow.runs.gate import GatingRun

# Side by side, with names of this length, so many fit beside a deep tree.
_MOST_COLUMNS, _LONGEST_NAME = 5, 13
_MOST_REASONS = 3


def show_run(screen: Screen, run: GatingRun) -> None:
    records, percents, outcomes = [], [], []
    for record in run.each_record():
        percents.append([row["percent_of_parent"] for row in record.statistics[: len(run.tree)]])
        outcomes += [record.assay] if record.assay else []
        records.append(record.brief())
    names = [] if records[_MOST_COLUMNS:] else _column_names(run.names)
    if outcomes:
        _show_outcomes(screen, names if len(outcomes) == len(records) else [], outcomes)
    else:
        rows = {
            path: [number(percent, ".2f") for percent in (own if names else _range(own))]
            for path, own in zip(run.tree, zip(*percents, strict=True), strict=True)
        }
        screen.say("Percent of parent" + ("" if names else f", over {len(records):,} samples"))
        screen.tree(names or ["lowest", "median", "highest"], rows, f"{STATISTICS_FILE} has all.")
    screen.say()
    files = {Path(record.input.path or "").name for record in records}
    own_notes = {note for record in records for note in record.notes}
    # Only the samples' own notes are stored, so no other may be left out.
    screen.notes(note for note in run.notes if note not in own_notes)
    screen.notes((n for n in run.notes if n in own_notes), "Each sample's are in run.json.", files)
    for folder in dict.fromkeys(path.relative_to(run.folder).parts[0] for path in run.exported):
        screen.say(f"Exported {run.folder / folder}")
    events = sum(record.events for record in records)
    screen.say(f"Gated {counted(len(records), 'sample')} ({events:,} events) into {run.folder}")
    if run.reused:
        screen.say(f"Of these, {run.reused:,} had not changed since an earlier run.")
    added, again = run.changes.added, run.changes.gated_again
    if added and (run.reused or again):
        screen.say(f"Added {counted(len(added), 'sample')}: {listed(added, 4)}.")
    if again:
        screen.say(f"Gated {counted(len(again), 'earlier sample')} again: {listed(again, 4)}.")
    if cut := [f"{each.name} ({each.percent_cut:.1f}%)" for each in records if each.percent_cut]:
        screen.say(f"Cut unsteady events from {listed(cut, 4)}.")
    _show_verdicts(screen, records, run.folder)


def _column_names(names: Sequence[str]) -> list[str]:
    return unique_names(
        n if len(n) <= _LONGEST_NAME else f"..{n[2 - _LONGEST_NAME :]}" for n in names
    )


def _range(cells: Sequence[object]) -> Sequence[float | None]:
    known = [cell for cell in cells if isinstance(cell, int | float)]
    return [min(known), median(known), max(known)] if known else [None] * 3


def _show_verdicts(screen: Screen, records: Sequence[Record], folder: Path) -> None:
    flagged = [record for record in records if record.review.reasons]
    screen.say("", f"{len(records) - len(flagged):,} passed, {len(flagged):,} to review.")

    def lines(count: int) -> list[str]:
        shown = []
        for record in flagged[:count]:
            reasons = record.review.reasons
            shown += [record.name]
            shown += [f"- {r.kind.capitalize()}: {r.text}" for r in reasons[:_MOST_REASONS]]
            if others := reasons[_MOST_REASONS:]:
                shown.append(f"- And {counted(len(others), 'more reason')}, in {REVIEW_FILE}.")
        if names := [record.name for record in flagged[count:]]:
            shown.append(f"{'Also ' * bool(count)}{listed(names, 4)}: see {folder / REVIEW_FILE}")
        return shown

    screen.some(lines, len(flagged))


def _show_outcomes(screen: Screen, names: Sequence[str], outcomes: Sequence[AssayOutcome]) -> None:
    """Each sample's measures if there are `names`, or else how many lie outside their range."""

    def cell(measure: Measure) -> str:
        mark = {"low": " L", "high": " H"}.get(measure.status, "  ")
        value = measure.value_text.removesuffix(f" {measure.unit}")
        return ("-" if measure.value is None else value) + mark

    def tally(measures: Sequence[Measure]) -> list[str]:
        statuses = Counter(measure.status for measure in measures)
        unknown = sum(measure.value is None and not measure.outside for measure in measures)
        return [number(count) for count in (statuses["low"], statuses["high"], unknown)]

    measures = zip(*(outcome.measures for outcome in outcomes), strict=True)
    rows = (
        [f"{row[0].name} {row[0].unit.strip('%')}", *(map(cell, row) if names else tally(row))]
        for row in sorted(measures, key=lambda row: not any(each.outside for each in row))
    )
    header = names or ["samples low", "high", "without a value"]
    screen.table(["measure", *header], rows, f"{ASSAY_FILE} has all.")
    if names:
        screen.say("L, H: outside the reference range. -: too few events, or not available.")
    for statement in dict.fromkeys(text for each in outcomes for text in each.statements):
        screen.say(statement)
