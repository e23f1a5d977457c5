"""Calling kappa and lambda by the cloud that a B cell belongs to, as an operator does."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mudflow.assay.binding import display_axis
from mudflow.assay.definition import LightChainRule, as_names
from mudflow.assay.lineage import LEAST_MISSED, levels_of, missed_b_cells
from mudflow.assay.mixture import CLEAR_LEAN, find_clouds, resembling
from mudflow.assay.outcome import Cloud
from mudflow.assay.relabel import relabelled
from mudflow.assay.tube import Tube, robust_spread
from mudflow.assay.usual import Usual, usual_b_cells
from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.channels import Role
from mudflow.core.text import counted
from mudflow.core.verdict import Reason

if TYPE_CHECKING:
    from mudflow.model.result import Result

_MOST_MARKERS = 20
_SLIGHT_LEAN = 0.1  # a cloud that leans less than this shows neither chain
_BRIGHT = 0.5
_MINORITY = 0.1  # of a cloud, bright for the other chain, makes it polytypic
_STRAY_DEVIATIONS = 4.0
_UNUSUAL_DEVIATIONS = 2.0
_MOST_UNCLEAR = 0.1  # of the B cells, before kappa and lambda are no longer quantified


@dataclass(frozen=True)
class LightChains:
    """`doubts` says, of the kappa and lambda populations, why they should not be quantified.

    `flagged_events` has those of each flagged cloud, by its number from 1.
    """

    result: Result
    clouds: tuple[Cloud, ...] = ()
    reasons: tuple[Reason, ...] = ()
    doubts: dict[str, str] = field(default_factory=dict)
    flagged_events: dict[int, Integers] = field(default_factory=dict)


def called_by_hand(tube: Tube, rule: LightChainRule, unedited: Result | None) -> Mask:
    """The B cells whose light chain a person has decided."""
    chains, result = (rule.kappa_cells, rule.lambda_cells), tube.result
    by_hand = np.zeros(result.sample.event_count, bool)
    if not tube.has([rule.b_cells, *chains]):
        return by_hand
    for path in tube.binding.paths(chains):
        if path in result.placements and result.placements[path].source != "placed":
            return tube.mask([rule.b_cells])
        if unedited:
            by_hand |= result.mask(path) != unedited.mask(path)
    return by_hand & tube.mask([rule.b_cells])


def call_light_chains(tube: Tube, rule: LightChainRule, by_hand: Mask) -> LightChains:
    chains, markers = (rule.kappa_cells, rule.lambda_cells), (rule.kappa_marker, rule.lambda_marker)

    def not_examined(why: str) -> LightChains:
        text = f"The B cells were not examined for light-chain restriction by cloud. {why}"
        return LightChains(tube.result, reasons=(Reason("technical", "light_chains", text),))

    if not tube.has([rule.b_cells, *chains]) or not all(map(tube.axis, markers)):
        return not_examined("The model does not gate kappa and lambda.")
    controls = [tube.controls[marker] for marker in markers]
    if failed := next((each.problem for each in controls if each.failed), ""):
        return LightChains(tube.result, doubts=dict.fromkeys(chains, failed))
    if scarce := next((each.problem for each in controls if np.isnan(each.negative)), ""):
        return not_examined(scarce)
    usual = usual_b_cells(tube.assay, rule, tube.binding)
    if any(np.isnan(usual.brightness[marker]) for marker in markers):
        return not_examined("The training samples do not show both kappa and lambda B cells.")

    places = _cloud_axes(tube, markers)
    gated, missed = tube.mask([rule.b_cells]), missed_b_cells(tube, rule, usual, places)
    cells = _BCells.read(tube, rule, usual, places, gated | missed.cut_off | missed.apart, by_hand)
    # Normal B cells are what the model was trained on, so only an abnormal cloud overrules it.
    if not cells.gated.all() and not cells.abnormal_outside_gates():
        cells = _BCells.read(tube, rule, usual, places, gated, by_hand)
    events, described = cells.events, cells.described
    if not described:
        return not_examined(f"The tube has {counted(len(events), 'B cell')}.")
    unclear = sum(cloud.events for cloud, _ in described if cloud.light_chain == "unclear")
    doubt = f"{unclear / len(events):.0%} of the B cells show neither chain clearly."
    is_kappa, is_lambda = np.zeros((2, tube.result.sample.event_count), bool)
    is_kappa[events], is_lambda[events] = cells.is_kappa, ~cells.is_kappa
    calls = is_kappa & ~missed.apart & ~by_hand, is_lambda & ~missed.apart & ~by_hand
    return LightChains(
        relabelled(tube, rule, calls) if rule.relabel else tube.result,
        tuple(cloud for cloud, _ in described),
        tuple(reason for _, reason in described if reason),
        dict.fromkeys(chains, doubt) if unclear > _MOST_UNCLEAR * len(events) else {},
        {at + 1: events[cells.clouds[at]] for at, (c, _) in enumerate(described) if c.flagged},
    )


def _cloud_axes(tube: Tube, light_chains: tuple[str, str]) -> list[int]:
    """Kappa and lambda, the assay's other markers, then every other stain and scatter area."""
    panel, markers = tube.binding.model.panel, tube.binding.markers
    others = [
        display_axis(panel, channel.detector)
        for channel in panel.channels
        if channel.stained or channel.role == Role.SCATTER
        if not channel.detector.upper().endswith("-H")
    ]
    places = dict.fromkeys([*(markers[name] for name in light_chains), *markers.values(), *others])
    most = max(_MOST_MARKERS, len(markers))
    return [at for at in places if at is not None and tube.measured(at)][:most]


@dataclass(frozen=True)
class _BCells:
    """`values` are on the axes `places`, kappa and lambda first. `levels` has those two from 0,
    the tube's negative control, to 1, the brightness of normal B cells. `votes` are the labels:
    1 for kappa and -1 for lambda. They are the model's, but a person's where `by_hand`.
    """

    tube: Tube
    rule: LightChainRule
    usual: Usual
    places: list[int]
    events: Integers
    values: Floats
    levels: Floats
    gated: Mask
    votes: Integers
    by_hand: Mask

    @classmethod
    def read(
        cls,
        tube: Tube,
        rule: LightChainRule,
        usual: Usual,
        places: list[int],
        cells: Mask,
        by_hand: Mask,
    ) -> _BCells:
        events = np.flatnonzero(cells)
        values = tube.values(places, events)
        finite = np.isfinite(values).all(axis=1)
        events, values = events[finite], values[finite]
        levels = levels_of(tube, usual, (rule.kappa_marker, rule.lambda_marker), events)
        gated, kappa, lambda_ = (
            tube.mask([name])[events]
            for name in (rule.b_cells, rule.kappa_cells, rule.lambda_cells)
        )
        votes = kappa.astype(int) - lambda_
        return cls(tube, rule, usual, places, events, values, levels, gated, votes, by_hand[events])

    @cached_property
    def described(self) -> list[tuple[Cloud, Reason | None]]:
        if len(self.events) < 2 * self.tube.assay.fewest_events:
            return []
        described, clonal = [], np.zeros(len(self.events), bool)
        for members in self.clouds:
            restricted = self._restricted(members, clonal)
            described.append(self._describe(members, restricted))
            clonal |= members & restricted
        return described

    def abnormal_outside_gates(self) -> bool:
        return any(
            cloud.flagged and self.gated[self.clouds[number]].mean() < 1 - LEAST_MISSED
            for number, (cloud, _) in enumerate(self.described)
        )

    @cached_property
    def lean(self) -> Floats:
        return np.asarray(self.levels[:, 0] - self.levels[:, 1])

    @cached_property
    def clouds(self) -> list[Mask]:
        numbers = find_clouds(self.values, self.lean, self.tube.assay.fewest_events)
        return [numbers == number for number in range(numbers.max() + 1)]

    @cached_property
    def is_kappa(self) -> Mask:
        return np.where(self.by_hand & (self.votes != 0), self.votes > 0, self._kappa_by_cloud)

    @cached_property
    def _kappa_by_cloud(self) -> Mask:
        is_kappa = self.lean > 0
        chains = [self._stained_chain(members) for members in self.clouds]
        middles = [np.median(self.levels[members], axis=0) for members in self.clouds]
        for number, (members, chain) in enumerate(zip(self.clouds, chains, strict=True)):
            if chain == "polytypic":
                continue
            lean, middle = self.lean[members], middles[number]
            centre = np.median(lean)
            larger = [at for at in range(number) if chains[at] in ("kappa", "lambda")]
            if chain == "unclear" and larger:
                chain = chains[min(larger, key=lambda at: math.dist(middles[at], middle))]
            # With nothing else to go by, the model knows how this lab calls such cells.
            vote = self.votes[members].sum() or centre
            side = vote > 0 if chain == "unclear" else chain == "kappa"
            # The few normal cells left beside a clone are too few to be a cloud of their own.
            stray = np.abs(lean - centre) > _STRAY_DEVIATIONS * robust_spread(lean)
            is_kappa[members] = np.where(stray & (np.abs(lean) > CLEAR_LEAN), lean > 0, side)
        return is_kappa

    def _describe(self, members: Mask, restricted: bool) -> tuple[Cloud, Reason | None]:
        count, chain = int(np.count_nonzero(members)), self._chain(members)
        percent = 100 * count / len(members)
        brightness = np.median(self.levels[members].max(axis=1))
        findings, check = [], "dim_light_chain"
        if restricted:
            findings, check = [f"restricted to {chain}"], "light_chain_restriction"
        if brightness < self.rule.dim_below:
            findings.append(
                "dim or absent light chain" if chain == "unclear" else "dim light chain"
            )
        elif chain == "unclear":
            findings, check = ["kappa and lambda not resolved"], "light_chains"
        flagged = (
            bool(findings)
            and percent >= self.rule.smallest_percent
            and count >= self.tube.assay.fewest_events
        )
        outside = 1 - self.gated[members].mean()
        missed = [f"{outside:.0%} outside the model's gates"] if outside > LEAST_MISSED else []
        corrected = ["light chain called by hand"] if self._is_corrected(members) else []
        phenotype = ", ".join([*findings, *self._phenotype(members), *missed, *corrected])
        cloud = Cloud(count, percent, chain, phenotype, flagged)
        text = f"A cloud of {count:,} B cells ({percent:.3g}% of them) stands out: {phenotype}."
        return cloud, Reason("biology", check, text) if flagged else None

    def _is_corrected(self, members: Mask) -> bool:
        return bool(self.by_hand[members].mean() > _MINORITY)

    def _chain(self, members: Mask) -> str:
        if not self._is_corrected(members):
            return self._stained_chain(members)
        called = members & ~(self.by_hand & (self.votes == 0))
        if called.sum() < members.sum() / 2:
            return "unclear"
        kappa = self.is_kappa[called].mean()
        return (
            "kappa" if kappa >= 1 - _MINORITY else "lambda" if kappa <= _MINORITY else "polytypic"
        )

    def _stained_chain(self, members: Mask) -> str:
        lean = self.lean[members]
        clear = np.where(self.levels[members].max(axis=1) > _BRIGHT, lean, 0)
        if min(np.mean(clear > CLEAR_LEAN), np.mean(clear < -CLEAR_LEAN)) > _MINORITY:
            return "polytypic"
        centre = np.median(lean)
        return "unclear" if abs(centre) < _SLIGHT_LEAN else "kappa" if centre > 0 else "lambda"

    def _restricted(self, members: Mask, clonal: Mask) -> bool:
        """Normal kappa cells have lambda cells that match them in all else. A clone has none.

        So kappa:lambda is taken among the B cells that share the cloud's other markers.
        Larger clones, `clonal`, do not add to its own chain. They do count for the other, because
        the normal cells of a clone's chain are often lost in its cloud.
        """
        if (chain := self._chain(members)) not in ("kappa", "lambda"):
            return False
        is_kappa = chain == "kappa"
        alike, same = resembling(self.values[:, 2:], members), self.is_kappa == is_kappa
        own = np.count_nonzero(alike & same & ~clonal)
        # As many of the other chain as chance could have hidden.
        rivals = (np.sqrt(np.count_nonzero(alike & ~same)) + 1) ** 2
        limits = self.rule.restricted
        if is_kappa:
            return bool(limits.high is not None and own / rivals > limits.high)
        return bool(limits.low is not None and rivals < limits.low * own)

    def _phenotype(self, members: Mask) -> list[str]:
        """A marker with controls is named if positive, and any other if unlike normal B cells."""
        words = []
        for marker in as_names(self.rule.describe):
            if (place := self.tube.binding.markers.get(marker)) not in self.places:
                continue
            median = np.median(self.values[members, self.places.index(place)])
            excess = median - self.usual.centre[place]
            if marker in self.tube.controls and self.tube.assay.markers[marker].positive:
                words += [f"{marker}+"] if median >= self.tube.controls[marker].cut else []
            elif abs(excess) > _UNUSUAL_DEVIATIONS * self.usual.spread[place]:
                words.append(f"{marker} {'high' if excess > 0 else 'low'}")
        return words
