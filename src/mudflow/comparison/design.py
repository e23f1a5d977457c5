"""From the sample sheet to a design, or to the reason why the question cannot be answered."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import scipy  # its parts load when they are first used

from mudflow.comparison.linear import Terms, least_squares
from mudflow.core.arrays import Floats, Integers
from mudflow.core.errors import InputError
from mudflow.core.text import counted, listed, parse_number
from mudflow.formats.read import natural_order

FEWEST_PER_GROUP = 2
MOST_TERMS = 200
_FEWEST_FOR_TREND = 3
_LEAST_RANGE_FOR_LOG = 10
_BLANK = ("", "na", "n/a", "nan", "#n/a", "?")
_CONTROL = re.compile(
    r"\b(ctrl?|ctl|controls?|unstim\w*|untreated|vehicle|dmso|pbs|mock|sham|placebo|healthy|hc|hd"
    r"|wt|wild ?type|baseline|pre|before|naive|none|ref|reference|medium|media)\b"
)
_THOUSAND_OR_DECIMAL = re.compile(r"[1-9]\d{0,2},\d{3}")
BATCH = re.compile(
    r"(?<![a-z])(batch|plate|run|date|site|cent(re|er)|lot|experiment|cage|instrument)(?![a-z])"
)

Sheet = Mapping[str, Mapping[str, str]]
"""Each sample's row, by the sample's name."""


@dataclass(frozen=True)
class Question:
    """Columns of the sample sheet, and the group that the others are compared with."""

    by: str
    reference: str | None = None
    paired: str | None = None
    covariates: tuple[str, ...] = ()
    replicates: str | None = None

    @property
    def donor(self) -> str | None:
        return self.paired or self.replicates

    @property
    def columns(self) -> list[str]:
        return [self.by, *filter(None, [self.donor]), *self.covariates]


@dataclass(frozen=True)
class Trend:
    """Where each level of a numeric column lies, on the scale along which a line is fitted."""

    places: Floats
    logarithmic: bool


@dataclass(frozen=True)
class Design:
    """A unit is a sample, or the mean of one donor's samples in one group.

    `units` has each of the `samples`' unit. `groups` has each unit's place in `levels`, whose
    first is the reference. `numeric` are the covariates that were taken as numbers.
    """

    question: Question
    samples: tuple[str, ...]
    units: Integers
    levels: tuple[str, ...]
    groups: Integers
    donors: tuple[str, ...]
    terms: Terms
    trend: Trend | None
    numeric: tuple[str, ...]

    @property
    def contrasts(self) -> tuple[str, ...]:
        return (self.question.by,) if self.trend else self.levels[1:]

    def means(self, values: Floats) -> Floats:
        """From `(measures, samples)` to `(measures, units)`, over the values that are known."""
        return unit_means(values, self.units)


def unit_means(values: Floats, units: Integers) -> Floats:
    if units[-1] == len(units) - 1:
        return values
    members = scipy.sparse.csr_array((np.ones(len(units)), (np.arange(len(units)), units)))
    known = np.isfinite(values)
    counts = known.astype(float) @ members
    return np.asarray(np.where(known, values, 0) @ members / np.where(counts > 0, counts, np.nan))


def typed(text: str, *, numbers: bool = True) -> str:
    """Letter case and spacing make no other group. With `numbers`, nor does 1.0 beside 1."""
    number = parse_number(text) if numbers else None
    return " ".join(normalize("NFKC", text).casefold().split()) if number is None else repr(number)


def is_blank(text: str) -> bool:
    return text.strip().casefold() in _BLANK


def choice(wanted: str, options: Iterable[str]) -> str | None:
    every = list(options)
    return (
        wanted if wanted in every else next((o for o in every if typed(o) == typed(wanted)), None)
    )


def cells_of(sheet: Sheet, column: str, *, numbers: bool = False) -> list[str]:
    """Each sample's value, in the first spelling that it has. Mouse 1.1 is not mouse 1.10."""
    spelt: dict[str, str] = {}
    cells = (row.get(column, "") for row in sheet.values())
    return [spelt.setdefault(typed(cell, numbers=numbers), cell) for cell in cells]


def design_of(sheet: Sheet, question: Question) -> Design:
    """Every sample of `sheet` is used. Raises `InputError` if the question has no answer."""
    for column in question.columns:
        if empty := [name for name, row in sheet.items() if is_blank(row.get(column, ""))]:
            raise InputError(
                f"The column {column!r} is empty for {listed(empty)}. Fill it in, or leave those "
                "samples out with --exclude."
            )
    for column in (question.by, *question.covariates):
        if unclear := list(filter(_THOUSAND_OR_DECIMAL.fullmatch, cells_of(sheet, column))):
            raise InputError(
                f"The column {column!r} holds {unclear[0]}, whose comma could mark thousands or "
                "decimals. Write it with no comma, or with a decimal point."
            )
    cells = cells_of(sheet, question.by, numbers=True)
    levels, trend = _levels(cells, question)
    donors = cells_of(sheet, question.donor) if question.donor else list(sheet)
    numbers: dict[tuple[str, str], int] = {}
    units = np.array([numbers.setdefault(k, len(numbers)) for k in zip(donors, cells, strict=True)])
    groups = np.array([levels.index(level) for _, level in numbers])
    _check_donors(list(numbers), question)
    if not trend:
        _check_sizes(levels, groups, question)
    names = tuple(donor for donor, _ in numbers)
    blocks = np.unique(names, return_inverse=True)[1] if question.paired else 0 * groups
    effects = trend.places[groups][None] if trend else np.eye(len(levels))[1:, groups]
    rows, numeric = [effects], []
    for column in question.covariates:
        values, is_number = _covariate(column, cells_of(sheet, column))
        rows.append(unit_means(values, units))
        numeric += [column] * is_number
    columns = np.vstack(rows).T
    strata = 0 * groups if trend or question.paired else groups
    terms = Terms(columns - columns.mean(axis=0), len(effects), blocks, strata)
    _check_answerable(terms, question)
    return Design(question, tuple(sheet), units, levels, groups, names, terms, trend, (*numeric,))


def _numbers(cells: Iterable[str]) -> Floats | None:
    numbers = [parse_number(cell) for cell in cells]
    return None if None in numbers else np.array(numbers)


def _levels(cells: Sequence[str], question: Question) -> tuple[tuple[str, ...], Trend | None]:
    levels = sorted(set(cells), key=natural_order)
    if len(levels) < 2:
        raise InputError(
            f"Every sample has {question.by} = {levels[0]}, so there is nothing to compare. "
            "Give --by another column."
        )
    if (numbers := _numbers(levels)) is not None:
        levels = [levels[at] for at in np.argsort(numbers)]
        if len(levels) >= _FEWEST_FOR_TREND and question.reference is None:
            return tuple(levels), _trend(np.sort(numbers))
    if question.reference is None:
        controls = (each for each in levels if _CONTROL.search(typed(each).replace("_", " ")))
        reference = next(controls, levels[0])
    elif not (reference := choice(question.reference, levels) or ""):
        raise InputError(
            f"No sample has {question.by} = {question.reference}. "
            f"Give --reference one of: {listed(levels)}."
        )
    return (reference, *(each for each in levels if each != reference)), None


def _trend(numbers: Floats) -> Trend:
    """Logarithmic where that spaces the levels more evenly, as it does a dilution series.
    Zero then lies one dilution below the lowest."""
    positive = numbers[numbers > 0]
    if numbers[0] < 0 or positive[-1] < _LEAST_RANGE_FOR_LOG * positive[0]:
        return Trend(numbers, False)
    logs = np.log10(positive)
    logs = np.r_[logs[0] - np.median(np.diff(logs)), logs][-len(numbers) :]
    plain, logged = np.corrcoef([np.arange(len(numbers)), numbers, logs])[0, 1:]
    return Trend(logs, True) if logged > plain else Trend(numbers, False)


def _covariate(column: str, cells: Sequence[str]) -> tuple[Floats, bool]:
    """Its rows of the design, and whether it is a quantity. Batches are often just numbered."""
    levels, codes, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    numbers = _numbers(levels)
    if numbers is not None and len(levels) > 2 and not BATCH.search(column.casefold()):
        numbered = sizes.min() > 1 and sorted(numbers) == list(range(1, len(levels) + 1))
        if not numbered:
            return (numbers[codes] / numbers[codes].std())[None], True
    if len(levels) > MOST_TERMS:
        raise InputError(
            f"The covariate {column!r} has {len(levels):,} different values, and the limit is "
            f"{MOST_TERMS}. If it names donors, give it as --paired."
        )
    return np.eye(len(levels))[1:, codes], False


def _check_sizes(levels: Sequence[str], groups: Integers, question: Question) -> None:
    sizes = np.bincount(groups)
    if few := [name for name, n in zip(levels, sizes, strict=True) if n < FEWEST_PER_GROUP]:
        unit = question.donor or "sample"
        raise InputError(
            f"{question.by} = {listed(few)} has only one {unit}. A difference cannot then be told "
            f"from the variation between {unit}s, however many events there are. Each group needs "
            f"at least {FEWEST_PER_GROUP}: add samples, or leave the group out. "
            "To do that, use --exclude."
        )
    if len(levels) > MOST_TERMS:
        raise InputError(f"{question.by} has over {MOST_TERMS} groups. Give --by another column.")


def _check_donors(units: Sequence[tuple[str, str]], question: Question) -> None:
    groups = defaultdict(list)
    for donor, level in units:
        groups[donor].append(level)
    alone = [f"{donor} (only {own[0]})" for donor, own in groups.items() if len(own) == 1]
    column = question.donor
    if question.paired and len(alone) == len(groups):
        raise InputError(
            f"No {column} has samples in two groups, so none has a partner. "
            f"If a {column} was measured more than once, give that column as --replicates."
        )
    if question.paired and alone:
        raise InputError(
            f"{column} {listed(alone)} has no partner in another group. Correct the sample sheet, "
            f"or leave that {column} out. To do that, use --exclude."
        )
    if question.replicates and len(alone) < len(groups):
        shared = [donor for donor, n in Counter(d for d, _ in units).items() if n > 1]
        raise InputError(
            f"{column} {listed(shared)} has samples in several groups. "
            "Give that column as --paired, which also averages replicates."
        )
    if question.paired and len(groups) < FEWEST_PER_GROUP:
        raise InputError(f"All samples are from one {column}. A paired test needs at least two.")


def _check_answerable(terms: Terms, question: Question) -> None:
    ones = np.ones((1, len(terms.blocks)))
    fit = least_squares(ones, ones, terms)
    others = " and ".join(filter(None, [*question.covariates, question.paired]))
    if np.isnan(fit.effects).any():
        raise InputError(
            f"{question.by} cannot be told apart from {others}: they change together, so any "
            "difference could be due to either. No analysis can mend that. It needs samples of "
            f"different groups that share their {others}."
        )
    if fit.df[0] < 1:
        raise InputError(
            f"{counted(ones.size, 'sample')} are too few to allow for {others} and still measure "
            "how samples vary. Add samples, or drop a covariate."
        )
