"""`mudflow withdraw`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mudflow.cli import options


def withdraw(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder that `mudflow gate` wrote.")],
    samples: Annotated[list[str], Argument(metavar="SAMPLE", help="Names, as in review.csv.")],
    undo: Annotated[bool, Option("--undo", help="Put withdrawn samples back.")] = False,
    reviewer: Annotated[str, Option(metavar="NAME", help="Who does it, for the record.")] = "",
    no_report: options.NoReport = False,
) -> None:
    """Take samples out of a result folder. Their corrections and approvals are kept."""
    from mudflow.cli.display import working
    from mudflow.cli.screen import Screen
    from mudflow.core.text import listed
    from mudflow.runs.result_folder import open_results

    results = open_results(folder)
    with working() as progress:
        change = results.readmit_samples if undo else results.withdraw_samples
        run = change(samples, reviewer=reviewer, progress=progress)
        report = None if no_report else results.write_report(progress=progress)
    screen = Screen()
    screen.say(f"{'Readmitted' if undo else 'Withdrew'} {listed(samples)}.")
    screen.notes([*run.failures.values(), *run.notes])
    if report:
        screen.say(f"The report is {report}")
    screen.show()
