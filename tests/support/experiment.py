"""A simulated experiment on two-colour tubes: a drug halves the B cells and doubles CD3."""

import numpy as np
import pandas as pd
from support import tubes

import mudflow
from mudflow.formats.fcs_write import write_fcs

DONORS = ("ann", "bob", "cat", "dan")


def experiment_tube(donor, treated):
    sample = tubes.tube(0.0, seed=2 * donor + treated)
    kinds = tubes.signals(seed=2 * donor + treated)[1]
    rows = sample.to_numpy().copy()
    rows[kinds == 0, :2] *= (1 + treated) * (1 + donor / 10)
    kept = (kinds != 1) | (np.arange(len(rows)) % 2 >= treated)
    return mudflow.Sample.from_array("", sample.channels, rows[kept], spillover=sample.spillover)


def gated_experiment(folder, model):
    """Its tubes are in `in`, its sheet is `sheet.csv`, and its results are in `results`."""
    rows = []
    for at, donor in enumerate(DONORS):
        for treated, group in enumerate(("vehicle", "drug")):
            write_fcs(folder / "in" / f"{donor}_{group}.fcs", experiment_tube(at, treated))
            rows.append({"file": f"{donor}_{group}.fcs", "group": group, "donor": donor})
    pd.DataFrame(rows).to_csv(folder / "sheet.csv", index=False)
    output = folder / "results"
    mudflow.gate_files(model, folder / "in", output, samples=folder / "sheet.csv", report=False)
    return mudflow.open_results(output)
