"""Percentages, ratios, sum checks and absolute counts, against their reference ranges."""

import math
import re
from collections.abc import Mapping
from typing import Literal

import numpy as np
from msgspec.structs import replace

from mudflow.assay.definition import BloodCountRule, Limits, MeasureRule, as_names
from mudflow.assay.outcome import Measure, Status
from mudflow.assay.tube import Tube
from mudflow.core.channels import name_key
from mudflow.core.text import counted, listed
from mudflow.core.verdict import Reason

_NO_COUNT = ("", "-", "na", "n/a", "nan")
_NUMBER = re.compile(r"\d{1,12}([.,]\d*)?|[.,]\d+", re.ASCII)
_COULD_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class _Unavailable(Exception):
    """A measure cannot be given. `faulty` if that is a fault that someone can put right."""

    def __init__(self, detail: str, faulty: bool = False) -> None:
        super().__init__(detail)
        self.faulty = faulty


def take_measure(
    tube: Tube, name: str, rule: MeasureRule, doubts: Mapping[str, str]
) -> tuple[Measure, Reason | None]:
    """`doubts` says, of some populations, why their counts cannot be trusted."""
    count_rule = tube.assay.blood_counts.get(rule.blood_count)
    unit = count_rule.unit if count_rule else "" if rule.kind == "ratio" else "%"
    blank = Measure(name, None, unit, rule.low, rule.high)
    of, per = as_names(rule.of), as_names(count_rule.population if count_rule else rule.per)
    if doubt := next((doubts[each] for each in (*of, *per) if each in doubts), ""):
        return replace(blank, status="not quantifiable", detail=doubt), None
    limits = rule if rule.review is True else rule.review or Limits()
    try:
        factor = 1.0 if rule.kind == "ratio" else 100.0
        if count_rule:
            factor = _blood_count(tube.result.source.info, rule.blood_count, count_rule)
        part, whole = _counts(tube, rule, of, per)
    except _Unavailable as problem:
        reason = Reason("technical", "assay_input", str(problem)) if problem.faulty else None
        return replace(blank, status="not available", detail=str(problem)), reason

    fewest = rule.fewest_events or tube.assay.fewest_events
    # A count under the limit is only known to lie between none and the limit.
    least = factor * (part if part >= fewest else 0) / max(whole, fewest)
    most = factor * max(part, fewest) / whole if whole >= fewest else math.inf
    if whole < fewest and rule.kind != "ratio":
        least = 0.0
    detail = f"{part:,} {'to' if rule.kind == 'ratio' else 'of'} {counted(whole, 'event')}"
    status = _status(least, most, rule)
    if min(part, whole) >= fewest:
        measure = replace(blank, value=least, status=status, detail=detail)
    else:
        measure = replace(
            blank,
            status=status if status in ("low", "high") else "not quantifiable",
            detail=f"{detail}, and each side needs {fewest}",
        )
    return measure, _reason(measure, rule, limits, _status(least, most, limits))


def _status(least: float, most: float, limits: Limits) -> Status:
    low = -math.inf if limits.low is None else limits.low
    high = math.inf if limits.high is None else limits.high
    if limits.low is None and limits.high is None:
        return ""
    if most < low or least > high:
        return "low" if most < low else "high"
    return "within range" if low <= least and most <= high else "not quantifiable"


def _reason(measure: Measure, rule: MeasureRule, limits: Limits, status: Status) -> Reason | None:
    if status == "not quantifiable":
        text = f"{measure.name} is not quantifiable: {measure.detail}."
        return Reason("technical", "not_quantifiable", text)
    if status not in ("low", "high"):
        return None
    found = measure.detail.partition(", and")[0] if measure.value is None else measure.value_text
    expected, reviewed = measure.range_text, replace(measure, low=limits.low, high=limits.high)
    if reviewed.range_text != expected:
        side, limit = ("under", limits.low) if status == "low" else ("over", limits.high)
        beyond = f"reviewed if {side} {measure.with_unit(f'{limit:g}')}"
        expected = f"{expected}, {beyond}" if expected else reviewed.range_text
    meaning = f": {rule.meaning.rstrip('.')}" if rule.meaning else ""
    kind: Literal["technical", "biology"] = "technical" if rule.kind == "sum" else "biology"
    text = f"{measure.name} is {status} ({found}; expected {expected}){meaning}."
    return Reason(kind, "sum_check" if rule.kind == "sum" else "reference_range", text)


def _counts(
    tube: Tube, rule: MeasureRule, of: tuple[str, ...], per: tuple[str, ...]
) -> tuple[int, int]:
    if lacking := [name for name in (*of, *per) if not tube.has([name])]:
        raise _Unavailable(f"The model does not gate {listed(lacking)}.")
    parts, whole = [tube.mask(of)], tube.mask(per)
    if rule.kind == "sum":
        trained = tube.binding.in_training
        if np.array_equal(sum(trained([name]).astype(int) for name in of), trained(per)):
            raise _Unavailable(
                f"In the training labels, {listed(per)} are just the sum of these, "
                "so the check could not fail."
            )
        # An event in two of the parts counts twice: that is one of the faults to be caught.
        parts = [tube.mask([name]) for name in of]
    if rule.positive_for:
        controls, place = tube.controls[rule.positive_for], tube.binding.markers[rule.positive_for]
        if controls.problem:
            raise _Unavailable(controls.problem, rule.review is not False and not controls.failed)
        parts = [tube.values([place], np.flatnonzero(part)) >= controls.cut for part in parts]
    return sum(int(np.count_nonzero(part)) for part in parts), int(np.count_nonzero(whole))


def _blood_count(info: Mapping[str, str], name: str, rule: BloodCountRule) -> float:
    spellings = (*as_names(rule.called), name)
    columns = [column for each in spellings for column in info if _key(column) == _key(each)]
    if not columns:
        raise _Unavailable(f"It needs a sample-sheet column {name!r}, in {rule.unit}.")
    text = info[columns[0]].strip()
    if text.casefold() in _NO_COUNT:
        raise _Unavailable(f"The sample sheet gives no {columns[0]!r} for this sample.")
    found = f"The sample sheet gives {columns[0]!r} as {text[:30]!r}"
    if not _NUMBER.fullmatch(text):
        raise _Unavailable(f"{found}. Give a plain number, in {rule.unit}.", True)
    value = float(text.replace(",", "."))
    if _COULD_BE_THOUSANDS.fullmatch(text) and 1000 * value <= rule.most:
        advice = "Write it with no thousands mark, or with fewer decimals."
        raise _Unavailable(f"{found}, which could be a decimal or thousands. {advice}", True)
    if value > rule.most:
        raise _Unavailable(f"{found}, which is over {rule.most:g}. Give it in {rule.unit}.", True)
    return value


def _key(column: str) -> str:
    """A blood count lists `Lymphocytes %` beside `Lymphocytes`."""
    return name_key(column.replace("%", "percent"))
