"""One way in for every kind of event file, and the search for such files in folders."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mudflow.core.errors import InputError
from mudflow.core.membership import Labels
from mudflow.core.parallel import tiles
from mudflow.core.sample import Sample
from mudflow.formats.archive import is_archive, unpacked
from mudflow.formats.fcs import read_fcs, read_fcs_tubes

FCS_SUFFIXES = (".fcs", ".lmd")
EVENT_SUFFIXES = (*FCS_SUFFIXES, ".csv", ".tsv", ".txt", ".parquet", ".h5ad")
WORKSPACE_SUFFIX = ".wsp"
# The last two are not read, but their owners are told what to do.
_FLOWJO_SUFFIXES = (WORKSPACE_SUFFIX, ".wspt", ".jo", ".flowjo")
_HEAD_BYTES = 8192
DIVA_ADVICE = (
    "It is a FACSDiva experiment, whose gates are not read. Import it into FlowJo 10 and save it "
    "as a workspace (.wsp), or export each population as an FCS file and train on those files."
)


def is_workspace(path: Path) -> bool:
    """Whether it is one of FlowJo's own files, which may also be saved as `.xml`."""
    suffix = path.suffix.lower()
    return suffix in _FLOWJO_SUFFIXES or (suffix == ".xml" and b"<Workspace" in _head(path))


def _head(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(_HEAD_BYTES)
    return b""


def read(source: Any, *, name: str | None = None) -> Sample:
    """Read one sample from an event file, a DataFrame or an AnnData.

    Of an FCS file with several tubes this is the first, and of an AnnData all its events.
    `read_all` gives each sample.
    """
    sample = _read(source, None)[0]
    return sample if name is None else replace(sample, name=name)


def read_labelled(source: Any, label_column: str) -> tuple[Sample, Labels]:
    """A sample without its label column, and the labels exactly as they were written."""
    sample, labels = _read(source, label_column)
    assert labels is not None
    return sample, labels


def read_all(source: Any, label_column: str | None = None) -> list[tuple[Sample, Labels | None]]:
    """Each sample in the source: a plate's tubes in one FCS file, or an AnnData's `obs["sample"]`.

    The labels are None unless `label_column` is given.
    """
    path = _event_file(source)
    if path and path.suffix.lower() in FCS_SUFFIXES:
        return [_read(tube, label_column) for tube in read_fcs_tubes(path)]
    is_h5ad = path and path.suffix.lower() == ".h5ad"
    if not (is_h5ad or _is_anndata(source)):
        return [_read(source, label_column)]
    from mudflow.formats.anndata import open_h5ad, read_anndata, sample_names, split_samples

    with open_h5ad(path) if path else nullcontext(source) as adata:
        whole, labels = read_anndata(adata, label_column, path)
        names = sample_names(adata, whole.source)
    return [(whole, labels)] if names is None else split_samples(whole, labels, names)


def stored_samples(source: Any) -> list[Sample]:
    """Those of `read_all`, as far as their names and events go, and sooner."""
    if (path := _event_file(source)) and path.suffix.lower() in FCS_SUFFIXES:
        return read_fcs_tubes(path, judged=False)
    return [sample for sample, _ in read_all(source)]


def _read(source: Any, label_column: str | None) -> tuple[Sample, Labels | None]:
    if (path := _event_file(source)) and path.suffix.lower() in FCS_SUFFIXES:
        source = read_fcs(path)
    if isinstance(source, Sample):
        return (source, None) if label_column is None else _take_labels(source, label_column)
    from mudflow.formats.anndata import open_h5ad, read_anndata
    from mudflow.formats.tables import read_delimited, read_frame, read_parquet

    if path:
        if (suffix := path.suffix.lower()) == ".h5ad":
            with open_h5ad(path) as adata:
                return read_anndata(adata, label_column, path)
        return (read_parquet if suffix == ".parquet" else read_delimited)(path, label_column)
    if _is_anndata(source):
        return read_anndata(source, label_column)

    import pandas as pd

    if isinstance(source, pd.DataFrame):
        return read_frame(source, label_column)
    raise InputError(
        f"Cannot read events from a {type(source).__name__}. "
        "Give a path, a Sample, a DataFrame with a column per channel, or an AnnData."
    )


def _event_file(source: Any) -> Path | None:
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source)
    if os.path.isdir(path):  # noqa: PTH112 - unlike Path's, it never raises
        raise InputError(f"{path} is a folder. Give one of the files in it.")
    if not os.path.isfile(path):  # noqa: PTH113
        raise InputError(f"{path} does not exist, or is not a file. Check the path.")
    if path.suffix.lower() not in EVENT_SUFFIXES:
        raise InputError(f"{path.name} is not an event file. {_advice(path)}")
    return path


def _advice(path: Path) -> str:
    if is_workspace(path) or is_archive(path):
        return "It holds a whole study: give it to a command, or to read_study."
    if b"Gating-ML" in (head := _head(path)):
        return "It is Gating-ML: give it with --gates, and the FCS files as the input."
    if b"<bdfacs" in head:
        return DIVA_ADVICE
    return f"Its name should end in one of: {', '.join(EVENT_SUFFIXES)}."


def _is_anndata(source: Any) -> bool:
    return hasattr(source, "obs_names") and hasattr(source, "uns")


def _take_labels(sample: Sample, label_column: str) -> tuple[Sample, Labels]:
    from mudflow.formats.tables_columns import find_label_column, number_labels

    names = [channel.name for channel in sample.channels]
    markers = [channel.marker for channel in sample.channels]
    by_marker = label_column in markers and label_column not in names
    column = find_label_column(markers if by_marker else names, label_column, sample.source)
    pieces = [
        sample.read_rows(t.start, t.stop)[:, column].copy() for t in tiles(sample.event_count)
    ]
    rest = replace(
        sample,
        channels=sample.channels[:column] + sample.channels[column + 1 :],
        read_rows=lambda start, stop: np.delete(sample.read_rows(start, stop), column, axis=1),
    )
    return rest, number_labels(np.concatenate(pieces), sample.source)


def find_files(inputs: Sequence[Path]) -> list[Path]:
    """Expand folders into their event files and workspaces. Each file is listed once."""
    found: dict[Path, Path] = {}
    for given in map(Path, inputs):
        try:
            if not given.exists():
                raise InputError(f"{given} does not exist. Check the path.")
            files = _first_choices(list(_walk(given, set()))) if given.is_dir() else [given]
            files = [
                inner
                for file in files
                for inner in (find_files([unpacked(file)]) if is_archive(file) else [file])
            ]
        except OSError as error:
            raise InputError(
                f"Cannot look in {error.filename or given}: {error.strerror}. "
                "Check the path and its permissions."
            ) from error
        if not files:
            raise InputError(
                f"The folder {given} holds no {', '.join(EVENT_SUFFIXES)} or {WORKSPACE_SUFFIX} "
                "file. Give the folder that holds the samples."
            )
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _first_choices(files: list[Path]) -> list[Path]:
    """Notes, text copies, backups and templates lie about in folders. Such a file counts only
    where nothing else could be meant."""

    def ending(*suffixes: str) -> list[Path]:
        return [file for file in files if file.suffix.lower() in suffixes]

    events = ending(*set(EVENT_SUFFIXES) - {".txt"})
    gates = ending(WORKSPACE_SUFFIX) or list(filter(is_workspace, ending(".xml")))
    if not ending(*FCS_SUFFIXES) and (archives := ending(".acs")):
        return archives
    if not events and not gates:
        events = ending(".txt")
    chosen = {*events, *gates}
    return [file for file in files if file in chosen]


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts `tube 2` before `Tube 10`."""
    parts = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], name


def _holds_results(folder: Path) -> bool:
    """Instruments and pipelines write a `run.json` too. Ours begins by saying whose it is."""
    with suppress(OSError), (folder / "run.json").open("rb") as file:
        return bool(re.match(rb'\s*{\s*"program":\s*"mudflow"', file.read(64)))
    return False


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    visited.add(folder.resolve())
    for entry in sorted(folder.iterdir(), key=lambda entry: natural_order(entry.name)):
        if entry.name.startswith((".", "~$")):
            continue
        if entry.is_dir():
            if entry.resolve() not in visited and not _holds_results(entry):
                yield from _walk(entry, visited)
        elif entry.suffix.lower() in (*EVENT_SUFFIXES, WORKSPACE_SUFFIX, ".xml", ".acs"):
            yield entry
