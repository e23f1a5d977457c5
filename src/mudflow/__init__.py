"""mudflow learns a lab's cytometry gates from a few samples and applies them to new ones.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mudflow.classify.estimators import MLPGater
    from mudflow.clustering.outcome import Clustering
    from mudflow.clustering.pipeline import cluster
    from mudflow.cohort import gate_files
    from mudflow.core.errors import MudflowError
    from mudflow.core.sample import Sample
    from mudflow.discovery.density import dbm
    from mudflow.discovery.embedding import embed
    from mudflow.discovery.matching import qfmatch
    from mudflow.discovery.outcome import Discovery
    from mudflow.discovery.pipeline import discover
    from mudflow.evaluation.outcome import Evaluation
    from mudflow.evaluation.run import evaluate
    from mudflow.formats.read import read
    from mudflow.model import Model
    from mudflow.model_file import load_model
    from mudflow.result_folder import ResultFolder, open_results
    from mudflow.results import Result
    from mudflow.study import Study
    from mudflow.study_reading import read_study
    from mudflow.training.fit import train
    from mudflow.training.retrain import retrain

__version__ = "0.1.0"

_HOMES = {
    "Clustering": "clustering.outcome",
    "Discovery": "discovery.outcome",
    "Evaluation": "evaluation.outcome",
    "MLPGater": "classify.estimators",
    "Model": "model",
    "MudflowError": "core.errors",
    "Result": "results",
    "ResultFolder": "result_folder",
    "Sample": "core.sample",
    "Study": "study",
    "cluster": "clustering.pipeline",
    "dbm": "discovery.density",
    "discover": "discovery.pipeline",
    "embed": "discovery.embedding",
    "evaluate": "evaluation.run",
    "gate_files": "cohort",
    "load_model": "model_file",
    "open_results": "result_folder",
    "qfmatch": "discovery.matching",
    "read": "formats.read",
    "read_study": "study_reading",
    "retrain": "training.retrain",
    "train": "training.fit",
}
__all__ = [
    "Clustering",
    "Discovery",
    "Evaluation",
    "MLPGater",
    "Model",
    "MudflowError",
    "Result",
    "ResultFolder",
    "Sample",
    "Study",
    "cluster",
    "dbm",
    "discover",
    "embed",
    "evaluate",
    "gate_files",
    "load_model",
    "open_results",
    "qfmatch",
    "read",
    "read_study",
    "retrain",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
