import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

from mudflow.evaluation.agreement import (
    bland_altman,
    calibration_error,
    central_similarity,
    confidence_bins,
)
from mudflow.evaluation.anova import weighting_anova
from mudflow.evaluation.folds import deal_folds


def test_central_similarity_of_a_case_worked_by_hand():
    """The core drops 0 and 20, leaving 8 events, of which 2 to 6 are shared."""
    values = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 20, 500], np.float32)
    manual, predicted = values <= 6, (values >= 2) & (values <= 20)
    assert central_similarity(values[None], manual, predicted) == 5 / 8
    singular = np.array([values, values * 1e5, np.full(11, 3)], np.float32)
    assert central_similarity(singular, manual, predicted) == 5 / 8


@given(st.integers(0, 2**31))
def test_central_similarity_matches_scipys_distances_on_any_scales(seed):
    random = np.random.default_rng(seed)
    points = random.normal(size=(203, 3)) @ (np.eye(3) + 0.8)
    manual, predicted = random.random((2, 203)) < 0.6
    union = points[manual | predicted]
    distances = cdist(union, [union.mean(0)], "mahalanobis", VI=np.linalg.inv(np.cov(union.T)))
    core = np.argsort(distances[:, 0])[: -(-4 * len(union) // 5)]
    expected = (manual & predicted)[manual | predicted][core].mean()
    assert central_similarity((points * [1e6, 1, 1e-3]).T, manual, predicted) == expected


def test_central_similarity_of_empty_and_broken_populations():
    columns = np.array([[0, 1, np.nan]], np.float32)
    nobody, everybody = np.zeros(3, bool), np.ones(3, bool)
    assert np.isnan(central_similarity(columns, nobody, nobody))
    assert central_similarity(columns, everybody, nobody) == 0
    assert central_similarity(columns, everybody, np.array([True, True, False])) == 1


def test_bland_altman():
    manual, predicted = np.array([[10, 20, 30, np.nan], [11, 23, 35, 4]])
    assert bland_altman(manual, predicted) == pytest.approx((3, 3 - 3.92, 3 + 3.92))
    assert bland_altman(manual[:1], predicted[:1]) == pytest.approx(
        (1, np.nan, np.nan), nan_ok=True
    )


def test_calibration_errors_in_opposite_directions_do_not_cancel():
    confidence = np.repeat([1.0, 0.5], [10, 30])
    correct = np.repeat([True, False, True, False], [7, 3, 18, 12])
    assert calibration_error(confidence_bins(confidence, correct)) == pytest.approx(6 / 40)


def test_anova_matches_nested_regressions():
    scores = np.random.default_rng(0).normal(0.9, 0.02, (3, 2, 10)) + np.arange(10) / 100
    method, weighting, fold = np.indices(scores.shape).reshape(3, -1)

    def residual(*factors):
        design = np.column_stack([pd.get_dummies(factor) for factor in factors]).astype(float)
        fitted = design @ np.linalg.lstsq(design, scores.ravel())[0]
        return ((scores.ravel() - fitted) ** 2).sum()

    cell, additive = 2 * method + weighting, residual(method, weighting)
    explained = [residual(weighting) - additive, residual(method) - additive]
    mean_squares = np.array([*explained, additive - residual(cell)]) / [2, 1, 2]
    table = weighting_anova(scores)
    # Rothwell reports the interaction of the same design as F(2, 54).
    assert table[["df", "residual_df"]].iloc[2].tolist() == [2, 54]
    for suffix, error, freedom in (("", residual(cell), 54), ("_paired", residual(cell, fold), 45)):
        ratios = mean_squares / (error / freedom)
        np.testing.assert_allclose(table[f"f{suffix}"], ratios, rtol=1e-6)
        np.testing.assert_allclose(table[f"p{suffix}"], stats.f.sf(ratios, [2, 1, 2], freedom))


def test_anova_of_one_method_is_a_t_test():
    scores = np.random.default_rng(1).normal(size=(1, 2, 5))
    (row,) = weighting_anova(scores).itertuples()
    assert row.p == pytest.approx(stats.ttest_ind(*scores[0]).pvalue)
    assert row.p_paired == pytest.approx(stats.ttest_rel(*scores[0]).pvalue)


def test_anova_of_identical_scores_claims_nothing():
    assert weighting_anova(np.full((2, 2, 3), 0.7))["p"].isna().all()


@given(st.lists(st.sampled_from("abcdefg"), min_size=1), st.integers(2, 9), st.integers(0, 99))
def test_folds_test_each_sample_once_and_keep_groups_whole(donors, count, seed):
    groups = {f"sample {index}": donor for index, donor in enumerate(donors)}
    folds = deal_folds(groups, count, seed)
    assert len(folds) == min(count, len(set(donors)))
    assert all(folds)
    assert sorted(sample for fold in folds for sample in fold) == sorted(groups)
    assert sum(len({groups[sample] for sample in fold}) for fold in folds) == len(set(donors))
    assert deal_folds(dict(reversed(groups.items())), count, seed) == folds
