"""Both papers' experiments, on the public data sets. docs/benchmarks.md sums up the tables.

    python benchmarks/papers.py [mudflow] [rothwell] [discovery] [speed]

About ten minutes of one core. Rows are shuffled, so a sample's first events are a random
subsample. PHATE needs `mudflow[compare]`, and is skipped without it.
"""

import sys
import time
from importlib.util import find_spec

import numpy as np
import pandas as pd
from common import benchmark_set
from threadpoolctl import threadpool_limits

import mudflow
from mudflow.core.parallel import limited_threads
from mudflow.evaluation.agreement import central_similarity

COHORTS = ("hipc", "spleen", "multicenter", "gvhd", "covid", "spectral")
ONE_SAMPLE_SETS = ("maxpar", "himc", "nilsson")
FOUR = ["mlp", "lda", "phenograph", "flowsom"]
TREES = ["cart", "forest", "xgboost"]
SEVEN = ["cytometree", "flock", "flowgrid", "flowmeans", "flowsom", "ward", "samspectral"]
# The set, whether the events are removed from training or only their labels, and the populations.
HIDDEN = (
    ("spleen", "removed", ["B cells", "T cells", "NK T cells"]),
    ("spleen", "unlabelled", ["Neutrophils", "DCs", "Macrophages", "NK cells"]),
    ("himc", "removed", ["pDCs", "mDCs", "Tcells_TCRgd", "CD56brightNK"]),
)


def subsampled(name, samples, events):
    """Evenly spaced samples. A set of one sample gives three times the events, for three folds."""
    tables = benchmark_set(name)
    places = np.unique(np.linspace(0, len(tables) - 1, samples).round().astype(int))
    return [tables[at].head(events if tables[1:] else 3 * events) for at in places]


def study_of(tables):
    return mudflow.read_study(list(tables), label_column="label", scale="none")


def evaluated(study, methods, **options):
    return mudflow.evaluate(
        study, methods, folds=3, learning_curve=False, examples=False, **options
    )


def show(title, table, places=2):
    print(f"\n{title}\n{table.to_string(float_format=f'{{:.{places}f}}'.format)}", flush=True)


def four_way():
    """MUDflow's Table 2, with its two side experiments."""
    parts = []
    for name in COHORTS + ONE_SAMPLE_SETS:
        tables = subsampled(name, 6, 10_000)
        study = study_of(tables)
        runs = {
            "paper": evaluated(study, FOUR, repeats=1),
            "many-to-many": evaluated(study, FOUR[2:], repeats=1, matching="many-to-many"),
        }
        # Nilsson has one population, so without its background there is nothing to decide.
        if len(study.tree) > 1 and (tables[0].label == "ungated").any():
            runs["gated only"] = evaluated(study, FOUR[:2], gated_only=True)
        parts += [run.populations.assign(set=name, run=kind) for kind, run in runs.items()]
    every = pd.concat(parts, ignore_index=True)
    paper = every[every.run == "paper"]
    for column, title in (("mean_f1", "F1"), ("mean_central_similarity", "central similarity")):
        table = paper.pivot_table(column, "set", "method", "median", margins=True, sort=False)
        show(f"MUDflow: median {title} over the populations", table[FOUR], 3)
    size = pd.cut(paper.percent_of_total, [-1, 1, 10, 100], labels=["<1%", "1-10%", ">10%"])
    by_size = paper.groupby([size, "method"], observed=True).mean_f1
    table = by_size.median().unstack()[FOUR].assign(populations=by_size.size().unstack()["mlp"])
    show("Median F1 by population size", table)
    counts = paper.groupby("method").mean_f1.agg(
        populations="size", under_half=lambda f1: (f1 < 0.5).sum(), mean="mean"
    )
    show("Populations under F1 0.5", counts.loc[FOUR])
    for kind in ("many-to-many", "gated only"):
        pairs = paper.merge(every[every.run == kind], on=["set", "method", "population"])
        table = pairs.groupby("method").agg(
            populations=("set", "size"), before=("mean_f1_x", "mean"), after=("mean_f1_y", "mean")
        )
        show(f"Mean F1 with {kind}", table, 3)


def trees_and_clusters():
    """Rothwell's Table 1 and ANOVA: gated events only, and Hungarian assignment."""
    means, spreads = {}, {}
    for name, *size in (("lst_simulated", 15, 4_000), ("hipc", 6, 6_000), ("spleen", 6, 10_000)):
        study = study_of(subsampled(name, *size))
        found = evaluated(
            study, TREES + SEVEN, compare_weighting=True, gated_only=True, matching="hungarian"
        )
        summary = found.summary.set_index("method")
        means[name], spreads[name] = summary.mean_f1, summary.mean_f1_sd
        show(f"Rothwell's ANOVA on {name}", found.anova.set_index("effect")[["p", "p_paired"]], 3)
        if name == "lst_simulated":
            table = found.populations.pivot(index="population", columns="method", values="mean_f1")
            show("F1 of each simulated class", table[[*TREES, "cytometree"]])
    order = [*TREES, *(f"{tree}+weights" for tree in TREES), *SEVEN]
    show("Rothwell: mean F1", pd.DataFrame(means).loc[order], 3)
    show("Its standard deviation over three repeats", pd.DataFrame(spreads).dropna(), 3)


def discovery():
    """MUDflow's Table 4: its own pipeline, with each of three embeddings."""
    seeds = {"guided": 3, "umap": 3} | ({"phate": 1} if find_spec("phate") else {})
    rows = []
    for name, how, hidden in HIDDEN:
        tables = benchmark_set(name)
        known, test = tables[:2] if tables[1:] else (tables[0][::2], tables[0][1::2])
        lost = known.label.isin(hidden)
        unlabelled = known.assign(label=known.label.astype(str).mask(lost, "ungated"))
        model = mudflow.train(study_of([known[~lost] if how == "removed" else unlabelled]), "mlp")
        events, manual = test.drop(columns="label"), test.label.to_numpy(str)
        for embedding, count in seeds.items():
            for seed in range(count):
                found = model.discover(events, published=True, embedding=embedding, seed=seed)
                keys = {"task": f"{name}, {how}", "embedding": embedding}
                scores = matched(events.to_numpy(), manual, found.to_frame().cluster, hidden)
                rows += [keys | each for each in scores]
    scores = pd.DataFrame(rows)
    table = scores.pivot_table("f1", ["task", "population", "events"], "embedding", sort=False)
    show("Hidden populations: F1, as the mean over seeds", table)
    show("Its median in each task", table.groupby("task", sort=False).median())
    each = scores.groupby(["embedding", "task", "population"], sort=False)[["f1", "cs"]].mean()
    show("Over all tasks", each.groupby("embedding", sort=False).agg(["median", "mean"]))


def matched(values, manual, clusters, hidden):
    """As in the paper, DBM's clusters are matched one-to-many with all the manual gates."""
    matches = mudflow.qfmatch(values, manual, clusters, many_to_many=False).matches
    for name in hidden:
        match = next((each for each in matches if each.reference == (name,)), None)
        found = np.isin(clusters, match.test if match else [])
        yield {
            "population": name,
            "events": int((manual == name).sum()),
            "f1": match.similarity if match else 0.0,
            "cs": central_similarity(values.T, manual == name, found),
        }


def speed():
    """Train on one spleen sample and label another, of 50,000 events each."""
    known, test = benchmark_set("spleen")[:2]
    test = test.drop(columns="label")

    def seconds(method, events):
        start = time.process_time()
        if method in ("mlp", "lda", *TREES):
            model = mudflow.train(study_of([known.head(events)]), method)
            trained = time.process_time()
            for _ in range(5):
                model.gate(test.head(events))
            return trained - start, (time.process_time() - trained) / 5
        mudflow.cluster(test.head(events), method, scale="none")
        return np.nan, time.process_time() - start

    rows = {}
    for method in dict.fromkeys([*FOUR, *TREES, *SEVEN]):
        seconds(method, 2_000)  # imports and compiles
        rows[method] = seconds(method, len(test))
    table = pd.DataFrame(rows, ["train", "label"]).T
    show("CPU seconds", table, 3)
    show("CPU time as a multiple of LDA's", table / table.loc["lda"], 1)


EXPERIMENTS = {
    "mudflow": four_way,
    "rothwell": trees_and_clusters,
    "discovery": discovery,
    "speed": speed,
}

if __name__ == "__main__":
    if set(sys.argv[1:]) - EXPERIMENTS.keys():
        raise SystemExit(__doc__)
    with limited_threads(1), threadpool_limits(1):
        for name in sys.argv[1:] or EXPERIMENTS:
            start = time.process_time()
            EXPERIMENTS[name]()
            print(f"\n{name}: {time.process_time() - start:.0f} CPU seconds", flush=True)
