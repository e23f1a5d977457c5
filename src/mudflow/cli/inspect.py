"""`mudflow inspect`."""

import json
import sys
from typing import Annotated

from typer import Exit, Option

from mudflow.cli import options


@options.with_study_options
def inspect(
    inputs: options.Inputs,
    study_options: options.StudyOptions,
    whole: Annotated[bool, Option("--all", help="Show each sample in full.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of tables.")] = False,
) -> None:
    """Show channels, compensation, and the gate tree with our counts beside FlowJo's."""
    from mudflow.cli.display import working
    from mudflow.cli.inspection import show_inspection
    from mudflow.study.failures import FailedSamples
    from mudflow.study.inspection import inspect_files, inspect_study

    plain = {name: getattr(study_options, name) for name in ("gates", "group", "panel", "scale")}
    failed = FailedSamples()
    with working():
        if study_options == options.StudyOptions(**plain):
            found, notes = inspect_files(inputs, **plain, failed=failed)
        else:
            study = study_options.read(inputs)
            found, notes = list(inspect_study(study)), list(study.notes)
    unreadable = [failure.reason for failure in failed.named([])[1]]
    notes = [note for note in notes if note not in unreadable]
    if as_json:
        samples = [each.as_json() for each in found]
        json.dump({"samples": samples, "notes": notes, "unreadable": unreadable}, sys.stdout)
        print()
    else:
        show_inspection(found, notes, unreadable, whole=whole)
    if unreadable:
        raise Exit(options.SOME_FAILED)
