"""Events to a small palette PNG: a hue per population, shaded by density."""

import io
import zlib
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor

from mudflow.core.arrays import Array, Floats
from mudflow.core.compiled import kernel, kernel_floats
from mudflow.plots.style import PSEUDOCOLOUR

PIXELS = 320
_CELLS, _EDGE = 80, 4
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
    picture = np.zeros((pixels, pixels), np.uint8)
    palette = bytearray(b"\xff\xff\xff")
    for layer in layers:
        places, weights = layer.places, layer.weights
        if not (finite := np.isfinite(places)).all():
            kept = finite.all(axis=0)
            places, weights = places[:, kept], None if weights is None else weights[kept]
        if not (count := places.shape[1]):
            continue
        places, ramp = kernel_floats(places).clip(0, 1 - 1e-6), _ramp(layer.colour)
        # A handful of events would vanish as single pixels.
        size = 4 if count < _FEW else 3 if count < 400 else 2
        width = max(1, round(min(pixels / PIXELS, _LARGEST_DOTS) * size))
        _paint(places, _density(places, weights), len(palette) // 3, len(ramp) // 3, width, picture)
        palette += ramp
    image = Image.frombuffer("P", (pixels, pixels), picture, "raw", "P", 0, 1)
    image.putpalette(palette)
    png = io.BytesIO()
    # Runs alone make a file a fifth larger than zlib's full search does, in half the time.
    image.save(png, "PNG", compress_type=zlib.Z_RLE)
    return png.getvalue()


def _density(places: Floats, weights: Floats | None) -> Floats:
    """From 0 to 1, at the middle of each cell and of one more all round."""
    count = places.shape[1]
    if count < _FEW:
        return np.full((_CELLS + 2, _CELLS + 2), _FEW_DENSITY, np.float32)
    x, y = (places * _CELLS).astype(np.int32)
    counts = np.bincount(y * _CELLS + x, weights, _CELLS**2)
    blur = _blur(3.0 if count < 1_000 else 2.0 if count < 5_000 else 1.3)
    grid: Array = blur @ counts.reshape(_CELLS, _CELLS).astype(np.float32) @ blur.T
    # Events piled on an edge must not set the scale for the clouds.
    peak = max(grid[_EDGE:-_EDGE, _EDGE:-_EDGE].max(), grid.max() / 20)
    return np.asarray(np.sqrt(np.minimum(grid / peak, 1)))


@kernel
def _paint(
    places: Floats, density: Floats, first_shade: int, shades: int, width: int, picture: Array
) -> None:
    pixels = len(picture)
    for event in range(places.shape[1]):
        x, y = places[0, event], places[1, event]
        u, v = x * _CELLS + 0.5, y * _CELLS + 0.5
        i, j = int(u), int(v)
        below = density[j, i] + (u - i) * (density[j, i + 1] - density[j, i])
        above = density[j + 1, i] + (u - i) * (density[j + 1, i + 1] - density[j + 1, i])
        shade = first_shade + int((below + (v - j) * (above - below)) * (shades - 0.01))
        left = min(max(int(x * pixels - (width - 1) / 2), 0), pixels - width)
        top = pixels - width - min(max(int(y * pixels - (width - 1) / 2), 0), pixels - width)
        # One loop, since LLVM would make a call of each short row.
        row, column = top, left
        while row < top + width:
            picture[np.uint64(row), np.uint64(column)] = shade
            column += 1
            if column == left + width:
                row, column = row + 1, left


@cache
def _blur(width: float) -> Floats:
    """`width` is in cells."""
    gaps = np.subtract.outer(np.arange(-1, _CELLS + 1), np.arange(_CELLS)) / width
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
