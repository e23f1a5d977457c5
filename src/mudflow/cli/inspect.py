"""`mudflow inspect`."""

import json
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Option

from mudflow.cli import options

if TYPE_CHECKING:
    from mudflow.study.inspection import Inspection


@options.with_study_options
def inspect(
    inputs: options.Inputs,
    study_options: options.StudyOptions,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of tables.")] = False,
) -> None:
    """Show channels, compensation, and the gate tree with our counts beside FlowJo's."""
    from mudflow.cli.display import show_notes, working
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
    for earlier, each in zip([None, *found], found, strict=False):
        _show(each, earlier)
    show_notes([*notes, *count_warnings(found)])


def count_warnings(found: Iterable["Inspection"]) -> Iterator[str]:
    from mudflow.core.text import listed

    for each in found:
        gaps = [
            f"{count.path[-1]} ({count.count:,} against {count.stored_count:,})"
            for count in each.counts
            if count.disagrees
        ]
        if gaps:
            yield (
                f"In {each.source.name}, our counts differ from those that FlowJo stored: "
                f"{listed(gaps, 3)}. Check that it is the right file, then have FlowJo recalculate "
                "and save the workspace."
            )


def _show(each: "Inspection", earlier: "Inspection | None") -> None:
    from mudflow.cli.display import indented, number, say, show_notes, show_table

    channels = each.sample.channels
    say(f"{each.source.name}: {each.sample.event_count:,} events, {len(channels)} channels")
    say(f"Compensation: {each.compensation}")
    if each.source.entry and each.source.entry.control:
        say(f"Control: {each.source.entry.control}")
    if earlier and earlier.sample.channels == channels:
        say("Channels: as above")
    else:
        say()
        rows = (
            [channel.name, channel.marker, channel.role, channel.use or "", str(scale or "")]
            for channel, scale in zip(channels, each.scales, strict=True)
        )
        show_table(["channel", "marker", "measures", "role", "scale"], rows, text_columns=5)
    if each.counts:
        say()
        rows = ([indented(c.path), number(c.count), number(c.stored_count)] for c in each.counts)
        show_table(["population", "mudflow", "FlowJo"], rows)
        problems = {count.path: count.problem for count in each.counts if count.problem}
        show_notes(
            f"{'/'.join(p)}: {text}" for p, text in problems.items() if p[:-1] not in problems
        )
    say()
