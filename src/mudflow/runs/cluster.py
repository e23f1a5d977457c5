"""Writing a clustering to a result folder."""

import hashlib
from collections.abc import Sequence
from typing import Any

import msgspec

from mudflow.clustering.outcome import CLUSTER_COLUMNS, Clustering
from mudflow.core.channels import Channel
from mudflow.core.sample import Sample
from mudflow.core.tables import write_csv
from mudflow.export.scheme import GatingScheme, exclusive_steps
from mudflow.preprocess.channel_sheet import ChannelSheet
from mudflow.preprocess.matching import channels_called, find_channel
from mudflow.preprocess.panel import unmixed_channels
from mudflow.result_store.folder import REPORT_FILE
from mudflow.result_store.records import Record, read_records
from mudflow.result_store.stored import Stored
from mudflow.runs.pooled import PooledFolder

COMMAND = "cluster"


class ClusteringFolder(PooledFolder[Clustering]):
    command = COMMAND
    figure_names = ("map", "markers", "clusters")
    counting_figures = ("markers",)
    plots_each_sample = drops_failed_samples = False

    def recipe(self) -> list[object]:
        numbers = hashlib.sha256(self.found.partition.numbers.tobytes()).hexdigest()
        return [self.found.settings, self.found.reader.axes, numbers]

    def about(self) -> dict[str, Any]:
        found, reader = self.found, self.found.reader
        return {
            "seed": found.settings["seed"],
            "settings": found.settings,
            "channels": [
                {"channel": channel.title, "compensated": axis.compensated, "scale": axis.scale}
                for channel, axis in zip(reader.channels, reader.axes, strict=True)
            ],
            "root": reader.root,
            "root_channels": [
                reader.panel.channel_of(axis).title
                for axes in reader.root_axes.values()
                for axis in axes
            ],
            "notes": found.notes,
        }

    def scheme(self) -> GatingScheme:
        found = self.found
        steps = exclusive_steps(found.tree.paths)
        return GatingScheme(found.settings["method"], found.reader.panel.gated_axes, steps)

    def write_own_files(self) -> None:
        write_csv(self.folder / "clusters.csv", self.found.rows(), CLUSTER_COLUMNS)

    def write_report(self) -> None:
        from mudflow.report.clustering import write_clustering_report

        write_clustering_report(self.folder / REPORT_FILE, self.found, self._records())

    def save(self, export: Sequence[str], report: bool) -> list[str]:
        """A clustering reads its samples only now, so their own notes are returned too."""
        notes = super().save(export, report)
        return [*(note for record in self._records() for note in record.notes), *notes]

    def _records(self) -> list[Record]:
        records = read_records(self.folder)
        return [msgspec.structs.replace(records[n], statistics=[]) for n in self.found.samples]


def channels_titled(titles: Sequence[str], stored: Stored, sample: Sample) -> list[Channel]:
    """A sample's channel for each of the titles in `run.json`."""
    offered = unmixed_channels(
        (stored.record.panel or ChannelSheet()).applied(sample), stored.record.matrix
    )

    def own(title: str) -> Channel:
        marker, _, detector = title.removesuffix(")").rpartition(" (")
        for name in (title, marker, stored.channel_map.get(detector, detector)):
            if name and len(found := channels_called(name, offered)) == 1:
                return found[0]
        return find_channel(title, offered, sample.source)

    return list(map(own, titles))
