"""Peak memory and time of `train`, `discover` and `gate` as a simulated study grows.

    python benchmarks/large_studies.py                 everything, about 6 minutes and 6 GB of disk
    python benchmarks/large_studies.py many --files 10 100
    python benchmarks/large_studies.py large --events 2000000

`many` has 10, 100 and 1,000 files, from a workspace and as labelled tables. `large` has one file
of 10 million events, as FCS, Parquet, CSV and AnnData. Memory should level off in both.
"""

import argparse
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from common import run_process

from mudflow.formats.fcs_write import write_fcs
from mudflow.formats.flowjo.write import WorkspaceWriter
from mudflow.simulate.events import simulate_tube
from mudflow.simulate.manual_gates import draw_gates

DONORS = 10
TILE = 250_000


def labelled(tube):
    labels = pd.Categorical.from_codes(tube.cell_types.codes, tube.cell_types.names)
    return tube.sample.to_frame().assign(label=labels)


def write_many(folder, count, events):
    """Ten donors, linked to under as many names as it takes."""
    (folder / "tables").mkdir(parents=True)
    writer, donors = WorkspaceWriter(folder / "fcs" / "gates.wsp"), []
    for donor in range(1, DONORS + 1):
        tube = simulate_tube(donor, events=events)
        labelled(tube).to_parquet(folder / f"{donor}.parquet")
        donors.append((tube.sample, draw_gates(donor, events=events)))
    for number in range(count):
        sample, gates = donors[number % DONORS]
        name = f"tube_{number}"
        sample = replace(sample, name=name, keywords={})
        writer.add_sample(write_fcs(folder / "fcs" / f"{name}.fcs", sample), gates)
        os.link(folder / f"{number % DONORS + 1}.parquet", folder / "tables" / f"{name}.parquet")
    writer.save()


def write_large(folder, events):
    """Many tubes of one donor, as one."""
    import anndata

    parts = [simulate_tube(1, events=TILE, replicate=at) for at in range(-(-events // TILE))]
    values = np.concatenate([part.sample.to_numpy() for part in parts])[:events]
    codes = np.concatenate([part.cell_types.codes for part in parts])[:events]
    sample = replace(parts[0].sample, event_count=events, read_rows=lambda a, b: values[a:b])
    writer = WorkspaceWriter(folder / "large.wsp")
    writer.add_sample(write_fcs(folder / "large.fcs", sample), draw_gates(1, events=TILE))
    writer.save()
    names = [channel.name for channel in sample.channels]
    labels = pa.array(parts[0].cell_types.names).take(codes)
    table = pa.table([*values.T, labels], [*names, "label"])
    pyarrow.parquet.write_table(table, folder / "large.parquet", use_dictionary=["label"])
    pyarrow.csv.write_csv(table, folder / "large.csv")
    anndata.AnnData(values, var=pd.DataFrame(index=names)).write_h5ad(folder / "large.h5ad")


def prepared(write, folder, *sizes):
    """Written by another process: a child's peak memory starts from its parent's."""
    if not folder.exists():
        folder.mkdir(parents=True)
        call = f"import large_studies as s; s.{write.__name__}(s.Path({str(folder)!r}), *{sizes})"
        run_process([sys.executable, "-c", call], cwd=Path(__file__).parent)
    return folder


def measure(title, *arguments):
    seconds, memory = run_process([sys.executable, "-m", "mudflow", *arguments])
    output = Path(arguments[arguments.index("-o") + 1])
    files = (path for path in output.parent.glob(f"{output.name}*") if path.is_file())
    sizes = ", ".join(f"{path.suffix} {path.stat().st_size / 1e6:.1f} MB" for path in files)
    print(f"{title:46} {seconds:7.1f} s {memory:6.2f} GB  {sizes}", flush=True)


def many(data, out, options):
    for count in options.files:
        folder = prepared(write_many, data / f"many_{count}", count, options.file_events)
        size, model = f"{count} x {options.file_events:,}", out / f"{count}.mudflow"
        measure(f"train, workspace, {size}", "train", folder / "fcs" / "gates.wsp", "-o", model)
        tables = folder / "tables", "--label-column", "label"
        measure(f"train, tables, {size}", "train", *tables, "-o", out / f"tables_{count}.mudflow")
        found = "-o", out / f"found_{count}", "--no-report"
        measure(f"discover, {size}", "discover", model, folder / "fcs", *found)


def large(data, out, options):
    folder = prepared(write_large, data / f"large_{options.events}", options.events)
    size, model, flat = f"1 x {options.events:,}", out / "large.mudflow", out / "flat.mudflow"
    measure(f"train, workspace, {size}", "train", folder / "large.wsp", "-o", model)
    labels = "--label-column", "label"
    measure(f"train, table, {size}", "train", folder / "large.parquet", *labels, "-o", flat)
    found = "-o", out / "found", "--no-report"
    measure(f"discover, {size}", "discover", model, folder / "large.fcs", *found)
    for kind in ("parquet", "csv", "h5ad"):
        gated = "-o", out / kind, "--no-report"
        measure(f"gate, {kind}, {size}", "gate", flat, folder / f"large.{kind}", *gated)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", nargs="?", choices=["many", "large"])
    parser.add_argument("--files", nargs="+", type=int, default=[10, 100, 1_000])
    parser.add_argument("--file-events", type=int, default=20_000)
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--keep", type=Path, help="keep the inputs in this folder, for next time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in (many, large):
            if options.part in (None, part.__name__):
                part((options.keep or Path(scratch)).resolve(), Path(scratch), options)
