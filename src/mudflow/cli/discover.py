"""`mudflow discover` and `mudflow match`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from mudflow.cli import options
from mudflow.core.errors import InputError

if TYPE_CHECKING:
    from mudflow.study.study import Study

_DETAILS = "most high, very high, high, medium, low, very low or adaptive"


def discover(
    model: options.ModelFile,
    inputs: options.Inputs,
    output: options.OutputFolder,
    published: Annotated[
        bool, Option("--published", help="Run the paper's pipeline: UMAP, DBM and QFMatch.")
    ] = False,
    embedding: Annotated[
        str, Option(metavar="NAME", help="guided, umap or phate. --published clusters on it.")
    ] = "guided",
    detail: Annotated[str | None, Option(metavar="LEVEL", help=f"--published: {_DETAILS}.")] = None,
    multiplier: Annotated[
        float | None,
        Option(metavar="X", help="--published: DBM's background limit. The paper's is 18.49."),
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="A,B", help="Channels to leave out.")
    ] = None,
    max_events: Annotated[
        int, Option(metavar="N", help="Cluster this many, rare ones first. The rest follow.")
    ] = 500_000,
    seed: options.Seed = 0,
    samples: options.Samples = None,
    group: options.Group = None,
    channel_map: options.ChannelMap = None,
    compensation: options.Compensation = None,
    panel: options.PanelFile = None,
    export: options.Export = None,
    no_report: options.NoReport = False,
) -> None:
    """Find the populations that nobody gated. All the samples share one embedding."""
    from mudflow.cli.channel_lists import show_channels
    from mudflow.cli.display import saving, working
    from mudflow.cli.screen import Screen
    from mudflow.discovery import pipeline
    from mudflow.export import check_exports
    from mudflow.formats.matrix_choice import read_channel_map
    from mudflow.model.file import load_model
    from mudflow.result_store.folder import check_folder
    from mudflow.runs import discover as folder

    check_folder(output, folder.COMMAND)
    kinds = check_exports(export or ())
    with working() as progress:
        found = pipeline.discover(
            load_model(model),
            inputs,
            published=published,
            embedding=embedding,
            detail=detail,
            multiplier=multiplier,
            exclude=options.split_names(exclude),
            max_events=max_events,
            seed=seed,
            samples=samples,
            group=group,
            channel_map=read_channel_map(channel_map or ()),
            compensation=compensation,
            panel=panel,
            progress=progress,
        )
    notes = saving(lambda: found.save(output, kinds, report=not no_report))
    screen, (heading, *findings) = Screen(), str(found).split("\n\n")

    def lines(detailed: int) -> list[str]:
        """The later findings keep only their first line."""
        return [*findings[:detailed], *(each.partition("\n")[0] for each in findings[detailed:])]

    screen.say(heading, "")
    screen.some(lines, len(findings))
    screen.say()
    show_channels(screen, found.pool.view.model.panel.channels, found.pool.view.axes)
    files = {each.path.name for each in found.sources if each.path}
    screen.notes(found.notes, "" if no_report else "The report has all.", files)
    screen.notes(notes)
    screen.say(f"Wrote findings.csv and the event tables to {output}")
    if not no_report:
        screen.say(f"The report is {output / 'report.html'}")
    if found.findings:
        screen.say(
            "To gate a finding from now on, name it by its number:",
            f"  mudflow train --from {model} --add {output} --name 1=NAME -o NEW.mudflow",
        )
    screen.failures("Left out", found.failures.values(), f"See {output / 'review.csv'}")
    screen.show()
    if found.failures:
        raise Exit(options.SOME_FAILED)


def match(
    first: Annotated[Path, Argument(metavar="DIR", help="The reference: a result folder.")],
    second: Annotated[Path, Argument(metavar="DIR", help="The result to align with it.")],
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="Also write a new CSV file.")
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Each result's column: cluster, if it has one, or population."),
    ] = None,
    mode: Annotated[
        str, Option(metavar="NAME", help="f1 on the same samples and qf on others, by default.")
    ] = "auto",
    one_to_many: Annotated[
        bool, Option("--one-to-many", help="Never merge the reference's populations.")
    ] = False,
) -> None:
    """Align the populations of two results with QFMatch, on the same or different samples."""
    from mudflow.cli.display import number, working
    from mudflow.cli.screen import Screen
    from mudflow.runs import match as alignment

    if output:
        alignment.check_table_path(output)
    with working():
        aligned = alignment.match_results(
            first, second, by=options.split_names(by), mode=mode, many_to_many=not one_to_many
        )
    measure = "F1" if aligned.matching.mode == "f1" else "similarity"
    rows = (
        [
            str(row["reference"] or "-"),
            str(row["test"] or "-"),
            number(row["reference_events"]),
            number(row["test_events"]),
            number(row["similarity"], ".3f"),
        ]
        for row in aligned.rows()
    )
    screen, header = Screen(), [str(first), str(second), "events", "events", measure]
    screen.table(
        header, rows, "The file has all." if output else "-o FILE writes all.", text_columns=2
    )
    screen.say()
    screen.notes(aligned.notes)
    if output:
        aligned.save(output)
        screen.say(f"Wrote {output}")
    screen.show()


def evaluate_hidden(
    read: "Callable[[], Study]", hide: list[str], methods: list[str], output: Path, **choices: Any
) -> None:
    """`mudflow evaluate --hide`."""
    from mudflow.cli.display import number, saving, working
    from mudflow.cli.screen import Screen
    from mudflow.evaluation import held_out_discovery as hiding
    from mudflow.result_store.folder import check_folder

    if not hide:
        raise InputError("--keep-events and --published apply to --hide POPULATION only.")
    if methods[1:]:
        raise InputError("--hide tries one method at a time. Give one with --methods.")
    check_folder(output, hiding.COMMAND)
    choices |= {"method": methods[0]} if methods else {}
    with working() as progress:
        trial = hiding.hide_and_discover(read(), hide, progress=progress, **choices)
    saving(lambda: trial.save(output))
    screen = Screen()
    screen.say(f"{trial.description}.", "")
    rows = (
        [
            *(str(row[name] or "-") for name in ("population", "ranks", "phenotype", "fold")),
            *(number(row[name]) for name in ("events", "found")),
            *(number(row[name], ".3f") for name in ("f1", "central_similarity")),
        ]
        for row in trial.rows
    )
    header = ["hidden", "findings", "phenotype", "fold", "events", "found", "F1", "CS"]
    screen.table(header, rows, "The file has all.", text_columns=3)
    screen.say("", f"CS is central similarity. Wrote {output / 'discovery.csv'}")
    screen.show()
