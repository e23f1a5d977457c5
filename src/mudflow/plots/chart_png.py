"""Painting a `Chart` without Matplotlib."""

import io
import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFilter

from mudflow.core.arrays import Floats
from mudflow.core.parallel import map_threads
from mudflow.plots.axis import Tick
from mudflow.plots.chart import (
    CSS_PIXELS_PER_INCH,
    DPI,
    KEY_DOT,
    KEY_INDENT,
    SHAPES,
    TEXT_SIZE,
    Bar,
    Cells,
    Chart,
    Dots,
    Line,
    Markers,
    Panel,
    Text,
    font,
    one_line,
)
from mudflow.plots.style import FAINT, GREY, INK

_POINT = DPI / 72
_FINER = 4  # curves are drawn this much larger and then shrunk, which smooths them
# In pixels.
_SPINE, _MAJOR, _MINOR, _GAP, _HALO = 2, 8, 5, 6, 2


class Picture(NamedTuple):
    """A chart for a page. Its size is in CSS pixels."""

    title: str
    png: bytes
    width: int
    height: int


def paint_all(charts: Mapping[str, Chart]) -> dict[str, Picture]:
    return dict(zip(charts, map_threads(paint, charts.values()), strict=True))


def paint(chart: Chart) -> Picture:
    image = Image.new("RGB", [round(side * DPI) for side in chart.size], "white")
    title = Text(0.1, 0.17, chart.title, TEXT_SIZE + 3, bold=True)
    for panel in chart.panels:
        _paint_panel(image, panel)
    for text in (title, Text(0.1, 0.385, chart.caption, colour="#555555"), *chart.texts):
        _write(image, text, text.x * DPI, text.y * DPI)
    png = io.BytesIO()
    image.save(png, "PNG", compress_level=2, dpi=(DPI, DPI))
    width, height = (round(side * CSS_PIXELS_PER_INCH) for side in chart.size)
    return Picture(chart.title, png.getvalue(), width, height)


def _paint_panel(image: Image.Image, panel: Panel) -> None:
    left, top, width, height = (round(inches * DPI) for inches in panel[:4])
    right, bottom, x, y = left + width, top + height, panel.x, panel.y

    def pixels(points: Floats | Sequence[Sequence[float]]) -> Floats:
        """`(2, points)`, from the panel's top left."""
        across, up = np.transpose(points)
        across, down = (across - x.low) / (x.high - x.low), (y.high - up) / (y.high - y.low)
        return np.array([across * width, down * height])

    canvas = np.full((height, width), 0xFFFF_FFFF, "<u4")
    for tick in x.ticks if "x" in panel.grid else ():
        canvas[:, min(round(tick.place * width), width - 1)] = _packed(FAINT)
    for tick in y.ticks if "y" in panel.grid else ():
        canvas[max(height - round(tick.place * height) - 1, 0)] = _packed(FAINT)
    for dots in (mark for mark in panel.marks if isinstance(mark, Dots)):
        _stamp(canvas, pixels(dots.points), dots)
    inner = Image.frombytes("RGB", (width, height), canvas.tobytes(), "raw", "RGBX")
    for mark in panel.marks:
        match mark:
            case Cells(colours):
                inner.paste(Image.fromarray(colours).resize(inner.size, Image.Resampling.NEAREST))
            case Bar(across, up, colour):
                corners = np.sort(pixels(list(zip(across, up, strict=True)))).round()
                inner.paste(colour, tuple(corners.T.astype(int).ravel().tolist()))
            case Markers(points, colour, size, shape, opacity):
                mask = _marker(shape, size, opacity)
                for column, row in (pixels(points).T - mask.width / 2).round().astype(int).tolist():
                    inner.paste(colour, (column, row), mask)
            case Line(points) if len(points):
                _stroke(inner, pixels(points), mark)
            case Text():
                _write(inner, mark, *pixels([mark[:2]])[:, 0].tolist(), halo=True)
    image.paste(inner, (left, top))

    image.paste(GREY, (left - _SPINE, top, left, bottom))
    image.paste(GREY, (left - _SPINE, bottom, right, bottom + _SPINE))
    deepest = widest = 0
    for tick in x.ticks:
        at, (length, thick) = left + round(tick.place * width) - 1, _tick_size(tick)
        image.paste(GREY, (at, bottom, at + thick, bottom + length))
        label = _tick_label(tick.text, tick.power, x.upright)
        image.paste(INK, (at - label.width // 2, bottom + _MAJOR + _GAP * x.upright), label)
        deepest = max(deepest, label.height)
    for tick in y.ticks:
        at, (length, thick) = bottom - round(tick.place * height) - 1, _tick_size(tick)
        image.paste(GREY, (left - length, at, left, at + thick))
        label = _tick_label(tick.text, tick.power, False)
        image.paste(INK, (left - _MAJOR - _GAP - label.width, at - label.height // 2), label)
        widest = max(widest, label.width)
    title = _letters(x.title, TEXT_SIZE + 0.5)
    image.paste(INK, (left + (width - title.width) // 2, bottom + _MAJOR + deepest), title)
    title = _letters(y.title, TEXT_SIZE + 0.5).transpose(Image.Transpose.ROTATE_90)
    beside = left - _MAJOR - _GAP - widest - title.width
    image.paste(INK, (beside, top + (height - title.height) // 2), title)


def _tick_size(tick: Tick) -> tuple[int, int]:
    return (_MAJOR, _SPINE) if tick.major else (_MINOR, 1)


def _packed(colour: str) -> int:
    return int.from_bytes(bytes(ImageColor.getrgb(colour)), "little")


def _stamp(canvas: Floats, places: Floats, dots: Dots) -> None:
    """A dot on the edge is moved just inside, and one beyond it is left out."""
    (height, width), side = canvas.shape, max(2, round(dots.size * _POINT))
    x, y = places
    x, y = places[:, (x > -1) & (x < width + 1) & (y > -1) & (y < height + 1)] - (side - 1) / 2
    corners = y.clip(0, height - side).astype(int) * width + x.clip(0, width - side).astype(int)
    colour = _packed(dots.colour)
    for row, column in np.ndindex(side, side):
        if math.dist((row + 0.5, column + 0.5), (side / 2, side / 2)) <= side / 2:
            canvas.ravel()[corners + (row * width + column)] = colour


def _stroke(image: Image.Image, places: Floats, line: Line) -> None:
    thick = line.size * _POINT
    corner = np.floor(places.min(axis=1) - thick).astype(int)
    size = np.ceil(places.max(axis=1) + thick).astype(int) - corner
    mask = Image.new("L", tuple(size * _FINER))
    path = ((places.T - corner) * _FINER).ravel().tolist()
    ImageDraw.Draw(mask).line(path, 255, round(thick * _FINER))
    image.paste(line.colour, tuple(corner.tolist()), mask.reduce(_FINER))


def _write(image: Image.Image, text: Text, x: float, y: float, *, halo: bool = False) -> None:
    letters = _letters(text.text, text.size, text.bold)
    corner = round(x - text.align * letters.width), round(y - letters.height / 2)
    if halo:
        spread = letters.filter(ImageFilter.BoxBlur(_HALO)).point(lambda value: min(255, 8 * value))
        image.paste("white", corner, spread)
    image.paste(text.colour, corner, letters)
    if text.dot:
        mask = _marker(text.shape, KEY_DOT, 1)
        image.paste(text.dot, (round(x - KEY_INDENT * DPI), round(y - mask.height / 2)), mask)


def _marker(shape: str, size: float, opacity: float) -> Image.Image:
    corners, turn = SHAPES[shape]
    radius = _FINER * size * _POINT / 2 * (1.25 if corners < 6 else 1)  # so that all look as large
    mask = Image.new("L", (_FINER * math.ceil(2 * radius / _FINER),) * 2)
    centre = mask.width / 2
    ImageDraw.Draw(mask).regular_polygon(
        (centre, centre, radius), corners, turn, round(255 * opacity)
    )
    return mask.reduce(_FINER)


@lru_cache(maxsize=512)
def _letters(text: str, size: float, bold: bool = False) -> Image.Image:
    """A mask, with room for a halo. Most labels come many times."""
    face, text = font(size, bold), one_line(text)
    mask = Image.new("L", (math.ceil(face.getlength(text)) + 2 * _HALO, round(1.6 * face.size)))
    ImageDraw.Draw(mask).text((_HALO, mask.height // 2), text, 255, face, "lm")
    return mask


def _tick_label(text: str, power: str, upright: bool) -> Image.Image:
    mask = _letters(text, TEXT_SIZE)
    if power:
        raised, start = _letters(power, 0.7 * TEXT_SIZE), mask.width - 2 * _HALO
        mask = mask.crop((0, 0, start + raised.width, mask.height))
        mask.paste(255, (start, -_HALO), raised)
    return mask.transpose(Image.Transpose.ROTATE_90) if upright else mask
