"""`mudflow gate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from mudflow.cli import options


def gate(
    model: options.ModelFile,
    inputs: Annotated[
        list[Path] | None,
        Argument(
            metavar="INPUT",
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
    from mudflow.cli.channel_lists import show_channels
    from mudflow.cli.display import working
    from mudflow.cli.gating_run import show_run
    from mudflow.cli.screen import Screen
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
    screen = Screen()
    if run.names and run.panel:
        show_channels(screen, run.panel.channels, run.panel.gated_axes)
    if run.names:
        show_run(screen, run)
    else:
        screen.notes(run.notes)
    if not no_report:
        screen.say(f"The report is {output / 'report.html'}")
    screen.failures("Not gated", run.failures.values(), f"See {output / 'review.csv'}")
    screen.show()
    if run.failures:
        raise Exit(options.SOME_FAILED)
