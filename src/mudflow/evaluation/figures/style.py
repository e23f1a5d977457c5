"""The reports' style, under the names by which discovery's figures import it."""

from mudflow.report.drawing import ROW_INCHES, TEXT_SIZE, literal, name_rows, new_figure, tidy
from mudflow.report.style import GREY, INK, colour

__all__ = [
    "GREY",
    "INK",
    "ROW_INCHES",
    "TEXT_SIZE",
    "colour",
    "literal",
    "name_rows",
    "new_figure",
    "tidy",
]
