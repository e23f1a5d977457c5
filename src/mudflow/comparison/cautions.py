"""What in an experiment's design a reader must know before believing its result."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
from scipy.special import comb

from mudflow.comparison.design import BATCH, Design, Sheet, cells_of, is_blank, typed
from mudflow.comparison.testing import LEVEL
from mudflow.core.text import listed

_DONOR = re.compile(
    r"donor|patient|subject|participant|individual|volunteer|person|mouse|animal|\bp?t?id\b"
)


def cautions(design: Design, sheet: Sheet) -> Iterator[str]:
    yield from _undeclared_donors(design, sheet)
    yield from _undeclared_batches(design, sheet)


def _other_columns(design: Design, sheet: Sheet, kind: re.Pattern[str]) -> Iterator[str]:
    for column in dict.fromkeys(column for row in sheet.values() for column in row):
        if column not in design.question.columns and kind.search(typed(column)):
            yield column


def _undeclared_donors(design: Design, sheet: Sheet) -> Iterator[str]:
    if design.question.donor:
        return
    groups = [design.levels[group] for group in design.groups]
    for column in _other_columns(design, sheet, _DONOR):
        cells = zip(cells_of(sheet, column), groups, strict=True)
        named = [(donor, group) for donor, group in cells if not is_blank(donor)]
        times = Counter(donor for donor, _ in named)
        if len(times) > 1 and (repeated := [donor for donor, count in times.items() if count > 1]):
            across = len(set(named)) > len(times)
            yield (
                f"{column} {listed(repeated, 4)} is repeated, but the samples were taken as "
                "independent. "
                + (
                    f"Declare {column} as paired, or real effects can be missed."
                    if across
                    else f"Declare {column} as replicates: until then, the p values are too small."
                )
            )
            return
    rests = [
        tuple(word for word in _words(name) if word not in _words(group))
        for name, group in zip(sheet, groups, strict=True)
    ]
    # Mouse 1 of one group is not mouse 1 of another, so a bare number says nothing.
    telling = [words for words in zip(*rests, strict=False) if len(set(words)) > 1]
    if min(Counter(rests).values()) > 1 and not all(w.isdigit() for ws in telling for w in ws):
        first, second = [n for n, rest in zip(sheet, rests, strict=True) if rest == rests[0]][:2]
        yield (
            f"Names such as {first} and {second} differ only by {design.question.by}. If they are "
            "from one donor, add a donor column to the sample sheet and declare it as paired."
        )


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _undeclared_batches(design: Design, sheet: Sheet) -> Iterator[str]:
    groups = design.groups[design.units].tolist()
    for column in _other_columns(design, sheet, BATCH):
        cells = cells_of(sheet, column)
        if len(set(zip(cells, groups, strict=True))) == len(set(cells)) < len(cells):
            yield (
                f"No {column} holds more than one group of {design.question.by}, so any "
                f"difference could be due to {column} instead."
            )


def small_study(design: Design) -> str:
    """What so few can establish, if no test without assumptions could reach significance."""
    if design.trend:
        return ""
    sizes = np.bincount(design.groups)
    fewest, paired = int(sizes[1:].min()), design.question.paired
    ways = 2.0 ** min(fewest, sizes[0]) if paired else comb(fewest + sizes[0], fewest)
    if 2 / ways < LEVEL:
        return ""
    size = f"{min(fewest, sizes[0])} donors" if paired else f"groups of {sizes[0]} and {fewest}"
    return (
        f"With {size}, only a large and consistent change can be shown, and only by assuming "
        "normal variation on a log scale: a rank test could not give a p value below "
        f"{2 / ways:.2g}. The study cannot show that anything is unchanged, nor how many donors "
        "respond. Read the intervals, and confirm a hit in new donors."
    )
