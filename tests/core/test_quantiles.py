import numpy as np
import pytest

from mudflow.core.quantiles import row_quantiles

SHARES = (0, 0.005, 0.25, 0.5, 0.9, 1)


@pytest.mark.parametrize("count", [0, 1, 2, 7, 1001])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_they_are_exactly_numpys_of_the_finite_values(count, kind):
    random = np.random.default_rng(count)
    values = random.normal(0, 1000, (5, count)).astype(kind)
    for row, gap in enumerate([np.nan, np.inf, -np.inf]):
        values[row, random.random(count) < 0.3] = gap
    values[3] = np.nan
    before = values.copy()
    finite = [row[np.isfinite(row)].astype(float) for row in values]
    expected = [np.quantile(row if len(row) else [0.0], SHARES) for row in finite]
    np.testing.assert_array_equal(row_quantiles(values, SHARES).T, expected)
    np.testing.assert_array_equal(values, before)
