"""mudflow learns a lab's cytometry gates from a few samples and applies them to new ones.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mudflow.core.version import __version__ as __version__

if TYPE_CHECKING:
    from mudflow.classify.estimators import AutoGater, MLPGater
    from mudflow.clustering.outcome import Clustering
    from mudflow.clustering.pipeline import cluster
    from mudflow.core.channels import Channel
    from mudflow.core.errors import (
        ChannelError,
        CompensationError,
        FileInUseError,
        InputError,
        ModelError,
        MudflowError,
        OutdatedTableError,
        OutputError,
        WorkerError,
    )
    from mudflow.core.sample import Sample
    from mudflow.discovery.outcome import Discovery
    from mudflow.discovery.pipeline import discover
    from mudflow.evaluation.outcome import Evaluation
    from mudflow.evaluation.run import evaluate
    from mudflow.formats.read import read, read_all
    from mudflow.gates.gating import Gate
    from mudflow.model.file import load_model
    from mudflow.model.model import Model
    from mudflow.model.result import Result
    from mudflow.numerics.dbm import dbm
    from mudflow.numerics.qfmatch import Matching, qfmatch
    from mudflow.numerics.umap import embed
    from mudflow.report import figures
    from mudflow.runs.compare import Comparison, compare
    from mudflow.runs.gate import GatingRun, gate_files
    from mudflow.runs.gate_fix import GateFix
    from mudflow.runs.reshaping import add_gates, rename_population
    from mudflow.runs.result_folder import ResultFolder, open_results
    from mudflow.runs.retrain import retrain
    from mudflow.study.reading import read_study
    from mudflow.study.study import Study
    from mudflow.training.fit import train


_HOMES = {
    "AutoGater": "classify.estimators",
    "Channel": "core.channels",
    "ChannelError": "core.errors",
    "Clustering": "clustering.outcome",
    "Comparison": "runs.compare",
    "CompensationError": "core.errors",
    "Discovery": "discovery.outcome",
    "Evaluation": "evaluation.outcome",
    "FileInUseError": "core.errors",
    "Gate": "gates.gating",
    "GateFix": "runs.gate_fix",
    "GatingRun": "runs.gate",
    "InputError": "core.errors",
    "MLPGater": "classify.estimators",
    "Matching": "numerics.qfmatch",
    "Model": "model.model",
    "ModelError": "core.errors",
    "MudflowError": "core.errors",
    "OutdatedTableError": "core.errors",
    "OutputError": "core.errors",
    "Result": "model.result",
    "ResultFolder": "runs.result_folder",
    "Sample": "core.sample",
    "Study": "study.study",
    "WorkerError": "core.errors",
    "add_gates": "runs.reshaping",
    "cluster": "clustering.pipeline",
    "compare": "runs.compare",
    "dbm": "numerics.dbm",
    "discover": "discovery.pipeline",
    "embed": "numerics.umap",
    "evaluate": "evaluation.run",
    "gate_files": "runs.gate",
    "load_model": "model.file",
    "open_results": "runs.result_folder",
    "qfmatch": "numerics.qfmatch",
    "read": "formats.read",
    "read_all": "formats.read",
    "read_study": "study.reading",
    "rename_population": "runs.reshaping",
    "retrain": "runs.retrain",
    "train": "training.fit",
}
__all__ = [
    "AutoGater",
    "Channel",
    "ChannelError",
    "Clustering",
    "Comparison",
    "CompensationError",
    "Discovery",
    "Evaluation",
    "FileInUseError",
    "Gate",
    "GateFix",
    "GatingRun",
    "InputError",
    "MLPGater",
    "Matching",
    "Model",
    "ModelError",
    "MudflowError",
    "OutdatedTableError",
    "OutputError",
    "Result",
    "ResultFolder",
    "Sample",
    "Study",
    "WorkerError",
    "add_gates",
    "cluster",
    "compare",
    "dbm",
    "discover",
    "embed",
    "evaluate",
    "figures",
    "gate_files",
    "load_model",
    "open_results",
    "qfmatch",
    "read",
    "read_all",
    "read_study",
    "rename_population",
    "retrain",
    "train",
]


def __getattr__(name: str) -> Any:
    if name == "figures":
        return import_module(f"{__name__}.report.figures")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
