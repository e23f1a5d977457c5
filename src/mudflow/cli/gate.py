"""`mudflow gate`."""

import sys
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from mudflow.cli import options

if TYPE_CHECKING:
    from mudflow.assay.outcome import AssayOutcome, Measure
    from mudflow.result_store.records import Record
    from mudflow.runs.gate import GatingRun

_MOST_SAMPLES_SHOWN = 6
_MOST_REVIEWS_SHOWN = 12
_MOST_NOTES_SHOWN = 30


def gate(
    model: options.ModelFile,
    inputs: Annotated[
        list[Path] | None,
        Argument(
            metavar="[INPUT...]",
            help="Workspaces, FCS files, tables, or folders of them. By default, all that DIR has.",
        ),
    ] = None,
    *,
    output: options.OutputFolder,
    samples: options.Samples = None,
    group: options.Group = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="A,B", help="Samples to leave out. * is a wildcard.")
    ] = None,
    pattern: Annotated[
        str | None,
        Option(metavar="P", help="Join per-population files named like '{sample}_{population}'."),
    ] = None,
    channel_map: options.ChannelMap = None,
    compensation: options.Compensation = None,
    panel: options.PanelFile = None,
    min_confidence: Annotated[
        float | None, Option(metavar="P", help="Leave events less certain than this unassigned.")
    ] = None,
    adapt: Annotated[
        bool | None,
        Option("--adapt/--no-adapt", help="Correct for drift in each sample, as is the default."),
    ] = None,
    drop_unsteady: Annotated[
        bool | None,
        Option(
            "--drop-unsteady/--keep-unsteady",
            help="Cut clogs, bubbles and drifts, even if the lab drew no Time gate.",
        ),
    ] = None,
    keep_manual: Annotated[
        bool | None,
        Option(
            "--keep-manual/--no-keep-manual", help="Keep a sample's own gates from its workspace."
        ),
    ] = None,
    assay: options.Assay = None,
    export: options.Export = None,
    no_report: options.NoReport = False,
    jobs: Annotated[
        int | None,
        Option(metavar="N", help="Gate N files at once. By default, up to one per core."),
    ] = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Apply a model to new samples, and write a result folder. Run it again to resume.

    The folder remembers its samples and options. Another model gates them all again. To drop an
    option, give --samples none, --assay none, --panel none, --channel-map none or
    --compensation auto.
    """
    from mudflow.cli.display import say, show_notes, working
    from mudflow.formats.matrix_choice import read_channel_map
    from mudflow.runs.gate import gate_files

    mapped = read_channel_map([e for e in channel_map if e != "none"]) if channel_map else None
    with working() as progress:
        run = gate_files(
            model,
            inputs or None,
            output,
            samples=samples,
            group=group,
            exclude=options.split_names(exclude),
            pattern=pattern,
            channel_map=mapped,
            compensation=compensation,
            panel=panel,
            min_confidence=min_confidence,
            adapt=adapt,
            drop_unsteady=drop_unsteady,
            export=options.split_names(export),
            assay=assay,
            keep_manual=keep_manual,
            report=not no_report,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    if run.names:
        show_run(run)
    else:
        show_notes(run.notes)
    if not no_report:
        say(f"\nThe report is {output / 'report.html'}")
    failures = list(run.failures.values())
    for failure in failures[:_MOST_REVIEWS_SHOWN]:
        print(f"Not gated: {failure}", file=sys.stderr)
    if others := failures[_MOST_REVIEWS_SHOWN:]:
        print(f"Nor were {len(others):,} more. See {output / 'review.csv'}", file=sys.stderr)
    if run.failures:
        raise Exit(options.SOME_FAILED)


def show_run(run: "GatingRun") -> None:
    from mudflow.cli.display import indented, number, say, show_channels, show_notes, show_table
    from mudflow.core.text import counted, listed, unique_names

    if run.panel:
        show_channels(run.panel.channels, run.panel.gated_axes)
    shown = list(islice(run.each_record(), _MOST_SAMPLES_SHOWN))
    say("Percent of parent" + (f", first {len(shown)} samples" if run.names[len(shown) :] else ""))
    names = unique_names(r.name if len(r.name) <= 16 else f"..{r.name[-14:]}" for r in shown)
    rows = (
        [indented(path), *(number(r.statistics[at]["percent_of_parent"], ".2f") for r in shown)]
        for at, path in enumerate(run.tree)
    )
    show_table(["population", *names], rows)
    say()
    if outcomes := {name: r.assay for name, r in zip(names, shown, strict=True) if r.assay}:
        show_outcomes(outcomes)
        say()
    show_notes(run.notes[:_MOST_NOTES_SHOWN])
    if others := run.notes[_MOST_NOTES_SHOWN:]:
        say(f"- And {counted(len(others), 'more note')}. Each sample's are in run.json.")
    for folder in dict.fromkeys(path.relative_to(run.folder).parts[0] for path in run.exported):
        say(f"Exported {run.folder / folder}")
    records = [record.brief() for record in run.each_record()]
    events = sum(record.events for record in records)
    say(f"Gated {counted(len(records), 'sample')} ({events:,} events) into {run.folder}")
    if run.reused:
        say(f"Of these, {run.reused:,} had not changed since an earlier run.")
    added, again = run.changes.added, run.changes.gated_again
    if added and (run.reused or again):
        say(f"Added {counted(len(added), 'sample')}: {listed(added)}.")
    if again:
        say(f"Gated {counted(len(again), 'earlier sample')} again: {listed(again)}.")
    if cut := [f"{each.name} ({each.percent_cut:.1f}%)" for each in records if each.percent_cut]:
        say(f"Cut unsteady events from {listed(cut)}.")
    show_verdicts(records, run.folder)


def show_verdicts(records: "list[Record]", folder: Path) -> None:
    from mudflow.cli.display import say, show_notes
    from mudflow.result_store.review_table import REVIEW_FILE

    flagged = [record for record in records if record.review.reasons]
    say(f"\n{len(records) - len(flagged):,} passed, {len(flagged):,} to review.")
    for record in flagged[:_MOST_REVIEWS_SHOWN]:
        say(record.name)
        show_notes(f"{each.kind.capitalize()}: {each.text}" for each in record.review.reasons)
    if flagged[_MOST_REVIEWS_SHOWN:]:
        say(f"The others are in {folder / REVIEW_FILE}")


def show_outcomes(outcomes: "dict[str, AssayOutcome]") -> None:
    """The measures of some samples side by side."""
    from mudflow.cli.display import say, show_table

    def cell(measure: "Measure") -> str:
        mark = {"low": " L", "high": " H"}.get(measure.status, "  ")
        value = measure.value_text.removesuffix(f" {measure.unit}")
        return ("-" if measure.value is None else value) + mark

    rows = (
        [f"{row[0].name} {row[0].unit.strip('%')}", *map(cell, row)]
        for row in zip(*(outcome.measures for outcome in outcomes.values()), strict=True)
    )
    show_table(["measure", *outcomes], rows)
    say("L, H: outside the reference range. -: too few events, or not available.")
    for statement in dict.fromkeys(text for each in outcomes.values() for text in each.statements):
        say(statement)
