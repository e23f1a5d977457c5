"""Writing a discovery to a result folder."""

from typing import Any

from mudflow.core.tables import write_csv
from mudflow.discovery.outcome import CLUSTER_COLUMNS, Discovery
from mudflow.export.scheme import GatingScheme, exclusive_steps
from mudflow.model.result import Result
from mudflow.result_store.records import read_records
from mudflow.result_store.writing import describe_model, keep_model, open_model
from mudflow.runs.pooled import PooledFolder
from mudflow.runs.reporting import write_report
from mudflow.study.sources import PathLike

COMMAND = "discover"


class DiscoveryFolder(PooledFolder[Discovery]):
    command = COMMAND
    figure_names = ("embedding", "markers", "findings")
    plots_each_sample = drops_failed_samples = True

    def __init__(self, found: Discovery, folder: PathLike) -> None:
        super().__init__(found, folder)
        _, self._model_hash = open_model(found.model)
        self._settings = {**found.settings, **found.inputs[0].options}

    def recipe(self) -> list[object]:
        return [self._model_hash, self._settings]

    def about(self) -> dict[str, Any]:
        return {
            "model": describe_model(self.found.model, self._model_hash),
            "seed": self._settings["seed"],
            "settings": self._settings,
            "channels": [channel.title for channel in self.found.pool.view.channels],
        }

    def scheme(self) -> GatingScheme:
        """Findings may lie on any axis, gated or not."""
        model = self.found.pool.view.model
        findings = exclusive_steps(self.found.finding_paths().values())
        return GatingScheme(model.method, model.panel.axes, model.sequence.steps + findings)

    def for_export(self, result: Result) -> Result:
        return self.found.result(result.name, with_findings=True)

    def write_own_files(self) -> None:
        found, folder = self.found, self.folder
        records = read_records(folder)
        found.known_reviews.update(enumerate(records[name].review for name in found.samples))
        keep_model(folder, found.model, self._model_hash)
        write_csv(folder / "findings.csv", found.rows(found.findings), CLUSTER_COLUMNS)
        write_csv(folder / "clusters.csv", found.rows(found.clusters), CLUSTER_COLUMNS)

    def write_report(self) -> None:
        write_report(self.folder, self.found.model, self.found)
