"""Two voters, and what they are told about the sample in hand."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mudflow.classify.auto.arrays import Columns, checked, prefixed, unprefixed
from mudflow.classify.auto.clouds import Clouds
from mudflow.classify.auto.drift import FEWEST_EVENTS, Drift, Reference
from mudflow.classify.auto.fitting import fit_parts, standard_units, standardised, thinned
from mudflow.classify.auto.policy import Policy
from mudflow.classify.auto.voters import Template, network_probabilities
from mudflow.classify.contract import Classifier, DriftCorrection, Settings, TrainingSet
from mudflow.classify.network import Network
from mudflow.core.arrays import Array, Floats
from mudflow.core.parallel import tiles

_CACHED_EVENTS = 4_096
_FOLLOWING_NEW_DRIFT = 0.5  # training cannot say whether gates would follow drift that it never saw


@dataclass(frozen=True)
class Context:
    """What was learned from one sample. Each voter has its own correction."""

    following: float
    template_drift: Drift
    follower_drift: Drift
    clouds: Clouds | None = None


@dataclass(frozen=True)
class Auto(Classifier):
    centre: Floats
    gain: Floats
    template: Template
    follower: Network
    reference: Reference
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
        result = np.empty((self.follower.sizes[-1], len(features)), np.float32)
        for tile in tiles(len(features), _CACHED_EVENTS):
            events = standardised(features[tile], self.centre, self.gain)
            odds = self._vote(events)
            if self.context and self.context.clouds:
                aligned = self.context.follower_drift.corrected(events)
                odds *= self.context.clouds.surroundings(aligned) ** self.policy.cloud_weight
            result[:, tile] = self.policy.calibrated(odds)
        return result.T

    def adapted(self, summary: Floats) -> Self:
        if len(summary) < FEWEST_EVENTS:
            return self
        shuffled = summary[np.random.default_rng(0).permutation(len(summary))]
        events = standardised(shuffled, self.centre, self.gain)
        drift = self.reference.drift(
            events, lambda moved: network_probabilities(self.follower, moved)
        )
        novelty = self.reference.novelty(drift)
        following = max(self.policy.following, _FOLLOWING_NEW_DRIFT * float(novelty.max()))
        context = Context(following, drift.scaled(novelty), drift)
        if self.policy.cloud_weight:
            votes = replace(self, context=context)._vote(events)
            clouds = Clouds.fit(drift.corrected(events), votes, self.reference.class_shares)
            context = replace(context, clouds=clouds)
        corrections = self._in_given_units(drift) if following else ()
        return replace(self, context=context, corrections=corrections)

    @property
    def notes(self) -> tuple[str, ...]:
        findings = {
            "New samples are corrected for drift: held-out ones gained by it.": (
                self.policy.following
            ),
            "An event's cloud weighs on its label: held-out samples gained by it.": (
                self.policy.cloud_weight
            ),
        }
        return tuple(note for note, applies in findings.items() if applies)

    def _vote(self, events: Columns) -> Columns:
        none = Drift.none(len(events))
        context = self.context or Context(self.policy.following, none, none)
        votes = np.zeros((self.follower.sizes[-1], events.shape[1]), np.float32)
        if share := 1 - context.following:
            votes += share * self.template.probabilities(context.template_drift.corrected(events))
        if share := context.following:
            aligned = context.follower_drift.corrected(events)
            votes += share * network_probabilities(self.follower, aligned)
        return votes

    def _in_given_units(self, drift: Drift) -> tuple[DriftCorrection, ...]:
        corrections = []
        for feature in np.flatnonzero(drift.size * self.gain):
            gain, offset = drift.gain[feature], drift.offset[feature] / self.gain[feature]
            offset += self.centre[feature] * (1 - gain)
            corrections.append(DriftCorrection(int(feature), float(gain), float(offset)))
        return tuple(corrections)

    def to_arrays(self) -> dict[str, Array]:
        return (
            {"centre": self.centre, "gain": self.gain, "policy": np.array(self.policy, np.float32)}
            | prefixed("template", self.template.to_arrays())
            | prefixed("follower", self.follower.to_arrays())
            | prefixed("reference", self.reference.to_arrays())
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        follower = Network.from_arrays(unprefixed("follower", arrays))
        features = follower.sizes[0]
        template = Template.from_arrays(unprefixed("template", arrays), features)
        reference = Reference.from_arrays(
            unprefixed("reference", arrays), features, follower.sizes[-1]
        )
        policy = Policy(*checked(arrays, "policy", len(Policy())).tolist())
        shares_fit = min(policy) >= 0 and max(policy.following, policy.doubt) <= 1
        if template.network.sizes[-1] != follower.sizes[-1] or not shares_fit:
            raise ValueError("the voters do not fit together")
        centre, gain = checked(arrays, "centre", features), checked(arrays, "gain", features)
        return cls(centre, gain, template, follower, reference, policy)
