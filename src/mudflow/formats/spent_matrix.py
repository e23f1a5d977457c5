"""Telling whether a file's values have been through its own matrix already.

flowCore and other programs keep the matrix in a file that they have compensated or transformed,
and mark nothing for certain: they write the same keywords into a file that they only copied.
"""

import re
from dataclasses import replace

import numpy as np

from mudflow.core.arrays import Floats
from mudflow.core.quantiles import row_quantiles
from mudflow.core.sample import Sample
from mudflow.core.text import parse_number
from mudflow.preprocess.compensation import same_matrix
from mudflow.preprocess.value_profile import HIGHEST_COMPACT, Shape, profile_values

_FEWEST_EVENTS = 200
_BRIGHTEST_SHARE = 0.03  # of the events, those into which a dye should spill most
_LEAST_SPILL = 0.02  # a smaller coefficient is within the error of a matrix
_ABOVE_NOISE = 3.0
# A matrix that overcompensates leaves part of the spill that it expects. Compensation leaves none.
_NO_SPILL_LEFT = 0.2
_FEWEST_MISSING = 3  # one or two wrong coefficients are ordinary
_REWRITTEN = re.compile(r"FLOWCORE_.*|TRANSFORMATION|\$LAST_MODIFI(ED|ER)")
_DOUBT = (
    "its values may have been compensated already: {missing} of the {tested} clearest spills in "
    "its matrix {verb} not in them"
)


def with_matrix_judged(sample: Sample, rows: Floats) -> Sample:
    """The sample, with its matrix withheld if `rows`, some of its events, speak against it."""
    matrix = sample.spillover
    columns = {c.detector: at for at, c in enumerate(sample.channels) if not c.compensated}
    # Compensated values are fractions. Programs do not store them as whole numbers.
    if matrix is None or sample.keywords.get("$DATATYPE", "F").upper() == "I":
        return sample
    if not columns.keys() >= set(matrix.detectors) or same_matrix(matrix, None):
        return sample
    places = [columns[name] for name in matrix.detectors]
    values = rows.T[places]
    values = values.compress(np.isfinite(values).all(axis=0), axis=1)
    if not values.size:
        return sample
    withheld = replace(sample, spillover=None, withheld_spillover=matrix)
    rewritten = _was_rewritten(sample)
    if _are_transformed(sample, places, values, rewritten=rewritten):
        return withheld
    missing, tested = _missing_spills(values, np.array(matrix.coefficients))
    # Markers that occur together hide a missing spill, so compensated values never miss them all.
    if rewritten and missing * 2 > tested:
        return withheld
    # The standard says that an instrument's own file is raw, so it takes more to doubt one.
    plainly = missing * 2 > tested and missing >= _FEWEST_MISSING and bool((values < 0).any())
    if missing * 4 > tested if rewritten else plainly:
        doubt = _DOUBT.format(missing=missing, tested=tested, verb="are" if missing > 1 else "is")
        return replace(withheld, spillover_problem=doubt)
    return sample


def _was_rewritten(sample: Sample) -> bool:
    modified = sample.keywords.get("$ORIGINALITY", "").casefold() == "datamodified"
    return modified or any(map(_REWRITTEN.fullmatch, sample.keywords))


def _are_transformed(sample: Sample, places: list[int], values: Floats, *, rewritten: bool) -> bool:
    """A matrix holds for linear values only, so it was applied before the transform, or never."""
    shape = Shape(profile_values(values))
    for at, small in zip(places, shape.small, strict=True):
        stated = parse_number(sample.keywords.get(f"FLOWCORE_$P{at + 1}RMAX", ""))
        if small and stated is not None and 0 < stated <= HIGHEST_COMPACT:
            return True
    if rewritten and shape.holds_channel_values and shape.is_squeezed(shape.alive):
        return True
    if shape.small.sum() * 2 <= shape.alive.sum():
        return False
    # On a scale of thousands, as the MACSQuant's is, a dim tube's raw values are small too.
    wide = all((sample.channels[at].top or 0) > 10_000 for at in places)
    return shape.is_squeezed(shape.small) or (wide and rewritten)


def _missing_spills(values: Floats, matrix: Floats) -> tuple[int, int]:
    """Of the spills that stand out from the noise, how many the values lack, and their number.

    Where a dye is bright, a raw detector reads at least what that dye spills into it. `values` is
    `(detectors, events)`.
    """
    if (count := values.shape[1]) < _FEWEST_EVENTS:
        return 0, 0
    dyes = np.linalg.inv(matrix.T) @ values
    low, quarter = row_quantiles(values, [0.05, 0.25])
    noise = np.maximum(quarter - low, np.abs(low))
    brightest = max(20, int(_BRIGHTEST_SHARE * count))
    events = np.argpartition(dyes, -brightest)[:, -brightest:]
    expected = row_quantiles(np.take_along_axis(dyes, events, 1), [0.5]).T * matrix
    clear = (matrix >= _LEAST_SPILL) & (expected > _ABOVE_NOISE * noise)
    np.fill_diagonal(clear, False)
    dye, detector = np.nonzero(clear)
    (found,) = row_quantiles(values[detector[:, None], events[dye]], [0.25])
    return int((found < _NO_SPILL_LEFT * expected[clear]).sum()), len(found)
