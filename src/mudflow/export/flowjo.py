"""Workspaces whose automatic populations are range gates on label numbers, and so are exact."""

from pathlib import Path

from mudflow.export.drafts import Draft
from mudflow.export.event_files import sample_to_copy, write_numbers
from mudflow.export.flowjo_workspaces import WorkspaceExport, automatic_paths
from mudflow.export.labels import LabelChannels, label_channels
from mudflow.export.scheme import GatingScheme
from mudflow.formats.flowjo.write_sample import SampleEditor
from mudflow.gates.gating import Gate, Gating
from mudflow.gates.shapes import Rectangle
from mudflow.model.result import Result
from mudflow.preprocess.axes import Axis
from mudflow.preprocess.scales import Linear


class LabelChannelWorkspace(WorkspaceExport):
    """The labels are channels of a copy of each FCS file."""

    table = "key"

    @classmethod
    def draft(cls, result: Result, scheme: GatingScheme, stage: Path) -> Draft:
        return Draft.write(stage, result.name, sample_to_copy(result), _labels(result, scheme))

    def write_sample(self, result: Result) -> list[Path]:
        labels = self.drafted.labels if self.drafted else _labels(result, self.scheme)
        editor, path = self.place_copy(result, labels)
        _add_tree(editor, result, labels)
        self.ledger.rows[result.name] = labels.key_rows(result)
        return [path]


class CsvParameterWorkspace(WorkspaceExport):
    """The labels are parameters that FlowJo derives from a CSV file. FCS files stay as they are."""

    table = "key"

    def write_sample(self, result: Result) -> list[Path]:
        labels = _labels(result, self.scheme)
        path = self.claim(result.name, ".csv", labels.meaning(result))
        write_numbers(path, labels.columns)
        editor, copies = self.place_original(result)
        scales = _label_scales(labels)
        for column, name in enumerate(labels.columns):
            editor.add_csv_parameter(name, scales[name], path, column)
        _add_tree(editor, result, labels)
        self.ledger.rows[result.name] = labels.key_rows(result)
        return [*copies, path]


def _labels(result: Result, scheme: GatingScheme) -> LabelChannels:
    """Named unlike the workspace's own parameters, even those whose CSV file is lost."""
    entry = result.source.entry
    derived = [parameter.name for parameter in entry.derived] if entry else []
    return label_channels(result, scheme.steps, derived)


def _label_scales(labels: LabelChannels) -> dict[str, Linear]:
    """The same in every sample, and beyond the highest label."""
    rising = sorted(labels.ranges.values(), key=lambda span: span.last)
    return {span.channel: Linear(0, span.last + 1) for span in rising}


def _add_tree(editor: SampleEditor, result: Result, labels: LabelChannels) -> None:
    scales, placed = _label_scales(labels), automatic_paths({p: p for p in labels.ranges}, editor)
    editor.set_scales(scales)
    gates = {
        placed[path]: Gate((Axis(channel),), Rectangle((first - 0.5,), (last + 0.5,)))
        for path, (channel, first, last) in labels.ranges.items()
    }
    counts = {placed[path]: result.counts[path] for path in placed}
    views = {placed[path]: axes for path, axes in result.plot_axes.items() if path in placed}
    editor.add_gating(Gating(gates, stored_counts=counts), views)
