"""What is refused, and what is noticed."""

import pytest

from mudflow.comparison.cautions import cautions, small_study
from mudflow.comparison.design import Question, design_of
from mudflow.core.errors import InputError


def sheet(names=None, **columns):
    rows = [
        dict(zip(columns, map(str, r), strict=True)) for r in zip(*columns.values(), strict=True)
    ]
    return dict(zip(names or [f"s{at}" for at in range(len(rows))], rows, strict=True))


@pytest.mark.parametrize(
    ("question", "columns", "reason"),
    [
        (Question("g"), {"g": "aaab"}, "g = b has only one sample"),
        (Question("g"), {"g": "aaAA"}, "nothing to compare"),
        (Question("g", "c"), {"g": "aabb"}, "one of: a, b"),
        (Question("g"), {"g": [1, 10, "1,000"] * 2}, "thousands or decimals"),
        (Question("g", covariates=("b",)), {"g": "aaabbb", "b": "xxxyyy"}, "cannot be told apart"),
        (Question("g", covariates=("b",)), {"g": "aabb", "b": "xy?y"}, "empty for s2"),
        (Question("g", covariates=("b",)), {"g": "aabb", "b": "xyyz"}, "too few to allow"),
        (Question("g", paired="d"), {"g": "ababa", "d": "xxyyz"}, r"z \(only a\) has no partner"),
        (Question("g", paired="d"), {"g": "aabb", "d": "wxyz"}, "none has a partner"),
        (Question("g", replicates="d"), {"g": "abab", "d": "xxyy"}, "in several groups"),
        (Question("g", replicates="d"), {"g": "aabb", "d": "xxyy"}, "only one d"),
    ],
)
def test_what_cannot_be_answered_is_refused(question, columns, reason):
    with pytest.raises(InputError, match=reason):
        design_of(sheet(**columns), question)


def test_the_control_is_the_reference_and_spelling_makes_no_group():
    design = design_of(sheet(g=["Anti-CD3", "unstim", "anti-cd3 ", "Unstim"]), Question("g"))
    assert design.levels == ("unstim", "Anti-CD3")


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        ({"Patient ID": "xyxy"}, "Declare Patient ID as paired"),
        ({"mouse": "xxyy"}, "p values are too small"),
        ({"run_date": "xxyy"}, "due to run_date instead"),
        ({"names": ["ann_a", "bob_a", "ann_b", "bob_b"]}, "ann_a and ann_b differ only by g"),
        ({"names": ["a_1", "a_2", "b_1", "b_2"], "donor": "wxyz", "batch": "xyxy"}, None),
    ],
)
def test_undeclared_donors_and_batches_are_noticed(columns, said):
    rows = sheet(g="aabb", **columns)
    found = list(cautions(design_of(rows, Question("g")), rows))
    assert [said in each for each in found] == [True] * bool(said)


def test_few_donors_are_said_to_prove_little():
    def said(donors):
        rows = sheet(g="ab" * donors, d=[at // 2 for at in range(2 * donors)])
        return small_study(design_of(rows, Question("g", paired="d")))

    assert "below 0.25" in said(3)
    assert not said(6)
