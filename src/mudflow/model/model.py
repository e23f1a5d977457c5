"""A trained model: a lab's gating sequence, with all the preprocessing that it needs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from mudflow.classify.contract import Settings
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.channels import name_key
from mudflow.core.errors import InputError
from mudflow.core.membership import Membership
from mudflow.core.text import counted, listed, unused_name
from mudflow.core.tree import PopulationPath, PopulationTree, path_text
from mudflow.formats.matrix_choice import read_compensation
from mudflow.formats.panel_file import read_panel
from mudflow.gates.gating import Definition, Gate
from mudflow.model.gates import Gates, Placement, PopulationName
from mudflow.model.result import AppliedDriftCorrection, Result
from mudflow.predict.missing_stains import without_stains
from mudflow.predict.passes import gate_sample
from mudflow.predict.recounting import affected_by
from mudflow.predict.sequence import GatingSequence
from mudflow.predict.steps import Combined, Drawn, Learned, decided_by, shaped, time_gates
from mudflow.preprocess.markers import antigen
from mudflow.preprocess.matching import titles
from mudflow.preprocess.panel import Panel, Prepared
from mudflow.quality.baseline import Baseline
from mudflow.study.sources import PathLike, Source

if TYPE_CHECKING:
    from mudflow.discovery.outcome import Discovery


class SuggestedGates(msgspec.Struct, frozen=True):
    """Gates, each within the one before, that hold a named cluster with this `f1`.

    The first lies within `parent`.
    """

    parent: PopulationPath
    gates: tuple[Gate, ...]
    f1: float

    def steps(self, name: str) -> dict[PopulationPath, Gate]:
        """The gates as populations, of which the last has the name."""
        names = [*(f"{name}, gate {at}" for at in range(1, len(self.gates))), name]
        return {(*self.parent, *names[:at]): gate for at, gate in enumerate(self.gates, 1)}


class Population(msgspec.Struct, frozen=True):
    """`plot_axes` index the panel's axes. `unavailable` says why it cannot be gated, if so.

    It is `skippable` if the lab gated its children without it, in samples that lacked its stain.
    """

    path: PopulationPath
    training_events: int
    plot_axes: tuple[int, ...] = ()
    unavailable: str = ""
    held_out_f1: float | None = None
    skippable: bool = False
    suggested: SuggestedGates | None = None


@dataclass(frozen=True)
class Reference:
    """A bounded share of the training events, which keeps the rare populations.

    `values` is `(events, panel axes)`, scaled and finite. `masks` is `(populations, events)`, in
    the order of the tree, and `known` says where it can be trusted. `weights` are how many
    training events each stands for, and `samples` numbers the samples that they came from.
    """

    values: Floats
    masks: Mask
    known: Mask
    weights: Floats
    samples: Integers


@dataclass(frozen=True, repr=False)
class Model:
    """`notes` say what training decided. Nothing here names a file or holds an FCS keyword."""

    method: str
    settings: Settings
    panel: Panel
    populations: tuple[Population, ...]
    sequence: GatingSequence
    reference: Reference
    sample_count: int
    notes: tuple[str, ...] = ()
    baseline: Baseline | None = None

    @property
    def tree(self) -> PopulationTree:
        """Every population, parents first."""
        return PopulationTree(population.path for population in self.populations)

    @property
    def available(self) -> list[PopulationPath]:
        """The populations that it can gate."""
        return [each.path for each in self.populations if not each.unavailable]

    @property
    def gates(self) -> Gates:
        """The lab's usual gate of each population that a shape decides."""
        return Gates(self._gates_of(self.sequence))

    @property
    def suggested_gates(self) -> dict[PopulationPath, SuggestedGates]:
        """For each population that was learned from a finding or a cluster."""
        return {each.path: each.suggested for each in self.populations if each.suggested}

    @property
    def steady_path(self) -> PopulationPath:
        """What `drop_unsteady` calls its gate, which lies above every population."""
        taken = {path[-1].casefold() for step in self.sequence.steps for path in decided_by(step)}
        return (unused_name("Steady", taken | {path[-1].casefold() for path in self.tree}),)

    @property
    def _cuts_unsteady(self) -> bool:
        """Whether every leaf lies within a Time gate of the lab's."""
        steps = self.sequence.steps
        within = affected_by(steps, time_gates(steps))
        return within.issuperset(PopulationTree(self.available).leaves())

    def gate(
        self,
        sample: Any,
        *,
        channel_map: Mapping[str, str] | None = None,
        compensation: Any = None,
        panel: Any = None,
        min_confidence: float = 0.0,
        adapt: bool = True,
        assay: Any = None,
        gates: Mapping[PopulationName, Gate] | None = None,
        keep_manual: bool = False,
        drop_unsteady: bool = False,
    ) -> Result:
        """Gate one sample: the path of a file, a `Sample`, a DataFrame or an AnnData.

        Parameters
        ----------
        channel_map : dict, optional
            The sample's name for each of the model's channels that it has renamed.
        compensation : str or path, optional
            "acquisition", "training", "none", or a file that holds a matrix.
        panel : path, optional
            A panel file that describes the sample's channels.
        min_confidence : float
            An event whose best class is less likely than this is `unassigned`.
        adapt : bool
            Whether the model may adapt to this sample. See `Result.corrections`.
        assay : str or path, optional
            "lst" or an assay file. See `Result.assay`.
        gates : dict, optional
            Shapes to use in place of the placed ones, by population.
        keep_manual : bool
            Whether a sample that has its own gates in its workspace keeps them.
        drop_unsteady : bool
            Cut clogs, bubbles and drifts, even if the lab drew no Time gate.

        Returns
        -------
        Result

        Examples
        --------
        >>> result = model.gate("tubes/ann_vehicle.fcs")
        >>> result.statistics[["population", "percent_of_parent"]].round(-1).values.tolist()
        [['T', 30.0], ['B', 30.0]]
        """
        check_confidence(min_confidence)
        source = Source.of(sample)
        prepared = self.panel.prepare(
            source.read(),
            channel_map=channel_map,
            compensation=read_compensation(compensation),
            own_matrix=source.own_matrix,
            panel=read_panel(panel),
        )
        own = self.for_sample(prepared)
        gated = gate_sample(
            own.panel,
            own.sequence,
            prepared,
            own.available,
            adapt=adapt,
            min_confidence=max(min_confidence, self.settings.rejection),
            drop_unsteady=drop_unsteady and not self._cuts_unsteady,
        )
        placed = {p: _renamed(gate, prepared) for p, gate in self._gates_of(gated.sequence).items()}
        placed |= {path or self.steady_path: gate for path, gate in gated.time_gates.items()}
        incomplete = counted(gated.incomplete_count, "event")
        note = f"{source.file_name}: {incomplete} with missing values (NaN) left unassigned."
        result = replace(
            own.result(source, prepared, gated.masks, gated.confidence, gated.unassigned),
            corrections=tuple(self._corrections(gated.sequence)),
            notes=(*self._panel_notes(own, prepared), *([note] if gated.incomplete_count else [])),
            placements={
                p: Placement(gate, doubt=gated.doubts.get(p)) for p, gate in placed.items()
            },
            known_steadiness=gated.steadiness,
        )
        if keep_manual:
            result = result.with_gates(own._manual_gates(source), source="manual", adapt=adapt)
        result = result.with_gates(gates or {}, adapt=adapt)
        if assay is None:
            return result
        from mudflow.assay import load_assay

        result, outcome = load_assay(assay).apply(result)
        return replace(result, assay=outcome)

    def for_sample(self, prepared: Prepared) -> Model:
        """The model with the roles that a sample's panel file gives, and without the populations
        that need a stain which the sample lacks. Raises `ChannelError` if none is left."""
        channels = tuple(prepared.known.get(each.detector, each) for each in self.panel.channels)
        if channels == self.panel.channels and not prepared.absent:
            return self
        panel = msgspec.structs.replace(self.panel, channels=channels)
        absent = {
            at: panel.channel_of(axis).title
            for at, axis in enumerate(panel.gated_axes)
            if not prepared.has(axis)
        }
        skippable = {each.path for each in self.populations if each.skippable}
        sequence, lost = without_stains(self.sequence, absent, skippable)
        reasons = {
            path: f"It needs {stain}, which the sample lacks." for path, stain in lost.items()
        }
        populations = tuple(
            msgspec.structs.replace(each, unavailable=reasons[each.path], plot_axes=())
            if each.path in lost
            else each
            for each in self.populations
        )
        if all(each.unavailable for each in populations):
            raise panel.mismatch(prepared)
        return replace(self, panel=panel, populations=populations, sequence=sequence)

    def result(
        self,
        source: Source,
        prepared: Prepared,
        masks: Mapping[PopulationPath, Mask],
        confidence: Floats,
        unassigned: Mask,
    ) -> Result:
        """A sample's labels, however they were come by, with this model's tree and axes."""
        own = self.for_sample(prepared)
        unavailable = {each.path: each.unavailable for each in own.populations if each.unavailable}
        axes = self.panel.axes
        stains = {
            axis.detector: prepared.own_axis(axis)
            for axis in axes
            if axis.detector in prepared.matched and self.panel.channel_of(axis).stained
            if not axis.ratio
        }
        plot_axes = {
            each.path: tuple(prepared.own_axis(axes[at]) for at in each.plot_axes)
            for each in own.populations
            if each.plot_axes and all(prepared.has(axes[at]) for at in each.plot_axes)
        }
        return Result(
            source,
            prepared,
            self.tree,
            Membership(masks, unavailable),
            confidence,
            unassigned,
            plot_axes,
            tuple(stains.values()),
            model=own,
        )

    def discover(self, inputs: Any, **options: Any) -> Discovery:
        """Find the populations that nobody gated. The options are those of `mudflow.discover`."""
        from mudflow.discovery.pipeline import discover

        return discover(self, inputs, **options)

    def save(self, path: PathLike) -> None:
        """Write the model to a file, which `load_model` opens."""
        from mudflow.model.file import save_model

        save_model(self, Path(path))

    def settable(self, population: PopulationName) -> PopulationPath:
        """The path of a population that a gate can be set for. Raises `InputError` otherwise."""
        steps = {path: step for step in self.sequence.steps for path in decided_by(step)}
        path = PopulationTree([*self.tree, *steps, self.steady_path]).find(population)
        if path == self.steady_path:
            return path
        if path not in steps:
            raise InputError(f"{path_text(path)} is not available in this model.")
        if isinstance(steps[path], Combined):
            raise InputError(f"{path_text(path)} is a Boolean gate. Set the gates of its parts.")
        return path

    def own_gate(self, gate: Gate, prepared: Prepared) -> Gate:
        """A gate under one sample's channel names, if it is under the model's."""
        if not isinstance(gate, Gate):
            raise InputError(f"Expected a gate, such as one of `result.gates`, not {gate!r}.")
        own = {prepared.own_axis(axis) for axis in self.panel.gated_axes}
        if own.issuperset(gate.axes) or not set(self.panel.gated_axes).issuperset(gate.axes):
            return gate
        return _renamed(gate, prepared)

    def _gates_of(self, sequence: GatingSequence) -> dict[PopulationPath, Gate]:
        """On the panel's axes, which a gate's own may spell differently."""
        axes = self.panel.axes
        return {
            path: msgspec.structs.replace(step.gate, axes=tuple(axes[at] for at in step.features))
            for path, step in shaped(sequence.steps).items()
        }

    def _manual_gates(self, source: Source) -> dict[PopulationName, Gate]:
        drawn = source.own_gates
        steps = (step for step in self.sequence.steps if not isinstance(step, Combined))
        paths = (path for step in steps for path in decided_by(step))
        skipped = {each.path for each in self.populations if each.skippable and each.unavailable}

        def own_gate(path: PopulationPath) -> Definition | None:
            kept = (name for depth, name in enumerate(path, 1) if path[:depth] not in skipped)
            return drawn.get(path) or drawn.get(tuple(kept))

        return {path: gate for path in paths if isinstance(gate := own_gate(path), Gate)}

    def _panel_notes(self, own: Model, prepared: Prepared) -> Iterator[str]:
        name = prepared.sample.source
        for channel in self.panel.gated_channels:
            found = prepared.matched.get(channel.detector, channel)
            if (
                antigen(found)
                and antigen(channel)
                and name_key(found.detector) != name_key(channel.detector)
            ):
                yield f"{name}: {channel.title} is read from {found.detector}."
        if lost := set(self.available) - set(own.available):
            first = [
                path_text(path) for path in self.tree if path in lost and path[:-1] not in lost
            ]
            yield (
                f"{name} lacks {titles(prepared.absent)}. Not available: {listed(first)}, "
                f"{counted(len(lost), 'population')} in all. If the channel was only renamed, say "
                "so with --channel-map or --panel."
            )

    def _corrections(self, sequence: GatingSequence) -> Iterator[AppliedDriftCorrection]:
        for change in sequence.undoing:
            drawn = (s for s in sequence.steps if isinstance(s, Drawn))
            names = tuple(path_text(s.path) for s in drawn if change.feature in s.features)
            title = self.panel.channel_of(self.panel.axes[change.feature]).title
            yield AppliedDriftCorrection(names, title, change.gain, change.offset)
        for position, decider in sequence.deciders.items():
            step = sequence.steps[position]
            assert isinstance(step, Learned)
            names = tuple(map(path_text, decided_by(step)))
            for change in decider.classifier.corrections if decider.classifier else ():
                channel = self.panel.channel_of(self.panel.axes[step.features[change.feature]])
                yield AppliedDriftCorrection(
                    names, channel.title, float(change.gain), float(change.offset)
                )

    def _repr_html_(self) -> str:
        from mudflow.report.notebook import model_html

        return model_html(self)

    def __repr__(self) -> str:
        return (
            f"<Model {self.method}: {counted(len(self.populations), 'population')} on "
            f"{counted(len(self.panel.gated_channels), 'channel')}, "
            f"from {counted(self.sample_count, 'sample')}>"
        )


def _renamed(gate: Gate, prepared: Prepared) -> Gate:
    return msgspec.structs.replace(gate, axes=tuple(map(prepared.own_axis, gate.axes)))


def check_confidence(min_confidence: float) -> None:
    if not 0 <= min_confidence <= 1:
        raise InputError(f"--min-confidence must be from 0 to 1, not {min_confidence}.")
