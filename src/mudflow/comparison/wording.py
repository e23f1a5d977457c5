"""A comparison in words: its numbers, its summary and its methods paragraph."""

import math
from collections.abc import Iterator, Mapping, Sequence

import msgspec
import numpy as np
import scipy

from mudflow.comparison.cautions import small_study
from mudflow.comparison.outcome import Compared, Place
from mudflow.comparison.responses import FEWEST_FOR_MEDIAN
from mudflow.comparison.testing import LEVEL
from mudflow.core.short_names import shortened
from mudflow.core.text import counted, listed
from mudflow.core.version import __version__
from mudflow.plots.wording import MISSING

_MOST_SUMMARISED = 10
# A terminal's usual width, and the least of a name that still tells it from others.
_COLUMNS, _SHORTEST_NAME = 80, 12


class Summary(msgspec.Struct):
    """What the command prints, and the app shows."""

    headline: str
    layout: str
    hits: int
    leading: list[dict[str, str]]
    warnings: tuple[str, ...]
    notes: list[str]


def figure(value: float) -> str:
    """About three digits, and no exponent."""
    if not math.isfinite(value):
        return MISSING
    places = min(max(2 - math.floor(math.log10(abs(value))), 0), 6) if value else 0
    return f"{value:z,.{places}f}".replace("-", "\N{MINUS SIGN}")


def _percent(value: float) -> str:
    return f"{value:.2f}%" if 99 < value < 100 else f"{figure(value)}%"


def chance(value: float) -> str:
    if math.isnan(value):
        return MISSING
    if value < 0.0001:
        return "< 0.0001"
    # Rounding must not carry a value across the level.
    return f"{value:.4g}" if float(f"{value:.2g}") == LEVEL else f"{value:.2g}"


def q_text(value: float) -> str:
    return f"q {chance(value)}" if value < 0.0001 else f"q = {chance(value)}"


def headline(compared: Compared) -> str:
    design = compared.design
    if design.trend:
        return f"Trend with {design.question.by}"
    return f"{listed(design.contrasts, 4)} against {design.levels[0]}"


def layout(compared: Compared) -> str:
    design, question = compared.design, compared.design.question
    sizes = zip(design.levels, np.bincount(design.groups), strict=True)
    text = f"{question.by}: {listed(f'{level} (n = {size})' for level, size in sizes)}"
    text += f"; paired by {question.paired}" * bool(question.paired)
    text += f"; replicates of a {question.donor} averaged" * (
        len(design.units) > len(design.groups)
    )
    return text + f"; allowing for {listed(question.covariates)}" * bool(question.covariates)


def effect_scale(compared: Compared) -> str:
    trend, by = compared.design.trend, compared.design.question.by
    return (f" per tenfold {by}" if trend.logarithmic else f" per unit of {by}") if trend else ""


def described(compared: Compared, place: Place) -> dict[str, str]:
    """One test, for a table that people read."""
    measure, tests = compared.measures[place.measure], compared.tests
    shown = figure if measure.marker else _percent
    first, last = compared.typical[place.measure, compared.levels_of(place.contrast)]
    effect, low, high = (figure(each[place]) for each in (tests.effect, tests.low, tests.high))
    return {
        "population": compared.names[measure.population],
        "measure": measure.name if measure.marker else "% of parent",
        "group": compared.design.contrasts[place.contrast],
        "medians": f"{shown(first)} to {shown(last)}",
        "effect": f"{'+' * (tests.effect[place] > 0).item()}{effect}",
        "interval": f"{low} to {high}",
        "q": chance(tests.q[place]),
    }


def sample_notes(compared: Compared) -> Iterator[str]:
    for label, names in (
        ("Flagged for review, and included", list(compared.flagged)),
        ("Not approved, and included", compared.unapproved * (compared.source.command == "gate")),
        ("Failed, so without a result", list(compared.failures)),
        ("Left out", list(compared.left_out)),
    ):
        if names == list(compared.design.samples):
            yield f"{label}: every sample."
        elif names:
            yield f"{label}: {listed(names, 6)}."


def summary(compared: Compared) -> Summary:
    rows = [described(compared, place) for place in compared.leading[:_MOST_SUMMARISED]]
    several = len(compared.design.contrasts) > 1
    rows = [{k: cell for k, cell in row.items() if several or k != "group"} for row in rows]
    notes = list(filter(None, [*sample_notes(compared), small_study(compared.design)]))
    heading = headline(compared), layout(compared), len(compared.hits)
    return Summary(*heading, rows, compared.warnings, notes)


def table_lines(rows: Sequence[Mapping[str, str]]) -> list[str]:
    """To fit a terminal, the intervals go first, and then the middles of the longest names."""
    table = [{name: name for name in rows[0]}, *rows] if rows else []
    widths = {name: max(len(row[name]) for row in table) for row in table[:1] for name in row}
    names = [name for name in ("population", "measure", "group") if name in widths]
    while sum(widths.values()) + 2 * (len(widths) - 1) > _COLUMNS:
        if not widths.pop("interval", 0):
            if widths[widest := max(names, key=widths.__getitem__)] <= _SHORTEST_NAME:
                break
            widths[widest] -= 1
    return [
        "  ".join(
            shortened(row[name], width).ljust(width) for name, width in widths.items()
        ).rstrip()
        for row in table
    ]


def methods(compared: Compared) -> str:
    design, question, source = compared.design, compared.design.question, compared.source
    how = {
        "gate": "Populations were gated",
        "discover": "Populations were gated, and further ones discovered,",
        "cluster": "Events of all samples were clustered together",
    }[source.command]
    edited = sum(bool(source.tubes[name].record.edits) for name in design.samples)
    terms = [question.by]
    if design.trend:
        logged = design.trend.logarithmic
        zero = ", with zero one step below the lowest" * (
            float(design.levels[0].replace(",", ".")) == 0
        )
        terms = [f"log10 {question.by} as a trend{zero}" if logged else f"{question.by} as a trend"]
    terms += [f"a fixed effect of {question.paired}"] * bool(question.paired)
    terms += [
        f"{name} (as {'a number' if name in design.numeric else 'categories'})"
        for name in question.covariates
    ]
    scaled = [each for each in compared.markers if each.cofactor]
    sentences = [
        f"{how} with mudflow {__version__}"
        + f", and {counted(edited, 'sample')} corrected on review" * bool(edited)
        + ".",
        f"We compared {counted(len(design.samples), 'sample')} ({layout(compared)}), with the "
        f"{question.replicates or 'sample'} as the unit.",
        f"Left out were {counted(missing, 'other sample')}."
        if (missing := len(compared.left_out) + len(compared.failures))
        else "",
        "Frequencies were analysed as the log2 odds of a population within its parent, with half "
        "an event added to each count and the bias of that removed.",
        f"Medians of {counted(len(compared.markers), 'marker')} were analysed where a population "
        f"had at least {FEWEST_FOR_MEDIAN} events"
        + ", after an arcsinh transform scaled so that one unit is a doubling of a bright signal"
        * bool(scaled)
        + "."
        if compared.markers
        else "",
        f"Each measure was fitted by a linear model of {' and '.join(terms)}, weighted by the "
        "precision that each sample's event count gives.",
        "Variances were moderated across measures by empirical Bayes, but never lowered"
        + ", and allowed to differ between groups (Welch-Satterthwaite)"
        * bool(design.terms.strata.any())
        + ".",
        "Effects were tested by two-sided t tests with 95% confidence intervals "
        f"(SciPy {scipy.__version__}).",
        f"The false discovery rate was controlled at {LEVEL:.0%} over all "
        f"{counted(len(compared.tested), 'test')} by the Benjamini-Hochberg procedure"
        + ", weighted so that frequencies and medians had equal shares" * bool(compared.markers)
        + ".",
    ]
    return " ".join(filter(None, sentences))
