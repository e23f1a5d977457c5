"""`mudflow compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mudflow.cli import options


def compare(
    results: Annotated[
        Path, Argument(metavar="RESULTS", help="A folder from gate, discover or cluster.")
    ],
    by: Annotated[str, Option(metavar="COLUMN", help="The sample sheet's groups, doses or times.")],
    output: options.OutputFolder,
    reference: Annotated[
        str | None, Option(metavar="VALUE", help="The group that the others are compared with.")
    ] = None,
    paired: Annotated[
        str | None, Option(metavar="COLUMN", help="Donors, each with samples in several groups.")
    ] = None,
    covariate: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Allow for batch, say. May be repeated.")
    ] = None,
    replicates: Annotated[
        str | None, Option(metavar="COLUMN", help="Donors, each with several samples in one group.")
    ] = None,
    samples: options.Samples = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="A,B", help="Samples, groups or donors to leave out.")
    ] = None,
    markers: Annotated[
        list[str] | None, Option(metavar="A,B", help="Test only these markers' medians, or none.")
    ] = None,
    figure_format: Annotated[str, Option(metavar="F", help="svg or pdf.")] = "svg",
    no_report: options.NoReport = False,
) -> None:
    """Find what differs between groups of samples, with figures and tables for a paper."""
    from mudflow.cli.display import saving, working
    from mudflow.cli.screen import Screen
    from mudflow.result_store.folder import REPORT_FILE, check_folder
    from mudflow.runs import compare as run

    check_folder(output, run.COMMAND)
    run.check_figure_format(figure_format)
    wanted = [name for name in options.split_names(markers) if name.casefold() != "none"]
    with working() as progress:
        progress("Comparing", 0, 1)
        comparison = run.compare(
            results,
            by,
            reference=reference,
            paired=paired,
            covariate=covariate or (),
            replicates=replicates,
            samples=samples,
            exclude=options.split_names(exclude),
            markers=wanted if markers else None,
        )
    notes = saving(
        lambda: comparison.save(output, figure_format=figure_format, report=not no_report)
    )
    screen = Screen()
    screen.say(f"{comparison}\n")
    screen.notes(notes)
    screen.say(f"Wrote {run.TABLE_FILE} and {run.WORKBOOK_FILE} to {output}")
    if not no_report:
        screen.say(f"The report is {output / REPORT_FILE}")
    screen.show()
