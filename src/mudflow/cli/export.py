"""`mudflow export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from mudflow.cli import options


def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder that `mudflow gate` wrote.")],
    kinds: Annotated[list[str] | None, Argument(metavar="KINDS", help=options.KINDS)] = None,
    no_report: options.NoReport = False,
) -> None:
    """Renew a result folder's exports and report, with its corrections and approvals."""
    from mudflow.cli.display import working
    from mudflow.cli.screen import Screen
    from mudflow.runs.result_folder import open_results

    results = open_results(folder)
    with working() as progress:
        exported = results.export(kinds or results.outdated_exports, progress=progress)
        report = None if no_report else results.write_report(progress=progress)
    outdated = [
        f"{folder / kind} is out of date. `mudflow export {folder} {kind}` renews it."
        for kind in results.outdated_exports
    ]
    screen = Screen()
    screen.notes(exported.notes + outdated)
    for each in dict.fromkeys(file.parent for file in exported.files):
        screen.say(f"Exported {each}")
    if report:
        screen.say(f"The report is {report}")
    screen.show()
