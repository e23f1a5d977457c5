"""An assay, and applying it to a gated sample."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from mudflow.assay.binding import bind, match_populations
from mudflow.assay.definition import Definition, as_names, read_definition
from mudflow.assay.outcome import AssayOutcome, Plot
from mudflow.core.errors import InputError
from mudflow.core.tree import ROOT, PopulationPath, PopulationTree

if TYPE_CHECKING:
    from mudflow.assay.light_chains import LightChains
    from mudflow.assay.tube import Tube
    from mudflow.model.model import Model
    from mudflow.model.result import Result


class Assay(Definition, frozen=True):
    """A lab's own measures for one tube. It is plain data, so msgspec can encode and hash it."""

    def check(self, model: Model) -> None:
        """Raise an `InputError` if the model lacks a population or a marker."""
        bind(self, model)

    def tree(self, labels: Iterable[str]) -> dict[str, PopulationPath]:
        """Each flat label's path under the assay's parents. Labels keep their own spelling."""
        paths: dict[str, PopulationPath] = {label: (label,) for label in labels}
        found = match_populations(self, PopulationTree(paths.values()))
        spelling = {name: path[0] for name, path in found.items()}
        for name, label in spelling.items():
            paths[label] = tuple(spelling.get(each, each) for each in self.lineage(name))
        order = {label: place for place, label in enumerate(map(spelling.get, self.populations))}
        return dict(sorted(paths.items(), key=lambda item: order.get(item[0], len(order))))

    def apply(
        self, result: Result, *, relabel: bool = True, unedited: Result | None = None
    ) -> tuple[Result, AssayOutcome]:
        """Measure a gated sample. The new result has light chains called by cloud, if asked for.

        Without `relabel`, as after an edit by hand, the labels are measured as they are.
        Light chains that a person has called, since `unedited` or by a gate of their own, stand:
        the clouds and their flags follow them.
        """
        if result.model is None:
            raise InputError(f"{result.name} was not gated by a model, so it cannot be assayed.")
        from mudflow.assay.light_chains import LightChains, call_light_chains, called_by_hand
        from mudflow.assay.measures import take_measure
        from mudflow.assay.tube import Tube

        tube = Tube(self, bind(self, result.model), result)
        reasons = tube.control_reasons()
        rule = self.light_chains
        chains = LightChains(result)
        if rule:
            # The matrices are small: on a busy machine, more BLAS threads take ten times as long.
            with threadpool_limits(1):
                chains = call_light_chains(tube, rule, called_by_hand(tube, rule, unedited))
        if relabel and chains.result is not result:
            tube = replace(tube, result=chains.result)
        taken = [take_measure(tube, *entry, chains.doubts) for entry in self.measures.items()]
        reasons += [*chains.reasons, *(reason for _, reason in taken if reason)]
        return tube.result, AssayOutcome(
            self.name,
            tuple(measure for measure, _ in taken),
            tuple(dict.fromkeys(reasons)),
            tuple(self._plots(tube, chains)),
            (*as_names(self.statements), *self._sums(tube)),
            chains.clouds,
        )

    def _plots(self, tube: Tube, chains: LightChains) -> Iterator[Plot]:
        from mudflow.assay.rings import rings_of

        for title, rule in self.plots.items():
            x, y, of = tube.axis(rule.x), tube.axis(rule.y), as_names(rule.of)
            if x and y and tube.has(of):
                shown = tube.binding.paths([n for n in as_names(rule.show) if tube.has([n])])
                parents = tube.binding.paths(of) or (ROOT,)
                rings = tuple(rings_of(tube, chains.flagged_events, of, (rule.x, rule.y)))
                yield Plot(title, parents, x, y, rule.x, rule.y, shown, rings)

    def _sums(self, tube: Tube) -> Iterator[str]:
        for name in tube.binding.summed:
            parts = [n for n, rule in self.populations.items() if rule.parent == name]
            yield f"{name} are the sum of {', '.join(n for n in parts if tube.has([n]))}."


def load_assay(name_or_path: str | os.PathLike[str] | Assay) -> Assay:
    """Read an assay file, or the built-in `lst`."""
    if isinstance(name_or_path, Assay):
        return name_or_path
    return read_definition(Path(name_or_path), Assay)
