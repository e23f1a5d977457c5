"""Finding a run's steady events, beside peacoqc-rs: faults injected into real runs, and speed.

    uv run --with peacoqc-rs python benchmarks/steady_runs.py accuracy [SEED]
    uv run --with peacoqc-rs python benchmarks/steady_runs.py mass [SEED]
    uv run --with peacoqc-rs python benchmarks/steady_runs.py speed

Every public FCS file counts that has 4,000 events and a clock with 100 ticks. The truth is what was
injected, so a run's own faults count as errors. The peer has its default settings. It gets the
same channels, in time order, compensated and on an arcsinh scale, and that work is not timed.
`mass` takes real mass cytometry events, whose clock is lost, and gives them a simulated one.
"""

import sys
from collections import defaultdict
from functools import partial
from importlib.util import find_spec

import numpy as np
from common import DATA, benchmark_set, best_seconds, show_ratio

import mudflow
from mudflow.core.channels import Role, parse_channel
from mudflow.core.f1 import f1_score
from mudflow.core.sample import Sample
from mudflow.preprocess.axes import Axis, Projection
from mudflow.preprocess.steady import find_steadiness
from mudflow.simulate.events import simulate_tube

REPEATS = 4


def real_runs():
    for path in sorted([*DATA.glob("fcs/*"), *DATA.glob("studies/*/*")]):
        if path.suffix not in (".fcs", ".lmd"):
            continue
        try:
            sample = mudflow.read(path)
        except mudflow.MudflowError:
            continue
        column = find_steadiness(sample).clock
        if column is None or sample.event_count < 4_000:
            continue
        values = sample.to_numpy()
        _, ticks = np.unique(values[:, column], return_counts=True)
        # A clock that stops at its top says nothing about most of the run.
        if len(ticks) >= 100 and ticks.max() < len(values) / 2:
            yield sample, values[np.argsort(values[:, column], kind="stable")], column


def mass_runs():
    for name in ("himc", "maxpar", "multicenter"):
        counts = 5 * np.sinh(benchmark_set(name)[0].drop(columns="label").to_numpy())
        width, clock = counts.shape[1], np.random.default_rng(0).uniform(0, 900, len(counts))
        values = np.column_stack([counts, np.sort(clock)]).astype(np.float32)
        # This range gives the peer the usual cofactor of 5.
        channels = [parse_channel(f"Nd{140 + at}Di", top=2**18 / 30) for at in range(width)]
        yield Sample.from_array(name, (*channels, parse_channel("Time")), values), values, width


def signals(sample):
    return [at for at, c in enumerate(sample.channels) if c.stained or c.role == Role.SCATTER]


def holding(sample, values):
    return Sample.from_array(sample.name, sample.channels, values, spillover=sample.spillover)


# Each fault gets the events' places in the run, from 0 to 1, and the number of signals. It returns
# the events that it touches, their gains, and the chance that each of them is still recorded.


def stretch(places, random, shortest, longest):
    length = random.uniform(shortest, longest)
    start = random.uniform(0, 1 - length)
    return (places >= start) & (places < start + length)


def clog(places, width, random):
    """For 5 to 25% of the run, signals fall to 40-80% and the rate to 20-100%."""
    during = stretch(places, random, 0.05, 0.25)
    return during, random.uniform(0.4, 0.8, (during.sum(), 1)), random.uniform(0.2, 1)


def blockage(places, width, random):
    """For 5 to 25% of the run, the rate falls to 5-25%. Signals stay."""
    return stretch(places, random, 0.05, 0.25), 1, random.uniform(0.05, 0.25)


def bubbles(places, width, random):
    """One to four times, for 1 to 3% of the run, each signal of each event falls to 5-100%."""
    times = [stretch(places, random, 0.01, 0.03) for _ in range(random.integers(1, 5))]
    during = np.any(times, axis=0)
    return during, random.uniform(0.05, 1, (during.sum(), width)), 1


def drift(places, width, random):
    """Over the first or last 15 to 35%, signals slide 1.5 to 2.5-fold. All of it counts."""
    length = random.uniform(0.15, 0.35)
    depth = 1 - (places if random.random() < 0.5 else 1 - places) / length
    end = random.uniform(1.5, 2.5) ** random.choice([-1, 1])
    return depth > 0, end ** depth[depth > 0, None], 1


def inject(fault, sample, values, column, random):
    values, columns = values.copy(), signals(sample)
    places = (values[:, column] - values[0, column]) / np.ptp(values[:, column])
    during, gains, chance = fault(places, len(columns), random)
    values[np.ix_(during, columns)] *= gains
    recorded = ~during | (random.random(len(values)) < chance)
    return holding(sample, values[recorded]), ~during[recorded]


def ours(sample):
    return find_steadiness(sample).keeps_rows(sample.to_numpy())


def peer_call(sample):
    import peacoqc
    import polars as pl

    channels = [sample.channels[at] for at in signals(sample)]
    mixed = sample.spillover is not None
    axes = [Axis(c.detector, c.compensated or (c.stained and mixed)) for c in channels]
    values = Projection(sample, axes, sample.spillover).unscaled(sample.to_numpy())
    # The usual cofactor of 150 suits a range of 2^18.
    columns = {
        c.name: np.arcsinh(row / (150 * (c.top or 2**18) / 2**18)) if c.stained else row
        for c, row in zip(channels, values, strict=True)
    }
    table = pl.DataFrame({name: row.astype(np.float32) for name, row in columns.items()})
    ranges = {name: (float(row.min()), float(row.max())) for name, row in columns.items()}
    return lambda: peacoqc.run_qc(table, list(columns), ranges)


def peer(sample):
    return np.array(peer_call(sample)().good_cells)


def accuracy(runs, seed=0):
    methods = {"mudflow": ours, "keep all": lambda sample: np.ones(sample.event_count, bool)}
    if find_spec("peacoqc"):
        methods["peacoqc-rs"] = peer
    random, scores = np.random.default_rng(int(seed)), defaultdict(list)
    print("share cut from each untouched run:", *methods, sep="  ")
    for sample, values, column in runs():
        for name, method in methods.items():
            scores["untouched, share cut", name].append(1 - method(holding(sample, values)).mean())
        cut = (f"{scores['untouched, share cut', name][-1]:6.1%}" for name in methods)
        print(*cut, sample.name, flush=True)
        for fault in (clog, blockage, bubbles, drift) * REPEATS:
            faulted, steady = inject(fault, sample, values, column, random)
            for name, method in methods.items():
                kept = method(faulted)
                f1 = f1_score((kept & steady).sum(), kept.sum(), steady.sum(), empty=1)
                scores[f"{fault.__name__}, F1", name].append(f1)
                scores[f"{fault.__name__}, share caught", name].append(1 - kept[~steady].mean())
                scores["all faults, F1", name].append(f1)
    print("\nmean (median). Targets: F1 0.97, and under 2% cut from a clean run")
    for measure in sorted({measure for measure, _ in scores}):
        found = [(name, scores[measure, name]) for name in methods]
        cells = (f"{name} {np.mean(each):.3f} ({np.median(each):.3f})" for name, each in found)
        print(f"{measure:24}", *cells, sep="   ")


def speed():
    def compare(job, samples):
        for sample in samples:
            find_steadiness(sample)
        own = sum(best_seconds(lambda s=s: find_steadiness(s), 9) for s in samples)
        theirs = sum(best_seconds(peer_call(sample)) for sample in samples)
        show_ratio(f"{job} ({1000 * own:.1f} ms)", own, "peacoqc-rs", theirs, 2)

    runs = [holding(sample, values) for sample, values, _ in real_runs()]
    compare(f"{len(runs)} real runs", runs)
    for events in (30_000, 1_000_000):
        compare(f"{events:,} simulated events", [simulate_tube(1, events=events).sample])


if __name__ == "__main__":
    jobs = {"accuracy": partial(accuracy, real_runs), "mass": partial(accuracy, mass_runs)}
    {**jobs, "speed": speed}[sys.argv[1]](*sys.argv[2:])
