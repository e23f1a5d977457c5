"""`review.csv`: a row per file."""

from collections.abc import Mapping

from mudflow.core.tables import Cell
from mudflow.core.text import unique_names
from mudflow.result_store.records import Record
from mudflow.signoff.history import Approval

REVIEW_FILE = "review.csv"
SIGN_OFF_COLUMNS = ("corrections", "approval", "approved_by", "approved_at")
CUT_COLUMN = "percent_cut_as_unsteady"
REVIEW_COLUMNS = (
    "sample",
    "verdict",
    "reasons",
    "technical",
    "biology",
    *SIGN_OFF_COLUMNS,
    CUT_COLUMN,
)


def review_row(record: Record, approval: Approval | None) -> dict[str, Cell]:
    """`reasons` has the sentences. `technical` and `biology` name the checks, to filter on."""
    review = record.review
    checks = (
        "; ".join(dict.fromkeys(each.check for each in review.reasons if each.kind == kind))
        for kind in ("technical", "biology")
    )
    sentences = " ".join(each.text for each in review.reasons)
    signed = sign_off_cells(len(record.edits), approval)
    cells = [record.name, review.verdict, sentences, *checks, *signed, f"{record.percent_cut:.2f}"]
    return _row(cells, record.info)


def sign_off_cells(edits: int, approval: Approval | None) -> list[str]:
    if approval is None:
        return [str(edits), "", "", ""]
    return [str(edits), "stale" if approval.stale else "approved", approval.reviewer, approval.time]


def failed_row(name: str, message: str, info: Mapping[str, str]) -> dict[str, Cell]:
    cells = [name, "failed", " ".join(message.splitlines()), "not_gated"]
    return _row(cells + [""] * (len(REVIEW_COLUMNS) - len(cells)), info)


def _row(cells: list[str], info: Mapping[str, str]) -> dict[str, Cell]:
    names = (*REVIEW_COLUMNS, *unique_names(info, REVIEW_COLUMNS))
    return dict(zip(names, (*cells, *info.values()), strict=True))
