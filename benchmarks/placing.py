"""Placing gates that people moved: `python benchmarks/placing.py [tasks] [drift] [constants]`.

`tasks` gives the accuracy and how well doubt finds the errors, and `drift` the accuracy after a
simulated change of instrument. `constants` tunes on one study and scores on the other.
"""

import sys
from pathlib import Path
from unittest.mock import patch

import numba
import numpy as np
from common import DATA

from mudflow.placement import plot, settling

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.placement import PlacementStudy, error_in_doubtful_fifth, mean_f1

LOST = 0.3
TUNED = [
    (plot, "_NOISY_EVENTS"),
    (plot, "_WHOLE_TUBE_WEIGHT"),
    (plot, "_LIKENESS_POWER"),
    (plot, "_SCEPTICISM"),
    (settling, "_VALLEY_PULL"),
    (settling, "_VISIBLE_SHARE"),
]


def tasks(studies):
    pooled = []
    for name, study in studies.items():
        scores = {task: study.task(task) for task in study.splits}
        means = {task: mean_f1(each) for task, each in scores.items()}
        every = [score for each in scores.values() for score in each]
        pooled += every
        print(
            f"{name}: {np.mean(list(means.values())):.3f}",
            *(f"{task} {mean:.3f}" for task, mean in means.items()),
            f"error in the doubtful fifth {error_in_doubtful_fifth(every):.0%}",
            f"mean error {np.mean([1 - score.f1 for score in every]):.3f}",
            f"mean doubt {np.mean([score.doubt for score in every]):.3f}",
            sep=", ",
        )
    print(f"all: error in the doubtful fifth {error_in_doubtful_fifth(pooled):.0%}")


def drift(studies):
    print(f"mean F1, and populations of 100 events or more with F1 under {LOST}: auto; template")
    for name, study in studies.items():
        for kind in ("gain", "offset", "all"):
            cells, f1 = [], []
            for method in ("auto", "template"):
                scores = study.task("three", method, kind)
                f1.append(np.array([score.f1 for score in scores if score.manual >= 100]))
                cells.append(f"{mean_f1(scores):.3f}, {sum(f1[-1] < LOST)} of {len(f1[-1])}")
            misled = sum((f1[0] < LOST) & (f1[1] >= 2 * LOST))
            print(f"{name}, {kind}: {'; '.join(cells)}; lost by moving {misled}", flush=True)


def constants(studies):
    """Each constant is set to a third, itself or three times itself, whichever is best alone."""

    def score(name, settings):
        patches = [patch.object(*constant, value) for constant, value in settings.items()]
        # A kernel keeps the constants that it was compiled with.
        patches.append(patch.object(settling, "_ease", numba.njit(settling._ease.py_func)))
        for each in patches:
            each.start()
        study = studies[name]
        mean = np.mean([mean_f1(study.task(task)) for task in study.splits])
        patch.stopall()
        return mean

    usual = {name: score(name, {}) for name in ("hipc", "tissues")}
    for name in usual:
        chosen = {}
        for constant in TUNED:
            value = getattr(*constant)
            tried = {
                value * factor: score(name, {constant: value * factor}) for factor in (1 / 3, 3)
            }
            tried[value] = usual[name]
            chosen[constant] = max(tried, key=tried.get)
        print(f"chosen on {name}:", {key[1]: round(value, 4) for key, value in chosen.items()})
        for other, before in usual.items():
            print(f"  {other}: {score(other, chosen):.3f}, against {before:.3f}", flush=True)


if __name__ == "__main__":
    folders = sorted(path.parent for path in (DATA / "placement").glob("*/tasks.json"))
    loaded = {folder.name: PlacementStudy(folder) for folder in folders}
    for part in sys.argv[1:] or ["tasks", "drift"]:
        {"tasks": tasks, "drift": drift, "constants": constants}[part](loaded)
