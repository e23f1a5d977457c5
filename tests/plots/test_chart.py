import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageColor

from mudflow.plots.chart import DPI, Bar, Cells, Chart, Dots, Line, Markers, Panel, Ruler, Text
from mudflow.plots.chart_figure import as_figure
from mudflow.plots.chart_png import paint
from mudflow.plots.embedding import EmbeddedCluster, embedding_chart
from mudflow.plots.style import GREY


def centre_of(png, colour):
    pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))
    rows, columns = np.nonzero((pixels == ImageColor.getrgb(colour)).all(axis=2))
    return np.array([columns.mean(), rows.mean()]) / DPI


def test_both_ways_of_drawing_put_each_mark_in_its_place():
    marks = [
        Cells.of(np.array([[1, 0, 0, 0, 0], *np.zeros((3, 5))]), ("white", "orange")),
        Markers(np.array([[7, 3.0]]), "blue", 5, "D"),
        Line(np.array([[2, 2.0], [4, 3]]), "lime", 2),
        Bar((5, 9), (0.5, 1.5), "magenta"),
    ]
    dots = [Dots(np.array([[1, 3.5], [11, 1], [np.nan, 1]]), "red", 3)]
    x, y = Ruler("x", 0, 10), Ruler.rows(list("abcd"))
    panels = [Panel(1, 1, 2, 2, x, y, marks), Panel(4, 1, 2, 2, x, y, dots)]
    chart = Chart("Title", "Caption", 6.5, 3.5, panels, [Text(2.06, 0.7, "$a_$", dot="cyan")])
    places = {
        "orange": (1.2, 1.25),
        "blue": (2.4, 2.5),
        "lime": (1.6, 2.25),
        "magenta": (2.4, 1.5),
        "red": (4.2, 2.75),
        "cyan": (1.98, 0.7),
    }
    picture, (in_a_notebook, shown) = paint(chart), as_figure(chart)._repr_png_()
    assert (picture.title, picture.width, picture.height) == ("Title", shown["width"], 385)
    assert picture.width == 715
    for png in picture.png, in_a_notebook:
        for colour, place in places.items():
            assert centre_of(png, colour) == pytest.approx(place, abs=0.015), colour


def test_a_long_caption_widens_its_chart():
    pixels = np.asarray(Image.open(io.BytesIO(paint(Chart("", "word " * 30, 2, 1, [])).png)))
    assert pixels[:, -DPI // 2 :].min() < 255
    assert pixels[:, -5:].min() == 255


@given(st.lists(st.floats(-100, 100) | st.just(np.nan), max_size=4))
def test_a_ruler_holds_its_values_and_labels_them_truly(values):
    ruler = Ruler.around("", values)
    assert all(ruler.low < value < ruler.high for value in values if value == value)
    assert len({tick.text for tick in ruler.ticks}) == len(ruler.ticks) >= 2
    span = ruler.high - ruler.low
    for tick in ruler.ticks:
        said = float(tick.text.replace("\N{MINUS SIGN}", "-"))
        assert said == pytest.approx(ruler.low + tick.place * span, abs=span / 1000)


def test_an_outline_holds_nine_in_ten_events():
    random = np.random.default_rng(0)
    points, others = random.normal([[[9, -4]], [[0, 0]]], [2, 1], (2, 20_000, 2))
    clusters = [EmbeddedCluster(points, "red", "A", GREY), EmbeddedCluster(others, "blue")]
    *_, outline, label = embedding_chart(clusters, "UMAP", "", "").panels[0].marks
    radii = np.linalg.norm((outline.points - [9, -4]) / [2, 1], axis=1)
    assert np.median(radii) == pytest.approx(np.sqrt(-2 * np.log(0.1)), abs=0.05)
    assert label[:2] == pytest.approx((9, -4), abs=0.8)
