"""How far to adapt to a sample, as decided by held-out training samples."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from mudflow.classify.auto.arrays import Columns, as_columns, normalised
from mudflow.classify.auto.mixture_prior import MixturePrior
from mudflow.core.arrays import Floats, Integers
from mudflow.core.f1 import f1_score
from mudflow.core.parallel import map_threads

_PRIOR_WEIGHTS = (0.0, 1.0, 2.0)
_SHARPNESSES = np.exp2(np.arange(-2, 1.01, 0.125), dtype=np.float32).tolist()
_CALIBRATION_EVENTS = 30_000
_FEWEST_SCORED_EVENTS = 10
_LEAST_GAIN = 0.001


class Shares(NamedTuple):
    """Of the vote: the aligned network's, the placed tree's, and the fixed network's the rest."""

    aligned: float = 0.0
    placed: float = 0.0

    @property
    def fixed(self) -> float:
        return max(1 - self.aligned - self.placed, 0)


_BLENDS = Shares(), Shares(0.5), Shares(0.75), Shares(0.5, 0.5)
_TREE_ALONE = Shares(placed=1.0)


class Policy(NamedTuple):
    """What the held-out samples chose.

    Attributes
    ----------
    aligned_share, placed_share : the aligned network's and the placed tree's shares of the vote.
    prior_weight : the power to which the mixture prior is raised.
    sharpness, doubt : calibration. A power of the odds, and a share spread evenly over classes.
    """

    aligned_share: float = 0.0
    prior_weight: float = 0.0
    sharpness: float = 1.0
    doubt: float = 0.0
    placed_share: float = 0.0

    def calibrated(self, odds: Columns) -> Columns:
        powers = np.log(np.maximum(odds / odds.max(axis=0), 1e-15))
        powers *= self.sharpness
        probabilities = normalised(np.exp(powers, out=powers))
        probabilities *= 1 - self.doubt
        probabilities += self.doubt / len(odds)
        return probabilities


@dataclass(frozen=True)
class HeldOut:
    """A random draw from one sample, with the answers of voters that were trained without it.

    `faithful` is whether the tree among them gave back its own training labels.
    """

    events: Columns
    labels: Integers
    fixed: Columns
    aligned: Columns
    placed: Columns
    faithful: bool

    def vote(self, shares: Shares) -> Columns:
        return as_columns(
            shares.fixed * self.fixed + shares.aligned * self.aligned + shares.placed * self.placed
        )


def choose_policy(
    samples: Sequence[HeldOut], class_shares: Floats, background: int | None, adapt: bool
) -> Policy:
    """Adapt only in the ways that clearly label the samples better."""
    shares, prior_weight = Shares(), 0.0
    if adapt:
        options = (*_BLENDS, _TREE_ALONE) if all(s.faithful for s in samples) else _BLENDS
        scores = _scores(samples, ([s.vote(o) for s in samples] for o in options), background)
        shares = options[_best_justified(scores)]
    votes = [sample.vote(shares) for sample in samples]
    # A template does not follow the clouds, so they get a say only where the gates do.
    if any(shares):
        priors = map_threads(partial(_prior_odds, class_shares), zip(samples, votes, strict=True))
        answers = [[v * a**w for v, a in zip(votes, priors, strict=True)] for w in _PRIOR_WEIGHTS]
        choice = _best_justified(_scores(samples, answers, background))
        prior_weight, votes = _PRIOR_WEIGHTS[choice], answers[choice]
    return Policy(shares.aligned, prior_weight, *_calibration(samples, votes), shares.placed)


def _prior_odds(class_shares: Floats, voted: tuple[HeldOut, Columns]) -> Columns:
    sample, vote = voted
    return MixturePrior.fit(sample.events, vote, class_shares).odds(sample.events)


def _scores(
    samples: Sequence[HeldOut], options: Iterable[Sequence[Columns]], background: int | None
) -> Floats:
    """A row of F1 for each option, with a column for each population of each sample."""
    scores = np.array([list(map(_f1, samples, answers)) for answers in options])
    if background is not None:
        scores = np.delete(scores, background, axis=2)
    # Rightly finding a population absent is perfect, where another option invents it.
    return np.asarray(np.nan_to_num(scores[:, np.isfinite(scores).any(axis=0)], nan=1))


def _best_justified(scores: Floats) -> int:
    """The best option of those that beat the first by more than their standard error."""
    if not scores.size:
        return 0
    gains = scores - scores[0]
    errors = np.maximum(gains.std(axis=1) / np.sqrt(gains.shape[1]), _LEAST_GAIN)
    return int(np.argmax(gains.mean(axis=1) * (gains.mean(axis=1) > errors)))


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
