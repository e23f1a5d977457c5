"""Finding the clouds among a sample's B cells, as merged components of a Gaussian mixture.

The mixture grows greedily, a component at a time, for as long as that explains the events better
(after Verbeek et al. 2003). A real cloud is seldom one Gaussian, so components that overlap are
then merged (as in Hennig 2010), here by the Mahalanobis distance between them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mudflow.core.arrays import Floats, Integers, Mask
from mudflow.core.parallel import tiles
from mudflow.core.sampling import random_events

CLEAR_LEAN = 0.25

_FITTED_EVENTS = 8_000
_MOST_GAUSSIANS = 10
_TRIAL_STEPS, _FINAL_STEPS = 6, 12
_GAIN_PER_PARAMETER = 1.5  # in log-likelihood; noise alone gives about a third of this
_PRIOR_EVENTS, _PRIOR_VARIANCE = 5.0, 0.3
_SEED_EVENTS = 30
_APART = 3.0  # standard deviations between two centres, from which a person sees two clouds
_CORE = 0.75  # of a cloud's events outline its phenotype
_FARTHEST = 30.0


def find_clouds(values: Floats, lean: Floats, fewest: int) -> Integers:
    """Number each event's cloud, the largest first.

    `lean` is above zero towards kappa and below it towards lambda. Two groups that clearly lean
    opposite ways are never taken for one cloud.
    """
    fitted = random_events(len(values), _FITTED_EVENTS)
    centre, spread = values[fitted].mean(axis=0), values[fitted].std(axis=0)
    spread[spread == 0] = 1

    def terms_of(events: slice | Integers) -> Floats:
        return _terms(np.clip((values[events] - centre) / spread, -_FARTHEST, _FARTHEST))

    terms = terms_of(fitted)
    mixture = _grow(terms, values.shape[1], lean[fitted], fewest)
    cloud_of = _merge_components(mixture, mixture.responsibilities(terms)[0] @ lean[fitted])
    joined = np.unique(cloud_of)[:, None] == cloud_of
    clouds = np.empty(len(values), np.intp)
    for tile in tiles(len(values)):
        clouds[tile] = (joined @ mixture.responsibilities(terms_of(tile))[0]).argmax(axis=0)
    return np.argsort(np.argsort(-np.bincount(clouds), kind="stable"))[clouds]


def resembling(values: Floats, members: Mask) -> Mask:
    """The events that lie within the core of a cloud, on these axes."""
    offsets = values - values[members].mean(axis=0, dtype=float)
    covariance = offsets[members].T @ offsets[members] / np.count_nonzero(members)
    distances = (offsets @ np.linalg.pinv(covariance, hermitian=True) * offsets).sum(axis=1)
    return np.asarray(distances <= np.quantile(distances[members], _CORE))


def _terms(points: Floats) -> Floats:
    """1, each coordinate and each product of two: a Gaussian's logarithm is linear in these."""
    padded = np.vstack([np.ones(len(points)), points.T])
    rows, columns = np.triu_indices(len(padded))
    return np.asarray(padded[rows] * padded[columns])


@dataclass(frozen=True)
class _Mixture:
    """`sums` is `(Gaussians, terms)`: each one's share of the events' terms, added up."""

    sums: Floats
    width: int

    @property
    def sizes(self) -> Floats:
        return self.sums[:, 0]

    def shapes(self) -> tuple[Floats, Floats]:
        """Centres and covariances. The prior keeps a Gaussian of few events from collapsing."""
        rows, columns = np.triu_indices(self.width + 1)
        moments = np.empty((len(self.sums), self.width + 1, self.width + 1))
        moments[:, rows, columns] = moments[:, columns, rows] = self.sums
        sizes = self.sizes[:, None, None]
        centres = moments[:, 0, 1:] / sizes[:, 0]
        scatter = moments[:, 1:, 1:] - sizes * centres[:, :, None] * centres[:, None, :]
        prior = _PRIOR_EVENTS * _PRIOR_VARIANCE * np.eye(self.width)
        return centres, (scatter + prior) / (sizes + _PRIOR_EVENTS)

    def responsibilities(self, terms: Floats) -> tuple[Floats, Floats]:
        """Each Gaussian's share of each event, and each event's log-likelihood."""
        centres, covariances = self.shapes()
        precisions = np.linalg.inv(covariances)
        pulls = np.einsum("gij,gj->gi", precisions, centres)
        form = np.empty((len(centres), self.width + 1, self.width + 1))
        form[:, 0, 0] = np.log(self.sizes / self.sizes.sum()) - 0.5 * (
            np.linalg.slogdet(covariances)[1] + (pulls * centres).sum(axis=1)
        )
        form[:, 0, 1:] = pulls
        form[:, 1:, 1:] = -precisions * (1 - 0.5 * np.eye(self.width))
        rows, columns = np.triu_indices(self.width + 1)
        scores = form[:, rows, columns] @ terms
        best = scores.max(axis=0)
        responsibilities = np.exp(np.maximum(scores - best, -60))
        total = responsibilities.sum(axis=0)
        return responsibilities / total, best + np.log(total)


def _refined(
    terms: Floats, width: int, responsibilities: Floats, steps: int, fewest: int
) -> tuple[_Mixture, Floats, Floats]:
    """Expectation maximisation. A Gaussian that ends with too few events is dropped."""
    for step in range(steps):
        sums = responsibilities @ terms.T
        least = min(fewest if step == steps - 1 else 1, sums[:, 0].max())
        mixture = _Mixture(sums[sums[:, 0] >= least], width)
        responsibilities, likelihoods = mixture.responsibilities(terms)
    return mixture, responsibilities, likelihoods


def _grow(terms: Floats, width: int, lean: Floats, fewest: int) -> _Mixture:
    sides = np.array([lean > 0, lean <= 0], float)
    mixture, responsibilities, likelihoods = _refined(terms, width, sides, _FINAL_STEPS, fewest)
    for _ in range(_MOST_GAUSSIANS - 2):
        trials = (
            _refined(terms, width, start, _TRIAL_STEPS, 1)
            for start in _with_one_more(
                terms[1 : width + 1], mixture, responsibilities, likelihoods
            )
        )
        best = max(trials, key=lambda trial: trial[2].sum())
        grown = _refined(terms, width, best[1], _FINAL_STEPS, fewest)
        if grown[2].sum() - likelihoods.sum() < _GAIN_PER_PARAMETER * len(terms):
            break
        mixture, responsibilities, likelihoods = grown
    return mixture


def _with_one_more(
    points: Floats, mixture: _Mixture, responsibilities: Floats, likelihoods: Floats
) -> Iterator[Floats]:
    """Starts for a new Gaussian: the events least explained, or one end of a lopsided Gaussian."""

    def taking(events: Integers) -> Floats:
        start = np.vstack([responsibilities, np.zeros(responsibilities.shape[1])])
        start[:, events] = 0
        start[-1, events] = 1
        return start

    yield taking(np.argsort(likelihoods)[:_SEED_EVENTS])
    ends = []
    for responsibility, centre, covariance in zip(responsibilities, *mixture.shapes(), strict=True):
        events = np.flatnonzero(responsibility > 0.5)
        if len(events) < 2 * _SEED_EVENTS:
            continue
        white = np.linalg.inv(np.linalg.cholesky(covariance)) @ (points[:, events].T - centre).T
        # A small cloud beside a large one skews it towards itself.
        skew = (white * np.square(white).sum(axis=0)).mean(axis=1)
        longest = np.linalg.eigh(covariance)[1][:, -1]
        for heights, part in ((skew @ white, 10), (longest @ points[:, events], 2)):
            end = events[np.argsort(-heights)[: max(len(events) // part, _SEED_EVENTS)]]
            ends.append((len(events) * float(skew @ skew), end))
    for _, end in sorted(ends, key=lambda each: -each[0])[:4]:
        yield taking(end)


def _merge_components(mixture: _Mixture, leans: Floats) -> Integers:
    """Each Gaussian's cloud. The closest pair is joined until all are well apart."""
    cloud_of = np.arange(len(mixture.sums))
    while len(clouds := np.unique(cloud_of)) > 1:
        joined = (clouds[:, None] == cloud_of).astype(float)
        whole = _Mixture(joined @ mixture.sums, mixture.width)
        (centres, covariances), lean = whole.shapes(), joined @ leans / whole.sizes
        gaps = {}
        for one, other in combinations(range(len(clouds)), 2):
            low, high = sorted(lean[[one, other]])
            if min(-low, high) < CLEAR_LEAN / 2:
                step = centres[one] - centres[other]
                pair = [one, other]
                pooled = np.average(covariances[pair], axis=0, weights=whole.sizes[pair])
                gaps[one, other] = step @ np.linalg.solve(pooled, step)
        if not gaps or min(gaps.values()) >= _APART**2:
            break
        one, other = min(gaps, key=gaps.__getitem__)
        cloud_of[cloud_of == clouds[other]] = clouds[one]
    return cloud_of
