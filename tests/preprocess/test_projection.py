import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mudflow.core.channels import parse_channel
from mudflow.core.sample import Sample, Spillover, held
from mudflow.preprocess.axes import Axis, Projection, Ratio
from mudflow.preprocess.scales import Arcsinh, Linear


def mixed(seed, width, count=300):
    """A sample, and a matrix in which about half of the spills are zero."""
    random, names = np.random.default_rng(seed), tuple(f"FL{n}-A" for n in range(width))
    spills = np.triu(
        random.uniform(0, 0.2, (width, width)) * (random.random((width, width)) < 0.5), 1
    )
    matrix = Spillover(names, names, tuple(map(tuple, (spills + np.eye(width)).tolist())))
    values = random.normal(1000, 500, (count, width)).astype(np.float32)
    return Sample.from_array("tube", tuple(map(parse_channel, names)), values), matrix


@given(st.integers(0, 999), st.integers(2, 11))
def test_compensation_is_the_inverse_and_a_gap_spreads_only_where_it_spills(seed, width):
    sample, matrix = mixed(seed, width)
    rows, inverse = sample.to_numpy(), np.linalg.inv(matrix.coefficients)
    expected = rows @ inverse
    rows[7, 0], expected[7, np.abs(inverse[0]) > 1e-13] = np.nan, np.nan
    found = Projection(sample, [Axis(name, True) for name in matrix.dyes], matrix).unscaled(rows)
    np.testing.assert_allclose(found.T, expected, rtol=1e-6, atol=1e-3)


@given(st.integers(0, 999), st.lists(st.tuples(st.booleans(), st.booleans()), max_size=5))
def test_a_held_sample_gives_the_same_values_whatever_was_asked_before(seed, requests):
    (sample, matrix), random = mixed(seed, 4), np.random.default_rng(seed)
    kept = held(sample)
    axes = [
        Axis(name, compensated, scale, ratio)
        for name in matrix.dyes[1:]
        for compensated in (False, True)
        for scale in (Linear(), Linear(0, 9), Arcsinh(150))
        for ratio in (None, Ratio("FL0-A"))
    ]
    for scaled, with_matrix in requests:
        asked = (
            [axes[at] for at in random.integers(len(axes), size=8)],
            matrix if with_matrix else None,
        )
        for events in (slice(8, 200), np.flatnonzero(random.random(300) < 0.5)):
            found = Projection(kept, *asked).read(events, scaled=scaled)
            assert np.array_equal(found, Projection(sample, *asked).read(events, scaled=scaled))
            found[:] = 0
