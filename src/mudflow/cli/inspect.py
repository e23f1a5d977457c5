"""`mudflow inspect`."""

import json
import sys
from typing import Annotated

from typer import Option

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
    from mudflow.cli.inspection import count_warnings, show_differences, show_samples
    from mudflow.cli.screen import Screen
    from mudflow.study.inspection import inspect_files, inspect_study

    plain = {name: getattr(study_options, name) for name in ("gates", "group", "panel", "scale")}
    with working():
        if study_options == options.StudyOptions(**plain):
            found, notes = inspect_files(inputs, **plain)
        else:
            study = study_options.read(inputs)
            found, notes = list(inspect_study(study)), list(study.notes)
    if as_json:
        json.dump({"samples": [each.as_json() for each in found], "notes": notes}, sys.stdout)
        print()
        return
    screen = Screen(whole=whole)
    for samples in [[each] for each in found] if whole else [found] * bool(found):
        show_samples(screen, samples)
    if not whole:
        show_differences(screen, found)
    files = {name for each in found for name in (each.sample.source, str(each.source.path))}
    screen.notes([*count_warnings(found, each=whole), *notes], "--all shows them.", files)
    screen.show()
