"""`mudflow discover` and `mudflow match`."""

import sys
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
    from mudflow.cli.display import saving, say, show_channels, show_notes, working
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
    say(f"{found}\n")
    show_channels(found.pool.view.model.panel.channels, found.pool.view.axes)
    show_notes([*found.notes, *notes])
    say(f"Wrote findings.csv and the event tables to {output}")
    if not no_report:
        say(f"The report is {output / 'report.html'}")
    if found.findings:
        say("To gate a finding from now on, name it by its number:")
        say(f"  mudflow train --from {model} --add {output} --name 1=NAME -o NEW.mudflow")
    for reason in found.failures.values():
        print(f"Left out: {reason}", file=sys.stderr)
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
    from mudflow.cli.display import number, say, show_notes, show_table, working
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
    show_table([str(first), str(second), "events", "events", measure], rows, text_columns=2)
    say()
    show_notes(aligned.notes)
    if output:
        aligned.save(output)
        say(f"Wrote {output}")


def knockout_demo(output: Path, new: Path, seed: int) -> None:
    """The demo's last part: train without lymphocytes, then find them in the `new` donors."""
    from mudflow.cli.display import say, working
    from mudflow.simulate.knockout import write_knockout_study
    from mudflow.study.reading import read_study
    from mudflow.training.fit import train

    model, results = output / "knockout.mudflow", output / "discovery"
    say("\nA knockout experiment. These simulated donors have no lymphocytes to learn from:\n")
    with working() as progress:
        workspace = write_knockout_study(output / "study" / "knockout", seed=seed)
        train(read_study(workspace), seed=seed, check=False, progress=progress).save(model)
    say(f"$ mudflow train {workspace} --no-check -o {model}")
    say(f"$ mudflow discover {model} {new} -o {results}\n")
    discover(model, [new], results, seed=seed)


def evaluate_hidden(
    read: "Callable[[], Study]", hide: list[str], methods: list[str], output: Path, **choices: Any
) -> None:
    """`mudflow evaluate --hide`."""
    from mudflow.cli.display import number, saving, say, show_table, working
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
    say(f"{trial.description}.\n")
    rows = (
        [
            *(str(row[name] or "-") for name in ("population", "ranks", "phenotype", "fold")),
            *(number(row[name]) for name in ("events", "found")),
            *(number(row[name], ".3f") for name in ("f1", "central_similarity")),
        ]
        for row in trial.rows
    )
    header = ["hidden", "findings", "phenotype", "fold", "events", "found", "F1", "CS"]
    show_table(header, rows, text_columns=3)
    say(f"\nCS is central similarity. Wrote {output / 'discovery.csv'}")
