import pytest
from hypothesis import given
from hypothesis import strategies as st

from mudflow.core.text import safe_file_name, stays_in_folder


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ("CD3+ (day 1).v2", "CD3+ (day 1).v2"),
        ("../a\\b", "_._a_b"),
        ('1:10 *?"<>|', "1_10 ______"),
        ("Con.1", "_Con.1"),
        ("control", "control"),
        ("e\N{COMBINING ACUTE ACCENT}\udcff", "é_"),
        ("é" * 200, "é" * 115),
        ("", "sample"),
    ],
)
def test_file_names(name, safe):
    assert safe_file_name(name) == safe


@given(st.text())
def test_a_safe_name_stays_in_its_folder(name):
    assert stays_in_folder(safe_file_name(name))


def test_names_that_an_earlier_release_gave_are_still_accepted():
    assert stays_in_folder("dilution 1:10")
    assert not any(map(stays_in_folder, ["", "..", "a/b", "a\\b", "a\0"]))
