"""What sets each clustering method apart, checked against plain statements of the algorithms."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from support.populations import separated

from mudflow.clustering.methods import (
    cluster_events,
    cytometree,
    flock,
    flowgrid,
    flowmeans,
    flowsom,
    phenograph,
    samspectral,
)
from mudflow.clustering.methods.kmeans import members
from mudflow.clustering.methods.scaling import comparable, unit_range
from mudflow.numerics.neighbours import nearest_neighbours


@pytest.fixture
def random():
    return np.random.default_rng(0)


def rings(random, events=2_000):
    outer = random.random(events) < 0.7
    angles, radii = random.uniform(0, 2 * np.pi, events), random.normal(1 + 2 * outer, 0.1)
    return radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]), outer


def test_scaling_shrinks_linear_channels_and_keeps_a_blank_stain_small(random):
    spans = np.ptp(comparable(np.float32(random.random((500, 5)) * [2e5, 1e5, 4, 4, 0.2])), axis=0)
    assert spans == pytest.approx([8 / 7, 4 / 7, 1, 1, 0.05], rel=0.03)


def test_one_wild_event_does_not_squeeze_a_grid(random):
    values = np.float32(random.random((5_000, 1)))
    values[0] = 1e4
    assert np.ptp(unit_range(values)[1:]) > 0.75


def test_flowsom_trains_by_kohonens_rule(random):
    points, steps = np.float32(random.random((200, 3))), 400
    twin = np.random.default_rng(1)
    codes = twin.choice(points, 25, replace=False).astype(float)
    grid = np.indices((5, 5)).reshape(2, -1).T
    apart = cdist(grid, grid, "chebyshev")
    for step, event in enumerate(points[twin.integers(200, size=steps)]):
        winner = np.linalg.norm(codes - event, axis=1).argmin()
        near = apart[winner] <= np.quantile(apart, 0.67) * (1 - step / steps)
        codes[near] += (0.05 - 0.04 * step / steps) * (event - codes[near])
    trained = flowsom.train_map(points, 5, steps, np.random.default_rng(1))
    assert trained == pytest.approx(codes, abs=1e-5)


def test_flowsoms_consensus_is_steadier_than_one_linkage(random):
    codes = random.random((60, 2))
    nudged = [codes + random.normal(0, 0.01, codes.shape) for _ in range(5)]

    def steadiness(group):
        found = [group(own) for own in nudged]
        return np.mean([adjusted_rand_score(a, b) for i, a in enumerate(found) for b in found[:i]])

    single = steadiness(lambda own: hierarchy.fcluster(hierarchy.average(own), 6, "maxclust"))
    assert steadiness(lambda own: flowsom.metaclusters(own, 6, random)) > single


def test_flowsom_says_when_it_caps_its_training(monkeypatch):
    monkeypatch.setattr(flowsom, "MOST_STEPS", 2_000)
    assert "subsample of 2,000" in cluster_events(separated(500, 3, 2)[0]).notes[0]


@pytest.mark.parametrize("method", ["flowsom", "ward"])
@pytest.mark.parametrize("populations", [1, 9])
def test_the_automatic_count_is_the_number_of_populations(method, populations):
    found = cluster_events(separated(2_000, 6, populations)[0], method)
    assert found.labels.max() + 1 == populations
    assert f"clusters, {populations}, was chosen" in found.notes[0]


def test_phenograph_weighs_edges_by_shared_neighbours(random):
    nearest = nearest_neighbours(random.random((50, 2)), 6)[0]
    sets = [set(row) for row in nearest]
    directed = np.zeros((50, 50))
    for event, own in enumerate(sets):
        for other in own:
            directed[event, other] = len(own & sets[other]) / len(own | sets[other])
    assert phenograph.jaccard_graph(nearest).toarray() == pytest.approx((directed + directed.T) / 2)


def test_phenograph_keeps_the_restart_with_the_highest_modularity(random):
    values = np.float32(random.random((800, 3)))
    graph = phenograph.jaccard_graph(nearest_neighbours(values, 30)[0])
    once, best = (
        phenograph.modularity(graph, cluster_events(values, "phenograph", restarts=n).labels, 1)
        for n in (1, 8)
    )
    assert 0.5 < once < best < 1


def test_phenograph_calls_tiny_communities_outliers(random):
    values = np.vstack([random.normal(size=(300, 6)), random.normal(15, 0.1, (9, 6))])
    found = cluster_events(values, "phenograph", neighbours=8)
    assert (found.labels[300:] < 0).all()
    assert (found.labels[:300] >= 0).mean() > 0.9
    assert f"{(found.labels < 0).sum()} events" in found.notes[-1]


def test_cytometree_scores_a_channel_by_aic(random):
    values = np.append(random.normal(0, 1, 1_500), random.normal(4, 1, 500))[:, None]
    one, two = (
        GaussianMixture(count, covariance_type="tied", tol=1e-7, random_state=0).fit(values)
        for count in (1, 2)
    )
    score, cut = cytometree.bimodality(values[:, 0])
    assert score == pytest.approx((one.aic(values) - two.aic(values)) / len(values), abs=1e-3)
    assert two.predict_proba([[cut]])[0] == pytest.approx([0.5, 0.5], abs=0.01)


def test_cytometree_uses_a_channel_once_on_a_path(random):
    peaks = random.choice([0, 2, 20, 22], (1_000, 1))
    labels = cluster_events(random.normal(peaks, 0.1), "cytometree").labels
    assert adjusted_rand_score(peaks[:, 0] > 10, labels) == 1


def test_cytometree_sees_two_peaks_past_a_wild_event():
    values, truth = separated(2_000, 1, 2)
    values[0] = 1e4
    assert adjusted_rand_score(truth, cluster_events(values, "cytometree").labels) > 0.99


def test_flock_finds_a_valley_between_clouds_but_not_through_one(random):
    cloud = random.normal(size=(2_000, 3))
    left = cloud[:, 0] < 0
    assert not flock.has_valley(cloud[left], cloud[~left], few_channels=True)
    assert flock.has_valley(cloud[:1_000], cloud[1_000:] + 3, few_channels=True)


def test_flock_splits_clouds_that_its_grid_joins():
    values, truth = separated(1_000, 3, 2)
    found = cluster_events(values, "flock", bins=2, density=1)
    assert adjusted_rand_score(truth, found.labels) == 1


def test_flowgrid_grows_only_from_core_cells():
    # The cells of 30 touch a core cell and pass nothing on. The last peak has too few events.
    counts = [1, 30, 90, 30, 20, 30, 80, 80, 5, 0, 0, 9]
    values = np.repeat(np.arange(12.0), counts)[:, None]
    labels = cluster_events(values, "flowgrid", bins=12, radius=1.5).labels
    assert np.array_equal(labels, np.repeat([-1, 1, 1, 1, -1, 0, 0, 0, 0, -1, -1, -1], counts))


def test_flowgrid_coarsens_its_grid_for_many_channels():
    values, truth = separated(1_500, 20, 3)
    assert (cluster_events(values, "flowgrid", bins=flowgrid.BINS[0]).labels < 0).all()
    assert adjusted_rand_score(truth, cluster_events(values, "flowgrid").labels) > 0.95


def test_flowmeans_merges_along_a_long_population_before_across_a_gap(random):
    stripe = np.repeat([0, 0, 1], 300)
    values = random.normal(np.column_stack([np.repeat([0, 6, 0], 300), 2 * stripe]), [2, 0.2])
    partitions, distances = flowmeans.merge_all(values, members(np.repeat([0, 1, 2], 300)))
    assert [len(events) for events in partitions[1]] == [600, 300]

    def mean_distance(own, other):
        precision = np.linalg.inv(np.cov(own.T))
        return np.mean(cdist(own, [other.mean(axis=0)], "mahalanobis", VI=precision) ** 2)

    first, second = values[:300], values[300:600]
    expected = min(mean_distance(first, second), mean_distance(second, first))
    assert distances[0] == pytest.approx(expected, rel=0.01)


def test_flowmeans_counts_modes_and_finds_the_change_point(random):
    assert flowmeans.count_modes(random.normal(random.choice([0.2, 0.5, 0.8], 3_000), 0.04)) == 3
    assert flowmeans.change_point(np.array([5, 5.5, 6, 6.5, 7, 7.5, 90, 120, 160])) == 6


@pytest.mark.parametrize("count", [2, 9, 60])
def test_ward_cuts_the_same_tree_as_scipy(random, count):
    values = np.float32(random.normal(size=(400, 5)))
    expected = hierarchy.fcluster(hierarchy.ward(values), count, "maxclust")
    assert adjusted_rand_score(expected, cluster_events(values, "ward", clusters=count).labels) == 1


def test_samspectral_samples_space_and_not_events(random):
    dense, rare = random.random((4_900, 2)) * 0.4, 0.6 + random.random((100, 2)) * 0.4
    unit = np.float32(np.vstack([dense, rare]))
    groups = members(samspectral.faithful_sample(unit, 100))
    assert 47 < len(groups) <= 110
    assert np.mean([events[0] >= 4_900 for events in groups]) > 0.3
    founders = unit[[events[0] for events in groups]]
    widest = max(np.abs(unit[events] - unit[events[0]]).max() for events in groups)
    assert pdist(founders, "chebyshev").min() > widest


def test_samspectral_sums_conductance_over_pairs_of_members(random):
    unit, groups = np.float32(random.random((100, 3))), members(np.arange(100) // 5)
    terms = np.exp(-2 * 4 * cdist(unit, unit, "sqeuclidean"))
    expected = terms.reshape(20, 5, 20, 5).sum(axis=(1, 3)) * (1 - np.eye(20))
    assert samspectral.conductance(unit, groups, 4, random) == pytest.approx(expected, abs=1e-4)


def test_samspectral_follows_rings_that_ward_cuts_across(random):
    values, outer = rings(random)
    found = cluster_events(values, "samspectral", sigma=100, separation=0.1)
    assert adjusted_rand_score(outer, found.labels) > 0.95
    assert adjusted_rand_score(outer, cluster_events(values, "ward", clusters=2).labels) < 0.3


def test_umap_dbm_finds_more_peaks_at_a_higher_detail():
    values, _ = separated(1_500, 3, 2)
    low, high = (cluster_events(values, "umap-dbm", detail=level) for level in ("very low", "high"))
    assert high.labels.max() > low.labels.max() > 0
