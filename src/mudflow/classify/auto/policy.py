"""How far to adapt to a sample, as decided by held-out training samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mudflow.classify.auto.arrays import Columns
from mudflow.classify.auto.clouds import Clouds
from mudflow.core.arrays import Floats, Integers
from mudflow.core.parallel import map_threads

_FOLLOWING = (0.0, 0.5, 1.0)
_CLOUD_WEIGHTS = (0.0, 0.5, 1.0)
_SHARPNESSES = (2.0 ** np.arange(-2, 1.01, 0.125)).astype(np.float32)
_FEWEST_SCORED_EVENTS = 10
_LEAST_GAIN = 0.001


class Policy(NamedTuple):
    """`following` is the follower's share of the vote. The others are powers of probabilities."""

    following: float = 0.0
    cloud_weight: float = 0.0
    sharpness: float = 1.0


@dataclass(frozen=True)
class HeldOut:
    """A random draw from one sample, with the answers of voters that were trained without it."""

    events: Columns
    labels: Integers
    template: Columns
    follower: Columns

    def vote(self, following: float) -> Columns:
        return (1 - following) * self.template + following * self.follower


def choose_policy(samples: Sequence[HeldOut], background: int | None, adapt: bool) -> Policy:
    """Take up each way of adapting only if it clearly labels the held-out samples better."""

    def best(answers: Sequence[Sequence[Columns]]) -> int:
        scores = [_f1(samples, each, background) for each in answers]
        return int(np.argmax([_sure_gain(each - scores[0]) for each in scores]))

    following = cloud_weight = 0.0
    if adapt:
        following = _FOLLOWING[best([[s.vote(f) for s in samples] for f in _FOLLOWING])]
    votes = [sample.vote(following) for sample in samples]
    if following:
        around = map_threads(
            lambda pair: Clouds.fit(pair[0].events, pair[1]).surroundings(pair[0].events),
            zip(samples, votes, strict=True),
        )
        answers = [[v * a**w for v, a in zip(votes, around, strict=True)] for w in _CLOUD_WEIGHTS]
        choice = best(answers)
        cloud_weight, votes = _CLOUD_WEIGHTS[choice], answers[choice]
    return Policy(following, cloud_weight, _calibrating_power(samples, votes))


def _f1(samples: Sequence[HeldOut], answers: Sequence[Columns], background: int | None) -> Floats:
    """Per sample and population. NaN where it is absent and rightly so."""
    scores = []
    for sample, odds in zip(samples, answers, strict=True):
        found = odds.argmax(axis=0)
        hits, true, called = (
            np.bincount(labels, minlength=len(odds))
            for labels in (found[found == sample.labels], sample.labels, found)
        )
        scored = (np.maximum(true, called) >= _FEWEST_SCORED_EVENTS) & (
            np.arange(len(odds)) != background
        )
        scores.append(2 * hits / np.where(scored, true + called, np.nan))
    return np.array(scores)


def _sure_gain(changes: Floats) -> float:
    """The mean change less its standard error. Changing nothing is worth a little."""
    changes = changes[np.isfinite(changes)]
    if not changes.any():
        return _LEAST_GAIN
    return float(changes.mean() - changes.std() / np.sqrt(len(changes)))


def _calibrating_power(samples: Sequence[HeldOut], answers: Sequence[Columns]) -> float:
    """The power that makes confidence the best forecast of being right, by Brier's score."""
    odds = np.hstack([each[:, :2_500] for each in answers])
    right = odds.argmax(axis=0) == np.concatenate([each.labels[:2_500] for each in samples])
    logs = np.log(np.maximum(odds / odds.max(axis=0), 1e-12))
    errors = [
        np.square(1 / np.exp(logs * float(p)).sum(axis=0) - right).mean() for p in _SHARPNESSES
    ]
    return float(_SHARPNESSES[np.argmin(errors + 1e-5 * np.log2(_SHARPNESSES) ** 2)])
