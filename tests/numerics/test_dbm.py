import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mudflow.core.errors import InputError
from mudflow.numerics.dbm import DETAILS, dbm


def three_blobs(small):
    random = np.random.default_rng(0)
    blobs = [((-6, -6), 1, 20_000), ((6, 6), 1, 10_000), ((-6, 6), 0.2, small)]
    return np.vstack([random.normal(centre, spread, (n, 2)) for centre, spread, n in blobs])


@pytest.mark.parametrize("small", [30, 200])
def test_the_multiplier_decides_whether_a_small_blob_is_background(small):
    published, lenient = dbm(three_blobs(small)), dbm(three_blobs(small), multiplier=4.3)
    assert published.max() == 2
    assert 0.055 < (published == 0).mean() < 0.075
    assert lenient.max() == 3
    assert 0.001 < (lenient == 0).mean() < 0.004


def test_a_blob_of_400_is_found_without_its_rim():
    clusters = dbm(three_blobs(400))
    assert clusters.max() == 3
    assert (clusters[-400:] == 0).mean() == pytest.approx(0.28, abs=0.08)
    assert set(clusters[:20_000]) == {0, 1}
    assert set(clusters[20_000:30_000]) == {0, 2}


def test_one_large_gaussian_is_one_cluster():
    points = np.random.default_rng(0).normal(size=(50_000, 2))
    published, lenient = dbm(points), dbm(points, multiplier=4.3)
    assert published.max() == lenient.max() == 1
    assert (published == 0).mean() == pytest.approx(0.12, abs=0.03)
    assert (lenient == 0).mean() < 0.01


def test_the_background_rule_is_what_suppresses_noise():
    random = np.random.default_rng(0)
    thin, flat = random.normal(size=(5_000, 2)), random.random((50_000, 2))
    assert dbm(thin).max() == dbm(flat).max() == 0
    assert 4 <= dbm(thin, multiplier=4.3).max() <= 20
    assert dbm(flat, multiplier=4.3).max() > 100


@pytest.mark.parametrize("detail", DETAILS)
def test_every_level_separates_distant_blobs(detail):
    clusters = dbm(three_blobs(1_000), detail=detail)
    first, second, third = (set(part) - {0} for part in np.split(clusters, [20_000, 30_000]))
    assert min(map(len, (first, second, third))) >= 1
    assert len(first | second | third) == len(first) + len(second) + len(third)
    assert (clusters == 0).mean() < 0.1


def test_a_mass_level_drops_its_share():
    assert (dbm(three_blobs(400), detail="very high") == 0).mean() == pytest.approx(1e-3, abs=6e-4)


def test_position_and_units_do_not_matter():
    points = three_blobs(400)
    assert (dbm(points) == dbm(points * (1e-3, 40) + (5, -900))).mean() > 0.999


@given(
    st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3)), max_size=20),
    st.sampled_from(list(DETAILS)),
)
def test_clusters_are_numbered_by_size_and_never_split_a_point(places, detail):
    points = np.repeat(np.array(places, float).reshape(-1, 2), 60, axis=0)
    clusters = dbm(points, detail=detail)
    sizes = np.bincount(clusters)[1:]
    assert (sizes > 0).all()
    assert (np.diff(sizes) <= 0).all()
    assert np.array_equal(clusters, np.repeat(clusters[::60], 60))


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        (np.zeros((9, 3)), {}, "two columns"),
        ([[0, 1], [np.nan, 2]], {}, "first in row 1"),
        (np.zeros((9, 2)), {"detail": "fine"}, "very low"),
        (np.zeros((9, 2)), {"multiplier": -1}, "zero or more"),
    ],
)
def test_bad_input_is_explained(points, options, message):
    with pytest.raises(InputError, match=message):
        dbm(points, **options)
