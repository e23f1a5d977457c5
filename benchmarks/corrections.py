"""How well `train --from` learns a correction, on simulated donors. About two minutes.

    python benchmarks/corrections.py [METHOD ...]

A simulated reviewer corrects one sample by a rule. The figures are the mean F1 of the corrected
population against the same rule in three other samples, before and after retraining.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import mudflow
from mudflow.simulate import write_demo_study

# population, the population that its events come from (None: they are taken out), and which.
RULES = {
    "trim a cloud": ("Monocytes", None, lambda v: centred(v["SSC-A"] - 0.5 * v["CD14"]) > 0.04),
    "trim at a fixed place": ("Monocytes", None, lambda v: v["SSC-A"] - 0.5 * v["CD14"] > -0.05),
    "move a border": ("CD4 T cells/Naive", "CD4 T cells/Memory", lambda v: v["CD45RA"] > 0.25),
    "by another gate's marker": ("NK cells", None, lambda v: v["CD45RA"] < 0.62),
    "by an ungated marker": ("B cells", None, lambda v: v["HLA-DR"] < 0.66),
}


def chosen(result, rule):
    population, source, which = rule
    panel = result.model.panel
    values = result.prepared.projection(panel.axes).scaled(result.sample.to_numpy())
    names = [(c := panel.channel_of(axis)).marker or c.detector for axis in panel.axes]
    events = result.mask(source or population).copy()
    events[events] = which(dict(zip(names, values[:, events], strict=True)))
    return events


def centred(values):
    return values - np.median(values)


def f1(truth, found):
    return 2 * (truth & found).sum() / (truth.sum() + found.sum())


with tempfile.TemporaryDirectory() as scratch:
    demo = write_demo_study(scratch, donors=4, new_donors=4)
    first, *others = demo.new_files
    for method in sys.argv[1:] or ["auto", "lda", "forest", "template"]:
        model = mudflow.train(mudflow.read_study(demo.workspace), method, check=False)
        folder = Path(scratch, method)
        mudflow.gate_files(model, first, folder, report=False)
        results = mudflow.open_results(folder)
        for title, rule in RULES.items():
            population, source, _ = rule
            events = chosen(results.result(first.stem), rule)
            results.correct(first.stem, events, population, remove=source is None)
            taught, scores = mudflow.retrain(model, folder), []
            results.undo(first.stem)
            for file in others:
                result = model.gate(file)
                truth = result.mask(population) ^ chosen(result, rule)
                scores.append([f1(truth, r.mask(population)) for r in (result, taught.gate(file))])
            before, after = np.mean(scores, axis=0)
            print(f"{method:9}{title:26}{events.sum():5} events  F1 {before:.3f} -> {after:.3f}")
