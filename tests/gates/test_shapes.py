import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mudflow.gates.gating import Boolean, Gate
from mudflow.gates.shapes import Ellipsoid, Polygon, Rectangle
from mudflow.preprocess.axes import Axis

SQUARE = Polygon(((0, 0), (2, 0), (2, 2), (0, 2)))


def contained(shape, *points):
    return shape.contains(np.array(points, np.float32).T).tolist()


@given(st.integers(0, 10**6), st.integers(3, 30))
def test_a_polygon_agrees_with_flowutils_even_where_its_edges_cross(seed, corners):
    from flowutils.gating import points_in_polygon

    random = np.random.default_rng(seed)
    vertices = random.random((corners, 2), np.float32).astype(float)
    points = random.random((500, 2), np.float32).astype(float)
    inside = Polygon(tuple(map(tuple, vertices))).contains(points.T)
    assert inside.tolist() == points_in_polygon(vertices, points).tolist()


def test_boundaries_follow_gating_ml():
    assert contained(Rectangle((0,), (2,)), [0], [2]) == [True, False]
    assert contained(SQUARE, (0, 1), (2, 1), (1, 0), (1, 2), (2, 2), (3, 2)) == [True] * 5 + [False]
    assert contained(Ellipsoid((0, 0), ((4, 0), (0, 1))), (2, 0), (0, 1.1)) == [True, False]


@pytest.mark.parametrize(
    "shape", [SQUARE, Rectangle((None, None), (None, 5)), Ellipsoid((1, 1), ((1, 0), (0, 1)))]
)
def test_nan_is_inside_no_shape(shape):
    assert contained(shape, (np.nan, 1), (1, np.nan), (1, 1)) == [False, False, True]


@pytest.mark.parametrize(
    "build",
    [
        lambda: Rectangle((0,), ()),
        lambda: Rectangle((np.nan,), (1,)),
        lambda: Polygon(((0, 0), (1, 1))),
        lambda: Polygon(((0, 0),) * 5001),
        lambda: Ellipsoid((0, 0), ((1, 1), (1, 1))),
        lambda: Ellipsoid((0, 0), ((1,), (0, 1))),
        lambda: Gate((Axis("A"),), SQUARE),
        lambda: Boolean("and", ()),
    ],
)
def test_an_impossible_definition_is_refused(build):
    with pytest.raises(ValueError, match=r"needs|finite|flat|does not fit"):
        build()
