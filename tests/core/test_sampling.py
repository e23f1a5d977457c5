import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mudflow.core.sampling import kept_shares


@given(st.lists(st.integers(0, 500), min_size=1, max_size=8), st.integers(1, 2_000))
def test_a_budget_is_filled_and_only_the_largest_groups_are_cut(sizes, most):
    shares = kept_shares(np.array(sizes), most)
    kept = shares * sizes
    assert kept.sum() == pytest.approx(min(most, sum(sizes)))
    assert kept[kept < sizes] == pytest.approx(kept.max())
