"""`review.csv`: a row per file."""

from collections.abc import Mapping

from mudflow.core.text import unique_names
from mudflow.output.tables import Cell
from mudflow.review.verdict import Review

REVIEW_FILE = "review.csv"
REVIEW_COLUMNS = ("sample", "verdict", "reasons", "technical", "biology")


def review_row(name: str, review: Review, info: Mapping[str, str]) -> dict[str, Cell]:
    """`reasons` has the sentences. `technical` and `biology` name the checks, to filter on."""
    checks = (
        "; ".join(dict.fromkeys(each.check for each in review.reasons if each.kind == kind))
        for kind in ("technical", "biology")
    )
    sentences = " ".join(each.text for each in review.reasons)
    return _row([name, review.verdict, sentences, *checks], info)


def failed_row(name: str, message: str, info: Mapping[str, str]) -> dict[str, Cell]:
    return _row([name, "failed", " ".join(message.splitlines()), "not_gated", ""], info)


def _row(cells: list[str], info: Mapping[str, str]) -> dict[str, Cell]:
    names = (*REVIEW_COLUMNS, *unique_names(info, REVIEW_COLUMNS))
    return dict(zip(names, (*cells, *info.values()), strict=True))
