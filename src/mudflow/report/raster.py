"""Events to a small palette PNG: a hue per population, shaded by density."""

import io
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor

from mudflow.core.arrays import Array, Floats, Integers
from mudflow.report.style import PSEUDOCOLOUR

PIXELS = 320
_CELLS = 80
_SHADES = 10
_PSEUDO_SHADES = 24


class Dots(NamedTuple):
    """Places from 0 to 1, `(2, events)`, and how many events each stands for.

    Without a colour they are drawn in pseudocolour.
    """

    places: Floats
    weights: Floats | None
    colour: str | None


def rasterise(layers: Sequence[Dots], pixels: int = PIXELS) -> bytes:
    """Later layers lie on top. Events off the scale pile up on its edge, as in FlowJo."""
    picture = np.zeros(pixels * pixels, np.uint8)
    palette = bytearray(b"\xff\xff\xff")
    for layer in layers:
        finite = np.isfinite(layer.places).all(axis=0)
        places = np.clip(layer.places if finite.all() else layer.places[:, finite], 0, 1 - 1e-6)
        if not places.size:
            continue
        ramp = _ramp(layer.colour)
        density = _density(places, None if layer.weights is None else layer.weights[finite])
        shades = (len(palette) // 3 + density * (len(ramp) // 3 - 0.01)).astype(np.uint8)
        palette += ramp
        # A handful of events would vanish as single pixels.
        count = places.shape[1]
        width = max(1, round(pixels / PIXELS * (4 if count < 60 else 3 if count < 400 else 2)))
        x, y = np.clip((places * pixels - (width - 1) / 2).astype(np.intp), 0, pixels - width)
        corners = (pixels - width - y) * pixels + x
        for down, across in np.ndindex(width, width):
            picture[corners + (down * pixels + across)] = shades
    image = Image.frombytes("P", (pixels, pixels), picture.tobytes())
    image.putpalette(palette)
    png = io.BytesIO()
    image.save(png, "PNG", compress_level=4)
    return png.getvalue()


def _density(places: Floats, weights: Floats | None) -> Floats:
    """Around each event, from 0 to 1."""
    x, y = (places * _CELLS).astype(np.intp)
    cells: Integers = y * _CELLS + x
    grid: Array = np.bincount(cells, weights, _CELLS**2).reshape(_CELLS, _CELLS).astype(np.float32)
    blur = _blur(3.0 if len(cells) < 1_000 else 2.0 if len(cells) < 5_000 else 1.3)
    grid = blur @ grid @ blur
    # Events piled on an edge must not set the scale for the clouds.
    peak = grid[3:-3, 3:-3].max()
    around: Floats = np.sqrt(np.minimum(grid / max(peak, grid.max() / 20), 1)).ravel()[cells]
    # Too few events have no density to speak of, and get a plain, strong shade.
    return around if len(cells) >= 60 else np.full(len(cells), 0.4)


@cache
def _blur(cells: float) -> Floats:
    gaps = np.subtract.outer(np.arange(_CELLS), np.arange(_CELLS))
    weights: Floats = np.where(abs(gaps) < 3 * cells, np.exp(-0.5 * (gaps / cells) ** 2), 0)
    return weights.astype(np.float32)


@cache
def _ramp(colour: str | None) -> bytes:
    if colour is None:
        stops, count = np.array([ImageColor.getrgb(stop) for stop in PSEUDOCOLOUR]), _PSEUDO_SHADES
    else:
        own = np.array(ImageColor.getrgb(colour))
        stops, count = np.array([0.62 * own + 0.38 * 255, own, 0.78 * own, 0.5 * own]), _SHADES
    along = np.linspace(0, len(stops) - 1, count)
    channels = [np.interp(along, range(len(stops)), channel) for channel in stops.T]
    return np.column_stack(channels).astype(np.uint8).tobytes()
