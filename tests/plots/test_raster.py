import io

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mudflow.plots.raster import Dots, rasterise

ANYWHERE = st.floats(-2, 3, width=32) | st.sampled_from([np.nan, np.inf, 1.0])


def picture(places, pixels):
    return Image.open(io.BytesIO(rasterise([Dots(places, None, "#2266cc")], pixels)))


@given(st.lists(st.tuples(ANYWHERE, ANYWHERE), min_size=1, max_size=80), st.sampled_from([90, 321]))
def test_each_finite_event_is_drawn_at_its_place_or_on_the_edge(places, pixels):
    places = np.array(places).T
    drawn = np.array(picture(places, pixels))[::-1] > 0
    x, y = np.clip(places[:, np.isfinite(places).all(axis=0)] * pixels, 0, pixels - 1).astype(int)
    assert drawn[y, x].all()
    assert drawn.sum() <= 16 * len(x)


def test_the_middle_of_a_cloud_is_darker_than_its_fringe():
    places = np.random.default_rng(0).normal([[0.3], [0.7]], 0.05, (2, 20_000))
    grey = np.array(picture(places, 320).convert("L"))[::-1]
    assert grey[224, 96] < grey[224, 96 + 28] < 255
    assert grey[96, 224] == 255
