"""`auto` from labels: a vote of a fixed network, an aligned one and a placed tree.

Adapting estimates the sample's drift, places the tree's cuts, and may fit a mixture prior.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mudflow.classify.auto.arrays import Columns, checked, prefixed, unprefixed
from mudflow.classify.auto.drift import FEWEST_EVENTS, DriftReference
from mudflow.classify.auto.fitting import fit_parts, standard_units, standardised, thinned
from mudflow.classify.auto.mixture_prior import MixturePrior
from mudflow.classify.auto.networks import FixedNetwork, network_probabilities
from mudflow.classify.auto.placed_tree import PlacedTree
from mudflow.classify.auto.policy import Policy, Shares
from mudflow.classify.contract import Classifier, DriftCorrection, Settings, TrainingSet
from mudflow.classify.network import Network
from mudflow.core.arrays import Array, Floats
from mudflow.core.parallel import tiles
from mudflow.numerics.registration import GainOffset
from mudflow.placement.placer import PlacedGate

_CACHED_EVENTS = 4_096
# The aligned network's share. Training cannot say whether gates would move with unseen drift.
_SHARE_IN_NEW_DRIFT = 0.5


@dataclass(frozen=True)
class Context:
    """What was learned from one sample. The placed tree shares the fixed network's correction."""

    shares: Shares
    fixed_drift: GainOffset
    aligned_drift: GainOffset
    cuts: tuple[PlacedGate, ...] = ()
    prior: MixturePrior | None = None


@dataclass(frozen=True)
class Auto(Classifier):
    centre: Floats
    gain: Floats
    fixed: FixedNetwork
    aligned: Network
    reference: DriftReference
    policy: Policy
    tree: PlacedTree | None = None
    context: Context | None = None
    corrections: tuple[DriftCorrection, ...] = ()

    @classmethod
    def fit(cls, training: TrainingSet, settings: Settings) -> Self:
        training = thinned(training, settings.seed)
        centre, gain = standard_units(training)
        features = np.ascontiguousarray(standardised(training.features, centre, gain).T)
        return cls(centre, gain, *fit_parts(replace(training, features=features), settings.seed))

    def probabilities(self, features: Floats) -> Floats:
        result = np.empty((self.aligned.sizes[-1], len(features)), np.float32)
        for tile in tiles(len(features), _CACHED_EVENTS):
            events = standardised(features[tile], self.centre, self.gain)
            odds = self._vote(events)
            if self.context and self.context.prior:
                moved = self.context.aligned_drift.corrected(events)
                odds *= self.context.prior.odds(moved) ** self.policy.prior_weight
            result[:, tile] = self.policy.calibrated(odds)
        return result.T

    def adapted(self, summary: Floats) -> Self:
        if len(summary) < FEWEST_EVENTS:
            return self
        shuffled = summary[np.random.default_rng(0).permutation(len(summary))]
        events = standardised(shuffled, self.centre, self.gain)
        drift = self.reference.drift(
            events, lambda moved: network_probabilities(self.aligned, moved)
        )
        novelty = self.reference.novelty(drift)
        context = Context(self._shares(float(novelty.max())), drift.scaled(novelty), drift)
        if self.tree and context.shares.placed:
            context = self._with_cuts(context, self.tree, events)
        if self.policy.prior_weight:
            votes = replace(self, context=context)._vote(events)
            prior = MixturePrior.fit(drift.corrected(events), votes, self.reference.class_shares)
            context = replace(context, prior=prior)
        corrections = self._in_given_units(drift) if any(context.shares) else ()
        return replace(self, context=context, corrections=corrections)

    @property
    def notes(self) -> tuple[str, ...]:
        findings = {
            "Gates were recovered from the labels, and are placed anew on each sample.": (
                self.policy.placed_share
            ),
            "New samples are corrected for drift: held-out ones gained by it.": (
                self.policy.aligned_share
            ),
            "An event's cloud weighs on its label: held-out samples gained by it.": (
                self.policy.prior_weight
            ),
        }
        return tuple(note for note, applies in findings.items() if applies)

    def _shares(self, novelty: float) -> Shares:
        """In new drift the fixed network gives way. Where the tree votes, it has none to give."""
        aligned, placed = self.policy.aligned_share, self.policy.placed_share
        return Shares(aligned if placed else max(aligned, _SHARE_IN_NEW_DRIFT * novelty), placed)

    def _with_cuts(self, context: Context, tree: PlacedTree, events: Columns) -> Context:
        """A strong response can drag a cut into itself. The aligned network then votes alone."""
        steadied = context.fixed_drift.corrected(events)
        cuts = tree.placed(steadied)
        few = slice(_CACHED_EVENTS)
        moved = context.aligned_drift.corrected(events[:, few])
        if self.reference.shrinks_an_expansion(
            network_probabilities(self.aligned, moved), tree.probabilities(steadied[:, few], cuts)
        ):
            return replace(context, shares=Shares(aligned=1.0))
        return replace(context, cuts=cuts)

    def _vote(self, events: Columns) -> Columns:
        none = GainOffset.none(len(events))
        context = self.context or Context(Shares(self.policy.aligned_share), none, none)
        votes = np.zeros((self.aligned.sizes[-1], events.shape[1]), np.float32)
        steadied = context.fixed_drift.corrected(events)
        if share := context.shares.fixed:
            votes += share * self.fixed.probabilities(steadied)
        if self.tree and (share := context.shares.placed):
            votes += share * self.tree.probabilities(steadied, context.cuts)
        if share := context.shares.aligned:
            moved = context.aligned_drift.corrected(events)
            votes += share * network_probabilities(self.aligned, moved)
        return votes

    def _in_given_units(self, drift: GainOffset) -> tuple[DriftCorrection, ...]:
        corrections = []
        for feature in np.flatnonzero(drift.size * self.gain):
            gain, offset = drift.gain[feature], drift.offset[feature] / self.gain[feature]
            offset += self.centre[feature] * (1 - gain)
            corrections.append(DriftCorrection(int(feature), float(gain), float(offset)))
        return tuple(corrections)

    def to_arrays(self) -> dict[str, Array]:
        """Model files call the fixed network `template`, and the aligned one `follower`."""
        policy = self.policy if self.tree else self.policy[:-1]
        return (
            {"centre": self.centre, "gain": self.gain, "policy": np.array(policy, np.float32)}
            | prefixed("template", self.fixed.to_arrays())
            | prefixed("follower", self.aligned.to_arrays())
            | prefixed("reference", self.reference.to_arrays())
            | prefixed("tree", self.tree.to_arrays() if self.tree else {})
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        aligned = Network.from_arrays(unprefixed("follower", arrays))
        features = aligned.sizes[0]
        fixed = FixedNetwork.from_arrays(unprefixed("template", arrays), features)
        reference = DriftReference.from_arrays(
            unprefixed("reference", arrays), features, aligned.sizes[-1]
        )
        stored = unprefixed("tree", arrays)
        tree = PlacedTree.from_arrays(stored, features, aligned.sizes[-1]) if stored else None
        policy = Policy(*checked(arrays, "policy", len(Policy()) - (not tree)).tolist())
        adapting = policy.aligned_share + policy.placed_share
        shares_fit = min(policy) >= 0 and max(adapting, policy.doubt) <= 1
        if fixed.network.sizes[-1] != aligned.sizes[-1] or not shares_fit:
            raise ValueError("the networks do not fit together")
        centre, gain = checked(arrays, "centre", features), checked(arrays, "gain", features)
        return cls(centre, gain, fixed, aligned, reference, policy, tree)
