"""Options that several commands share."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from mudflow.study.study import Study

# The exit code when some samples failed and the others have results. 1 and 2 mean no results.
SOME_FAILED = 3


def _text(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, show_default=False)


Inputs = Annotated[
    list[Path],
    Argument(metavar="INPUT", help="Workspaces, FCS files, tables, or folders of them."),
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model from `mudflow train`.")]
OutputFolder = Annotated[Path, _text("DIR", "A new folder, or an earlier run's.", "-o", "--output")]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result.")]
Gates = Annotated[Path | None, _text("FILE", "A workspace or Gating-ML file with the gates.")]
LabelColumn = Annotated[str | None, _text("NAME", "The column that holds each event's label.")]
Group = Annotated[str | None, _text("NAME", "Use only this group of the workspace.")]
Samples = Annotated[
    Path | None, _text("FILE", "A sample sheet (CSV or xlsx), joined by file name.")
]
ChannelMap = Annotated[
    list[str] | None, _text("NEEDED=FOUND", "The file's name for a channel. May be repeated.")
]
Compensation = Annotated[
    str | None,
    _text("MATRIX", "acquisition, training, none, or a CSV, FCS or workspace file with a matrix."),
]
PanelFile = Annotated[
    Path | None, _text("FILE", "A table of channel, and any of marker, role, scale and cofactor.")
]
KINDS = "Any of flowjo, flowjo-csv, flowjo-polygons, gatingml, fcs, csv, h5ad, xlsx."
Export = Annotated[list[str] | None, _text("KINDS", KINDS)]
Scheduler = Annotated[str | None, _text("ADDRESS", "Run on the Dask cluster at this address.")]
NoReport = Annotated[bool, Option("--no-report", help="Write no report.")]
Dropout = Annotated[float | None, _text("P", "mlp: 0.25 by default, as in the paper.")]
Assay = Annotated[str | None, _text("FILE", "An assay file, or lst for the lymphoid tube.")]


@dataclass(frozen=True)
class StudyOptions:
    """The options of `read_study`."""

    gates: Gates = None
    label_column: LabelColumn = None
    pattern: Annotated[
        str | None, _text("TEXT", "How per-population files are named: '{sample}_{population}'.")
    ] = None
    tree: Annotated[Path | None, _text("FILE", "A population,parent table for flat labels.")] = None
    assay: Assay = None
    samples: Samples = None
    root: Annotated[str | None, _text("NAME", "Learn only the leaves under this population.")] = (
        None
    )
    populations: Annotated[list[str] | None, _text("A,B", "Learn only these, as one level.")] = None
    channels: Annotated[list[str] | None, _text("A,B", "Classify on these channels.")] = None
    group: Group = None
    exclude: Annotated[
        list[str] | None, _text("A,B", "Samples, populations or channels to leave out.")
    ] = None
    keep_controls: Annotated[
        bool, Option("--keep-controls", help="Train on compensation, unstained and FMO tubes too.")
    ] = False
    scale: Annotated[
        str, Option(metavar="NAME", help="auto, none, logicle or arcsinh, without a workspace.")
    ] = "auto"
    channel_map: ChannelMap = None
    compensation: Compensation = None
    panel: PanelFile = None

    def read(self, inputs: Sequence[Path]) -> "Study":
        from mudflow.formats.matrix_choice import read_channel_map
        from mudflow.study.reading import read_study

        lists = {
            name: split_names(getattr(self, name))
            for name in ("populations", "channels", "exclude")
        }
        channel_map = read_channel_map(self.channel_map or ())
        given: dict[str, Any] = {**vars(self), **lists, "channel_map": channel_map}
        return read_study(list(inputs), **given)


def with_study_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every study option. It receives them together, as `study_options`."""
    signature = inspect.signature(command)
    own = [p for p in signature.parameters.values() if p.name != "study_options"]
    shared = [
        inspect.Parameter(
            f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=f.type
        )
        for f in fields(StudyOptions)
    ]

    @wraps(command)
    def run(**given: Any) -> None:
        options = StudyOptions(**{p.name: given.pop(p.name, p.default) for p in shared})
        command(study_options=options, **given)

    run.__signature__ = signature.replace(parameters=own + shared)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + shared}
    return run


def split_names(entries: Sequence[str] | None) -> list[str]:
    """Split at commas, except FlowJo's own, which follow a space: `Q1: CD4- , CD8+`."""
    names = (name.strip() for entry in entries or () for name in re.split(r"(?<! ),", entry))
    return [name for name in names if name]
