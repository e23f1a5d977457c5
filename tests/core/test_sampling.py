import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mudflow.core.sampling import even_shares, kept_shares


@given(st.lists(st.integers(0, 500), min_size=1, max_size=8), st.integers(1, 2_000))
def test_a_budget_is_filled_and_only_the_largest_groups_are_cut(sizes, most):
    shares = kept_shares(np.array(sizes), most)
    kept = shares * sizes
    assert kept.sum() == pytest.approx(min(most, sum(sizes)))
    assert kept[kept < sizes] == pytest.approx(kept.max())


@given(st.lists(st.integers(0, 500), min_size=1, max_size=8), st.integers(0, 2_000))
def test_shares_fill_the_limit_as_evenly_as_the_samples_allow(counts, most):
    shares = even_shares(counts, most)
    assert sum(shares) == min(most, sum(counts))
    for share, count in zip(shares, counts, strict=True):
        assert share == count or max(shares) - 1 <= share < count
