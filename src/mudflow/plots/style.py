"""The colours that pages and figures share."""

import colorsys

INK = "#1c2430"
GREY = "#8a919c"
FAINT = "#e4e7eb"
REST = "#b0b6bf"
PALE = "#d3d6db"
FLAGGED = "#d9640f"
UNUSUAL = "#d4009c"
TRAINING_BAND = "#dbe7f0"
# After Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#c45a9b", "#e69f00", "#6a3d9a", "#31a8e0", "#8c564b")
# From sparse to dense, in the order that cytometrists know from FlowJo.
PSEUDOCOLOUR = ("#2b3fb5", "#1f7fe0", "#17b8c4", "#3fc455", "#e3d926", "#f58d1e", "#d7261e")
# Evenly spaced stops of van der Walt and Smith's scale.
VIRIDIS = (
    "#440154",
    "#472d7b",
    "#3b528b",
    "#2c728e",
    "#21918c",
    "#28ae80",
    "#5ec962",
    "#addc30",
    "#fde725",
)
# After Brewer's.
BLUES = ("#f7fbff", "#c6dbef", "#6baed6", "#2171b5", "#08306b")


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def distinct_colours(count: int) -> list[str]:
    """The usual ones, then hues a golden angle apart, which never repeat."""
    hues = (colorsys.hls_to_rgb(at * 0.381966 % 1, (0.3, 0.55)[at % 2], 0.7) for at in range(count))
    more = ("#" + bytes(round(255 * part) for part in each).hex() for each in hues)
    return [*COLOURS, *more][:count]
