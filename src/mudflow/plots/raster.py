"""Events to a small palette PNG: a hue per population, shaded by density."""

import io
import zlib
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor

from mudflow.core.arrays import Array, Floats, Integers
from mudflow.plots.style import PSEUDOCOLOUR

PIXELS = 320
_CELLS, _FINE_CELLS, _EDGE = 80, 200, 8
# So few events have no density to speak of, and get one strong shade.
_FEW, _FEW_DENSITY = 60, 0.4
# A large plot gains detail, and not larger dots.
_LARGEST_DOTS = 1.5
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
        size = 4 if count < _FEW else 3 if count < 400 else 2
        width = max(1, round(min(pixels / PIXELS, _LARGEST_DOTS) * size))
        x, y = np.clip((places * pixels - (width - 1) / 2).astype(np.intp), 0, pixels - width)
        corners = (pixels - width - y) * pixels + x
        for down, across in np.ndindex(width, width):
            picture[corners + (down * pixels + across)] = shades
    image = Image.frombytes("P", (pixels, pixels), picture.tobytes())
    image.putpalette(palette)
    png = io.BytesIO()
    # Runs alone make a file a fifth larger than zlib's full search does, in half the time.
    image.save(png, "PNG", compress_type=zlib.Z_RLE)
    return png.getvalue()


def _density(places: Floats, weights: Floats | None) -> Floats:
    """Around each event, from 0 to 1."""
    count = places.shape[1]
    if count < _FEW:
        return np.full(count, _FEW_DENSITY)
    counts = np.bincount(_cells(places, _CELLS), weights, _CELLS**2)
    blur = _blur(3.0 if count < 1_000 else 2.0 if count < 5_000 else 1.3)
    grid: Array = blur @ counts.reshape(_CELLS, _CELLS).astype(np.float32) @ blur.T
    # Events piled on an edge must not set the scale for the clouds.
    peak = max(grid[_EDGE:-_EDGE, _EDGE:-_EDGE].max(), grid.max() / 20)
    around: Floats = np.sqrt(np.minimum(grid.take(_cells(places, _FINE_CELLS)) / peak, 1))
    return around


def _cells(places: Floats, side: int) -> Integers:
    x, y = (places * side).astype(np.intp)
    cells: Integers = y * side + x
    return cells


@cache
def _blur(width: float) -> Floats:
    """`(fine cells, cells)`: it smooths and enlarges at once. `width` is in cells."""
    fine = (np.arange(_FINE_CELLS) + 0.5) * _CELLS / _FINE_CELLS
    gaps = np.subtract.outer(fine, np.arange(_CELLS) + 0.5) / width
    weights: Floats = np.where(abs(gaps) < 3, np.exp(-0.5 * gaps**2), 0)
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
