"""The classifiers, one file each. They are imported by name, since some are slow to import."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from mudflow.core.errors import InputError

if TYPE_CHECKING:
    from mudflow.classify.contract import Classifier

METHODS = {
    "auto": "auto.Auto",
    "mlp": "mlp.Mlp",
    "lda": "lda.Lda",
    "cart": "cart.Cart",
    "forest": "forest.Forest",
    "xgboost": "xgboost.Xgboost",
}
DEFAULT_METHOD = "auto"


def classifier_type(method: str) -> type[Classifier]:
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose from: {', '.join(METHODS)}.")
    module, name = METHODS[method].split(".")
    found: type[Classifier] = getattr(import_module(f"{__name__}.{module}"), name)
    return found
