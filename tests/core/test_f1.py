import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from mudflow.core.f1 import f1_score


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1), st.sampled_from([0.0, 1.0]))
def test_it_agrees_with_scikit_learn(events, empty):
    first, second = np.array(events).T
    found = f1_score((first & second).sum(), first.sum(), second.sum(), empty=empty)
    assert type(found) is float
    assert found == pytest.approx(metrics.f1_score(first, second, zero_division=empty))


def test_only_two_empty_sets_get_the_empty_score():
    counts = np.array([[0, 0, 1], [0, 0, 1], [0, 5, 3]])
    np.testing.assert_array_equal(f1_score(*counts, empty=np.nan), [np.nan, 0, 0.5])
