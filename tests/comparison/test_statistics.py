"""The tests themselves, on arrays. statsmodels and SciPy are the second opinion."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from mudflow.comparison.design import Question, design_of
from mudflow.comparison.linear import adjusted, estimate, least_squares
from mudflow.comparison.testing import Readings


def design(question, **columns):
    rows = zip(*columns.values(), strict=True)
    sheet = {f"s{at}": dict(zip(columns, map(str, r), strict=True)) for at, r in enumerate(rows)}
    return design_of(sheet, question)


THREES = design(Question("g"), g="aaabbb")


def frequencies(counts, parents, chosen=THREES):
    counts = np.array(counts, float)
    none = np.empty((len(counts), 0, counts.shape[1]))
    return Readings(counts, parents + 0 * counts, none, []).test(chosen)


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_a_paired_fit_with_a_covariate_and_a_gap_is_that_of_statsmodels(seed):
    random = np.random.default_rng(seed)
    donors, age = np.repeat(range(5), 3), random.normal(size=15)
    terms = design(Question("g", None, "d", ("x",)), g="abc" * 5, d=donors, x=age).terms
    values, weights = random.normal(size=15), random.uniform(0.2, 3, 15)
    values[random.integers(15)] = np.nan
    ours = least_squares(values[None], weights[None], terms)
    columns = np.column_stack([np.tile(np.eye(3)[:, 1:], (5, 1)), age, np.eye(5)[donors]])
    theirs = sm.WLS(values, columns, weights, missing="drop").fit()
    assert ours.effects[0] == pytest.approx(theirs.params[:2])
    assert np.sqrt(ours.unscaled[0] * ours.variance) == pytest.approx(theirs.bse[:2])
    assert ours.df == theirs.df_resid


def test_a_small_noisy_group_gets_welchs_test():
    values = np.random.default_rng(0).normal(size=12) * np.repeat([1, 6], [9, 3])
    terms = design(Question("g"), g="a" * 9 + "b" * 3).terms
    ours = estimate(values[None], np.ones((1, 12)), terms, known_noise=False)
    theirs = stats.ttest_ind(values[9:], values[:9], equal_var=False)
    assert ours.p.item() == pytest.approx(theirs.pvalue)
    assert (ours.low.item(), ours.high.item()) == pytest.approx(theirs.confidence_interval())


def test_other_measures_lend_a_small_study_power():
    values = np.random.default_rng(0).normal(size=(300, 6))
    values[:30, 3:] += 3

    def found(moderate):
        tests = estimate(
            values, 0 * values + 1e-3, THREES.terms, known_noise=False, moderate=moderate
        )
        return (tests.p[:30] < 0.01).sum()

    assert found(True) > found(False)


def test_samples_that_happen_to_be_alike_do_not_make_every_measure_a_hit():
    """Each group is in truth one day's replicates."""
    random = np.random.default_rng(0)
    values = np.repeat(random.normal(size=(60, 2)), 3, axis=1) + random.normal(0, 0.1, (60, 6))
    p = estimate(values, 0 * values + 1e-4, THREES.terms, known_noise=False).p
    plain = stats.ttest_ind(values[:, :3], values[:, 3:], axis=1).pvalue
    assert (p < 0.001).sum() < 0.75 * (plain < 0.001).sum()


@pytest.mark.parametrize("share", [0.0002, 0.002, 0.2])
def test_rare_populations_in_samples_of_unequal_size_keep_the_level(share):
    random, parents = np.random.default_rng(1), np.repeat([2_000, 20_000], 3)
    counts = random.binomial(parents, share * random.lognormal(0, 0.3, (2000, 6)))
    assert np.nanmean(frequencies(counts, parents).p < 0.05) < 0.06


def test_intervals_cover_a_planted_change():
    random = np.random.default_rng(2)
    odds = 0.02 * random.lognormal(0, 0.5, (1000, 6))
    odds[:200, 3:] *= 4
    found = frequencies(random.binomial(10_000, odds / (1 + odds)), 10_000)
    assert np.mean((found.low[:200] < 2) & (found.high[:200] > 2)) >= 0.93
    assert found.effect[:200].mean() == pytest.approx(2, abs=0.1)


def test_zero_counts_give_a_finite_effect_and_a_few_events_no_hit():
    found = frequencies([[0, 0, 0, 210, 190, 260], [0, 0, 0, 1, 1, 1], [0] * 6], 10_000)
    assert 0 < found.low[0] < found.high[0] < 20
    assert found.p[1] > 0.05
    assert np.isnan(found.p[2])


def test_a_median_of_too_few_events_is_missing():
    counts = np.array([[500, 500, 19, 500, 500, 500], [500, 5, 5, 500, 500, 500]], float)
    medians = np.array([[[10, 11, 9000, 20, 21, 22]]] * 2, float)
    found = Readings(counts, 0 * counts + 1e4, medians, [None]).test(THREES)
    assert (found.effect[2, 0], found.n_reference[2, 0]) == (pytest.approx(10.5), 2)
    assert np.isnan(found.p[3])


def test_a_covariate_takes_out_its_batch():
    columns = {"g": "aaaabbbb", "batch": [1, 1, 1, 2, 1, 2, 2, 2]}
    counts = [[100, 104, 98, 800, 101, 790, 810, 805]]
    plain = frequencies(counts, 1e5, design(Question("g"), **columns))
    allowed = frequencies(counts, 1e5, design(Question("g", covariates=("batch",)), **columns))
    assert plain.effect > 1
    assert abs(allowed.effect) < 0.1


def test_a_dilution_series_is_a_trend_per_tenfold():
    doses = design(Question("dose"), dose=[0, 1, 10, 100] * 2)
    found = frequencies([[100, 200, 400, 800, 105, 190, 410, 790]], 1e6, doses)
    assert found.effect == pytest.approx(1, abs=0.03)
    assert not design(Question("day"), day=[0, 7, 14, 21] * 2).trend.logarithmic


def test_replicates_count_once():
    mice = design(
        Question("g", replicates="mouse"), g="aaaabbbb", mouse=[1.1, 1.1, "1.10", 2, 3, 3, 4, 4]
    )
    found = frequencies([[100, 100, 120, 90, 300, 300, 340, 340]], 1e4, mice)
    assert (found.n_reference, found.n) == (3, 2)


def test_q_is_benjamini_and_hochbergs_and_many_medians_do_not_drown_a_frequency():
    p = np.random.default_rng(0).uniform(size=1000)
    assert adjusted([p])[0] == pytest.approx(sm.stats.multipletests(p, method="fdr_bh")[1])
    assert adjusted([np.array([0.001, 0.5, np.nan]), p])[0][0] == pytest.approx(0.004)
