import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mudflow.numerics.registration import register_landmarks

WANTED = np.linspace(0, 6, 7)[:, None]


def registered(found, wanted=WANTED, ridge=1e-9):
    def least_absolute_error(misses):
        return 1 / np.maximum(misses, 1e-6)

    weights = np.ones_like(found)
    return register_landmarks(found, wanted, weights, least_absolute_error, ridge=ridge, rounds=30)


@given(st.floats(0.6, 1.8), st.floats(-3, 3), st.integers(1, 5))
def test_a_landmark_that_moves_alone_is_outvoted(gain, offset, stray):
    found = (WANTED - offset) / gain
    found[stray] += 1
    fit = registered(found)
    assert (*fit.gain, *fit.offset) == pytest.approx((gain, offset), abs=0.01)


def test_landmarks_close_together_give_an_offset_and_no_gain():
    fit = registered(2 + WANTED / 1_000, WANTED / 600, ridge=0.01)
    assert (*fit.gain, *fit.offset) == pytest.approx((1, -2), abs=0.01)
