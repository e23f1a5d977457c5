"""`mudflow cluster`."""

import json
from typing import Annotated, Any

from typer import Exit, Option

from mudflow.cli import options
from mudflow.clustering.methods import CLUSTER_METHODS, DEFAULT_CLUSTER_METHOD
from mudflow.core.errors import InputError

_COUNTED = ", ".join(name for name, method in CLUSTER_METHODS.items() if method.takes_count)


def cluster(
    inputs: options.Inputs,
    output: options.OutputFolder,
    method: Annotated[
        str, Option(metavar="M", help=f"One of {', '.join(CLUSTER_METHODS)}.")
    ] = DEFAULT_CLUSTER_METHOD,
    clusters: Annotated[int | None, Option(metavar="N", help=f"How many, for {_COUNTED}.")] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A setting of the method. May be repeated."),
    ] = None,
    channels: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Cluster on these, not on every stain with FSC and SSC."),
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="A,B", help="Samples or channels to leave out.")
    ] = None,
    root: Annotated[
        str | None, Option(metavar="NAME", help="Cluster only the events in this gate.")
    ] = None,
    gates: options.Gates = None,
    scale: Annotated[
        str, Option(metavar="NAME", help="auto, none, logicle or arcsinh, without a workspace.")
    ] = "auto",
    max_events: Annotated[
        int, Option(metavar="N", help="Cluster this many. The rest follow their neighbours.")
    ] = 250_000,
    seed: options.Seed = 0,
    samples: options.Samples = None,
    group: options.Group = None,
    channel_map: options.ChannelMap = None,
    compensation: options.Compensation = None,
    panel: options.PanelFile = None,
    export: options.Export = None,
    no_report: options.NoReport = False,
) -> None:
    """Find populations without labels or training. All the samples share one clustering."""
    from mudflow.cli.channel_lists import show_channels
    from mudflow.cli.display import saving, working
    from mudflow.cli.screen import Screen
    from mudflow.clustering import pipeline
    from mudflow.core.text import listed
    from mudflow.export import check_exports
    from mudflow.formats.matrix_choice import read_channel_map
    from mudflow.result_store.folder import check_folder
    from mudflow.runs import cluster as folder

    check_folder(output, folder.COMMAND)
    kinds = check_exports(export or ())
    with working() as progress:
        found = pipeline.cluster(
            inputs,
            method.strip().lower(),
            clusters=clusters,
            settings=dict(map(_setting, settings or ())),
            channels=options.split_names(channels),
            exclude=options.split_names(exclude),
            scale=scale,
            root=root,
            gates=gates,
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
    screen = Screen()
    screen.some(lambda most: [found.summary(most), ""], len(found.clusters), fewest=5)
    show_channels(screen, found.reader.panel.channels, found.reader.axes)
    used = [each.marker or each.detector for each in found.reader.channels]
    screen.some(lambda most: [f"- Clustered on {listed(used, most)}."], len(used), fewest=5)
    files = {each.path.name for each in found.sources if each.path}
    screen.notes(found.notes, "" if no_report else "The report has all.", files)
    screen.notes(notes, files=files)
    screen.say(f"Wrote clusters.csv, statistics.csv and the event tables to {output}")
    if not no_report:
        screen.say(f"The report is {output / 'report.html'}")
    screen.failures("Not clustered", found.failures.values(), f"See {output / 'review.csv'}")
    screen.show()
    if found.failures:
        raise Exit(options.SOME_FAILED)


def _setting(entry: str) -> tuple[str, Any]:
    name, equals, text = (part.strip() for part in entry.partition("="))
    if not (name and equals):
        raise InputError(f"--set takes NAME=VALUE, not {entry!r}.")
    try:
        return name.replace("-", "_"), json.loads(text.lower())
    except ValueError:
        return name.replace("-", "_"), text
