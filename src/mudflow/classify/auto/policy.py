"""How far to adapt to a sample, as decided by held-out training samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from mudflow.classify.auto.arrays import Columns, normalised
from mudflow.classify.auto.mixture_prior import MixturePrior
from mudflow.core.arrays import Floats, Integers
from mudflow.core.f1 import f1_score
from mudflow.core.parallel import map_threads

_ALIGNED_SHARES = (0.0, 0.5, 0.75)
_PRIOR_WEIGHTS = (0.0, 1.0, 2.0)
_SHARPNESSES = np.exp2(np.arange(-2, 1.01, 0.125), dtype=np.float32).tolist()
_CALIBRATION_EVENTS = 30_000
_FEWEST_SCORED_EVENTS = 10
_LEAST_GAIN = 0.001


class Policy(NamedTuple):
    """What the held-out samples chose.

    Attributes
    ----------
    aligned_share : the aligned network's share of the vote.
    prior_weight : the power to which the mixture prior is raised.
    sharpness, doubt : calibration. A power of the odds, and a share spread evenly over classes.
    """

    aligned_share: float = 0.0
    prior_weight: float = 0.0
    sharpness: float = 1.0
    doubt: float = 0.0

    def calibrated(self, odds: Columns) -> Columns:
        powers = np.log(np.maximum(odds / odds.max(axis=0), 1e-15))
        powers *= self.sharpness
        probabilities = normalised(np.exp(powers, out=powers))
        probabilities *= 1 - self.doubt
        probabilities += self.doubt / len(odds)
        return probabilities


@dataclass(frozen=True)
class HeldOut:
    """A random draw from one sample, with the answers of networks that were trained without it."""

    events: Columns
    labels: Integers
    fixed: Columns
    aligned: Columns

    def vote(self, aligned_share: float) -> Columns:
        return (1 - aligned_share) * self.fixed + aligned_share * self.aligned


def choose_policy(
    samples: Sequence[HeldOut], class_shares: Floats, background: int | None, adapt: bool
) -> Policy:
    """Take each further step of adapting only if it clearly labels the samples better."""
    aligned_share = prior_weight = 0.0
    if adapt:
        answers = [[sample.vote(share) for sample in samples] for share in _ALIGNED_SHARES]
        aligned_share = _ALIGNED_SHARES[_boldest_justified(samples, answers, background)]
    votes = [sample.vote(aligned_share) for sample in samples]
    if adapt:
        priors = map_threads(partial(_prior_odds, class_shares), zip(samples, votes, strict=True))
        answers = [[v * a**w for v, a in zip(votes, priors, strict=True)] for w in _PRIOR_WEIGHTS]
        choice = _boldest_justified(samples, answers, background)
        prior_weight, votes = _PRIOR_WEIGHTS[choice], answers[choice]
    return Policy(aligned_share, prior_weight, *_calibration(samples, votes))


def _prior_odds(class_shares: Floats, voted: tuple[HeldOut, Columns]) -> Columns:
    sample, vote = voted
    return MixturePrior.fit(sample.events, vote, class_shares).odds(sample.events)


def _boldest_justified(
    samples: Sequence[HeldOut], options: Sequence[Sequence[Columns]], background: int | None
) -> int:
    """An option replaces a more cautious one if F1 rises by more than its standard error."""
    scores = np.array([list(map(_f1, samples, answers)) for answers in options])
    if background is not None:
        scores = np.delete(scores, background, axis=2)
    # Rightly finding a population absent is perfect, where another option invents it.
    scores = np.nan_to_num(scores[:, np.isfinite(scores).any(axis=0)], nan=1)
    chosen = 0
    for option in range(1, len(options) if scores.size else 0):
        gains = scores[option] - scores[chosen]
        if gains.mean() > max(gains.std() / np.sqrt(len(gains)), _LEAST_GAIN):
            chosen = option
    return chosen


def _f1(sample: HeldOut, odds: Columns) -> Floats:
    """Per class. NaN where it is all but absent, in truth and in the answer."""
    found = odds.argmax(axis=0)
    hits, true, called = (
        np.bincount(labels, minlength=len(odds))
        for labels in (found[found == sample.labels], sample.labels, found)
    )
    scored = np.maximum(true, called) >= _FEWEST_SCORED_EVENTS
    return np.where(scored, f1_score(hits, true, called, empty=np.nan), np.nan)


def _calibration(samples: Sequence[HeldOut], answers: Sequence[Columns]) -> tuple[float, float]:
    """The sharpness and doubt that make confidence the best forecast of being right."""
    each = _CALIBRATION_EVENTS // len(samples)
    odds = np.hstack([answer[:, :each] for answer in answers])
    right = odds.argmax(axis=0) == np.concatenate([sample.labels[:each] for sample in samples])
    fits = []
    for sharpness in _SHARPNESSES:
        confidence = Policy(sharpness=sharpness).calibrated(odds).max(axis=0).astype(np.float64)
        excess, error = confidence - 1 / len(odds), confidence - right
        doubt = np.clip((excess * error).sum() / (np.square(excess).sum() + 1e-9), 0, 0.5)
        restraint = 1e-5 * np.log2(sharpness) ** 2  # for when no event is wrong
        fits.append((np.square(error - doubt * excess).mean() + restraint, sharpness, doubt))
    _, sharpness, doubt = min(fits)
    return sharpness, float(np.float32(doubt))
