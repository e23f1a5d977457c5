"""`auto` from labels: an ensemble of a fixed and an aligned network, adapted to each sample.

Adapting estimates the sample's drift, and may fit a mixture prior to its events.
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
from mudflow.classify.auto.policy import Policy
from mudflow.classify.contract import Classifier, DriftCorrection, Settings, TrainingSet
from mudflow.classify.network import Network
from mudflow.core.arrays import Array, Floats
from mudflow.core.parallel import tiles
from mudflow.numerics.registration import GainOffset

_CACHED_EVENTS = 4_096
# The aligned network's share. Training cannot say whether gates would move with unseen drift.
_SHARE_IN_NEW_DRIFT = 0.5


@dataclass(frozen=True)
class Context:
    """What was learned from one sample. Each network has its own correction."""

    aligned_share: float
    fixed_drift: GainOffset
    aligned_drift: GainOffset
    prior: MixturePrior | None = None


@dataclass(frozen=True)
class Auto(Classifier):
    centre: Floats
    gain: Floats
    fixed: FixedNetwork
    aligned: Network
    reference: DriftReference
    policy: Policy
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
        aligned_share = max(self.policy.aligned_share, _SHARE_IN_NEW_DRIFT * float(novelty.max()))
        context = Context(aligned_share, drift.scaled(novelty), drift)
        if self.policy.prior_weight:
            votes = replace(self, context=context)._vote(events)
            prior = MixturePrior.fit(drift.corrected(events), votes, self.reference.class_shares)
            context = replace(context, prior=prior)
        corrections = self._in_given_units(drift) if aligned_share else ()
        return replace(self, context=context, corrections=corrections)

    @property
    def notes(self) -> tuple[str, ...]:
        findings = {
            "New samples are corrected for drift: held-out ones gained by it.": (
                self.policy.aligned_share
            ),
            "An event's cloud weighs on its label: held-out samples gained by it.": (
                self.policy.prior_weight
            ),
        }
        return tuple(note for note, applies in findings.items() if applies)

    def _vote(self, events: Columns) -> Columns:
        none = GainOffset.none(len(events))
        context = self.context or Context(self.policy.aligned_share, none, none)
        votes = np.zeros((self.aligned.sizes[-1], events.shape[1]), np.float32)
        if share := 1 - context.aligned_share:
            votes += share * self.fixed.probabilities(context.fixed_drift.corrected(events))
        if share := context.aligned_share:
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
        return (
            {"centre": self.centre, "gain": self.gain, "policy": np.array(self.policy, np.float32)}
            | prefixed("template", self.fixed.to_arrays())
            | prefixed("follower", self.aligned.to_arrays())
            | prefixed("reference", self.reference.to_arrays())
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        aligned = Network.from_arrays(unprefixed("follower", arrays))
        features = aligned.sizes[0]
        fixed = FixedNetwork.from_arrays(unprefixed("template", arrays), features)
        reference = DriftReference.from_arrays(
            unprefixed("reference", arrays), features, aligned.sizes[-1]
        )
        policy = Policy(*checked(arrays, "policy", len(Policy())).tolist())
        shares_fit = min(policy) >= 0 and max(policy.aligned_share, policy.doubt) <= 1
        if fixed.network.sizes[-1] != aligned.sizes[-1] or not shares_fit:
            raise ValueError("the networks do not fit together")
        centre, gain = checked(arrays, "centre", features), checked(arrays, "gain", features)
        return cls(centre, gain, fixed, aligned, reference, policy)
