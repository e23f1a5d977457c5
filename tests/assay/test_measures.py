"""Measures on tubes whose counts are known exactly."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mudflow
from mudflow.assay import ASSAY_COLUMNS, load_assay

LABELS = ("CD4", "CD8", "B", "NK", "Other", "Monocytes")
LAB = """
[populations]
Lymphocytes = {}
T.parent = "Lymphocytes"
B.parent = "Lymphocytes"
NK.parent = "Lymphocytes"
Other = { parent = "Lymphocytes", optional = true }
CD4.parent = "T"
CD8.parent = "T"
[blood_counts]
Lymphs = { population = "Lymphocytes", unit = "/nL", most = 900 }
Cells = { population = "Lymphocytes", unit = "/uL" }
[measures]
ratio = { kind = "ratio", of = "CD4", per = "CD8", low = 1, high = 3 }
share = { kind = "percent", of = "T", per = "Lymphocytes", high = 50, review = { high = 95 } }
sum = { kind = "sum", of = ["T", "B", "NK"], per = "Lymphocytes", low = 90 }
count = { kind = "absolute", of = "CD4", blood_count = "Lymphs" }
cells = { kind = "absolute", of = "CD4", blood_count = "Cells" }
"""


def tube(*counts):
    codes = np.repeat(range(len(counts)), counts)
    values = np.eye(len(LABELS))[codes] + np.random.default_rng(0).normal(0, 0.02, (len(codes), 6))
    frame = pd.DataFrame(values, columns=[f"M{n}" for n in range(6)])
    return frame.assign(label=np.array(LABELS)[codes])


def trained(frame):
    study = mudflow.read_study(frame, label_column="label", scale="none")
    return mudflow.train(study, "lda", check=False)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    path = tmp_path_factory.mktemp("assay") / "lab.toml"
    path.write_text(LAB)
    return load_assay(path)


@pytest.fixture(scope="module")
def outcome_of(lab):
    model = trained(tube(*[200] * 6))

    def outcome(*counts, **info):
        result = model.gate(tube(*counts).drop(columns="label"))
        return lab.apply(replace(result, source=replace(result.source, info=info)))[1]

    return outcome


def test_flat_labels_are_summed(outcome_of):
    outcome = outcome_of(400, 200, 150, 200, 50, 500, Lymphs="2")
    assert [each.value for each in outcome.measures] == pytest.approx([2, 60, 95, 0.8, None])
    statuses = ["within range", "high", "within range", "", "not available"]
    assert [each.status for each in outcome.measures] == statuses
    assert not outcome.reasons


def test_a_missed_sum_is_technical_and_a_range_is_biology(outcome_of):
    reasons = outcome_of(400, 100, 100, 100, 300, 100).reasons
    assert [reason.kind for reason in reasons] == ["biology", "technical"]
    assert reasons[0].text == "ratio is high (4.00; expected 1 to 3)."
    assert "70.0%" in reasons[1].text


def test_a_sum_that_cannot_fail_is_not_passed(lab):
    frame = tube(200, 200, 200, 200, 0, 200)
    check = lab.apply(trained(frame).gate(frame.drop(columns="label")))[1].measure("sum")
    assert (check.value, check.status) == (None, "not available")


@given(st.integers(0, 90), st.integers(0, 90))
def test_too_few_events_never_give_a_ratio_or_a_pass(outcome_of, cd4, cd8):
    outcome = outcome_of(cd4, cd8, 100, 100, 0, 100)
    ratio = outcome.measure("ratio")
    assert ratio.value == (cd4 / cd8 if min(cd4, cd8) >= 20 else None)
    if ratio.value is None:
        assert ratio.value_text == "not quantifiable"
        assert any(reason.text.startswith("ratio") for reason in outcome.reasons)
    if ratio.outside:
        assert cd4 > 3 * cd8 if ratio.status == "high" else cd4 < cd8


def test_a_one_sided_ratio_is_still_high(outcome_of):
    ratio = outcome_of(900, 0, 100, 100, 0, 100).measure("ratio")
    assert (ratio.value, ratio.status) == (None, "high")


@pytest.mark.parametrize(
    ("info", "value", "faulty"),
    [
        ({"Lymphs": "2,5"}, 1.0, False),
        ({" LYMPHS": " 2.5 "}, 1.0, False),
        ({"Lymphs": "2,500"}, 1.0, False),
        ({"Lymphs %": "31", "Lymphs #": "2.5"}, 1.0, False),
        ({"Lymphs %": "31"}, None, False),
        ({"Lymphs": ""}, None, False),
        ({"Lymphs": "2500"}, None, True),
        ({"Lymphs": "<0.1"}, None, True),
        ({"Lymphs": "-2"}, None, True),
        ({"Cells": "2,500"}, None, True),
    ],
)
def test_blood_counts(outcome_of, info, value, faulty):
    outcome = outcome_of(400, 200, 200, 200, 0, 100, **info)
    assert outcome.measure("count").value == pytest.approx(value)
    assert outcome.measure("cells").value is None
    assert [reason.check for reason in outcome.reasons] == ["assay_input"] * faulty


def test_rows_keep_the_sheets_columns_apart(outcome_of):
    row = outcome_of(400, 200, 200, 200, 0, 100).rows("p1", {"status": "urgent"})[0]
    assert list(row) == [*ASSAY_COLUMNS, "status_2"]
    assert list(row.values())[:7] == ["p1", "ratio", 2, "", 1, 3, "within range"]
