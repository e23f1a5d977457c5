"""The methods that an evaluation compares, and their settings."""

from collections.abc import Sequence
from typing import Any

from mudflow.classify import DEFAULT_METHOD, METHODS
from mudflow.clustering.methods import CLUSTER_METHODS
from mudflow.core.errors import InputError
from mudflow.training.fit import TEMPLATE

WEIGHTED = "+weights"
HUNGARIAN, ONE_TO_MANY, MANY_TO_MANY = MATCHINGS = "hungarian", "one-to-many", "many-to-many"
DEFAULT_REPEATS = 3
_MOST_REPEATS = 100
_QUICK_METHODS = tuple(dict.fromkeys([DEFAULT_METHOD, "mlp", "lda", "cart"]))

Entries = dict[str, dict[str, Any]]


def chosen_methods(methods: Sequence[str] | str | None, has_template: bool) -> list[str]:
    template = [TEMPLATE] if has_template else []
    groups = {"all": [*METHODS, *template], "clustering": list(CLUSTER_METHODS)}
    asked = methods.split(",") if isinstance(methods, str) else methods or ()
    names = [name.strip().lower() for name in asked if name.strip()] or [*_QUICK_METHODS, *template]
    names = [each for name in names for each in groups.get(name, [name])]
    for name in names:
        if name == TEMPLATE and not template:
            raise InputError(
                "The template needs drawn gates and two samples or more. Leave it out."
            )
        if name not in (*METHODS, TEMPLATE, *CLUSTER_METHODS):
            known = ", ".join([*METHODS, *template, *CLUSTER_METHODS, *groups])
            raise InputError(f"There is no method {name!r}. Choose from: {known}.")
    return list(dict.fromkeys(names))


def classifier_entries(
    chosen: Sequence[str],
    weightings: Sequence[bool],
    *,
    seed: int,
    tune: bool,
    dropout: float | None,
    rejection: float,
) -> Entries:
    """The arguments of `train`, under each label."""
    for option, value, method in (("tune", tune, "xgboost"), ("dropout", dropout, "mlp")):
        if value and method not in chosen:
            raise InputError(f"--{option} applies to {method} only. Add it to --methods.")
    return {
        method + WEIGHTED * weighted: {
            "method": method,
            "seed": seed,
            "class_weights": weighted,
            "tune": tune and method == "xgboost",
            "dropout": dropout if method == "mlp" else None,
            "rejection": rejection,
        }
        for method in chosen
        if method not in CLUSTER_METHODS
        for weighted in ((False,) if method == TEMPLATE else weightings)
    }


def clustering_entries(
    chosen: Sequence[str], matching: str | None, repeats: int | None, clusters: int | None
) -> Entries:
    methods = {name: CLUSTER_METHODS[name] for name in chosen if name in CLUSTER_METHODS}
    counted = [name for name, method in CLUSTER_METHODS.items() if method.takes_count]
    for wrong, message in (
        (
            not methods and (matching, repeats) != (None, None),
            "--matching and --repeats apply to clustering methods only. Add one to --methods.",
        ),
        (
            clusters is not None and not methods.keys() & counted,
            f"--clusters applies to {', '.join(counted)} only. Add one to --methods.",
        ),
        (matching not in (None, *MATCHINGS), f"--matching is one of: {', '.join(MATCHINGS)}."),
        (clusters is not None and clusters < 1, "--clusters must be 1 or more."),
        (
            repeats is not None and not 1 <= repeats <= _MOST_REPEATS,
            f"--repeats must be from 1 to {_MOST_REPEATS}.",
        ),
    ):
        if wrong:
            raise InputError(message)
    return {
        name: {
            "matching": matching or ONE_TO_MANY,
            "repeats": (repeats or DEFAULT_REPEATS) if method.random else 1,
            "clusters": clusters if method.takes_count else None,
        }
        for name, method in methods.items()
    }
