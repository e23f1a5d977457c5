from dataclasses import replace

import flowio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mudflow.core.channels import parse_channel
from mudflow.core.errors import InputError
from mudflow.core.sample import Sample
from mudflow.formats import fcs_write
from mudflow.formats.fcs import read_fcs
from mudflow.formats.fcs_write import write_fcs

VALUES = np.array([[1.5, -20.0, 0.07], [300.25, 4e5, 12.34]], np.float32)
CHANNELS = tuple(map(parse_channel, ["FSC-A", "Comp-PE-A :: CD4/CD8", "Time"]))


def tube(**keywords):
    return replace(Sample.from_array("tube", CHANNELS, VALUES), keywords=keywords)


def test_flowio_reads_the_events_names_and_added_channel(tmp_path):
    write_fcs(tmp_path / "a.fcs", tube(), {"AutoLabel": np.array([0, 7])})
    read = flowio.FlowData(tmp_path / "a.fcs")
    assert read.version == "3.1"
    assert read.pnn_labels == ["FSC-A", "Comp-PE-A", "Time", "AutoLabel"]
    assert read.pns_labels[1] == "CD4/CD8"
    assert (read.text["p2r"], read.text["p4r"], read.text["fil"]) == ("400001", "8", "a.fcs")
    np.testing.assert_array_equal(read.as_array(), np.column_stack([VALUES, [0, 7]]))


def test_clock_ticks_and_floats_under_a_gain_are_stored_as_they_came(tmp_path):
    keywords = {"$DATATYPE": "F", "$P1G": "4", "$TIMESTEP": "0.01"}
    write_fcs(tmp_path / "a.fcs", tube(**keywords))
    stored = flowio.FlowData(tmp_path / "a.fcs").as_array(preprocess=False)
    assert stored[:, [0, 2]].tolist() == [[6, 7], [1201, 1234]]
    np.testing.assert_array_equal(read_fcs(tmp_path / "a.fcs").to_numpy(), VALUES)


def test_integers_are_not_decoded_twice(tmp_path):
    write_fcs(tmp_path / "a.fcs", tube(**{"$DATATYPE": "I", "$P1G": "4", "$P2E": "4,1"}))
    np.testing.assert_array_equal(flowio.FlowData(tmp_path / "a.fcs").as_array(), VALUES)


@given(st.text("ab|/\\\x0c!~^é細", min_size=1))
def test_any_keyword_value_survives(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "keyword.fcs"
    write_fcs(path, tube(NOTE=value, EMPTY=""))
    assert read_fcs(path).keywords["NOTE"] == value


def test_a_file_too_large_for_the_header_has_its_offsets_in_the_keywords(tmp_path, monkeypatch):
    monkeypatch.setattr(fcs_write, "_LARGEST_HEADER_OFFSET", 100)
    write_fcs(tmp_path / "a.fcs", tube())
    assert (tmp_path / "a.fcs").read_bytes()[26:42].split() == [b"0", b"0"]
    np.testing.assert_array_equal(read_fcs(tmp_path / "a.fcs").to_numpy(), VALUES)


def test_a_sample_without_events(tmp_path):
    write_fcs(tmp_path / "a.fcs", Sample.from_array("none", CHANNELS, VALUES[:0]))
    assert read_fcs(tmp_path / "a.fcs").to_numpy().shape == (0, 3)


def test_a_failed_write_leaves_nothing(tmp_path):
    def fail(start, stop):
        raise InputError("gone")

    channels = (parse_channel("FSC-A", top=1024),)
    with pytest.raises(InputError):
        write_fcs(tmp_path / "a.fcs", Sample("tube", channels, 5, fail))
    assert not list(tmp_path.iterdir())


def test_copies_of_real_files_keep_values_matrix_and_keywords(shared_data, tmp_path):
    copied = 0
    for path in sorted((shared_data / "fcs").rglob("*")):
        try:
            original = read_fcs(path)
        except InputError:
            continue
        write_fcs(tmp_path / "copy.fcs", original)
        copy = read_fcs(tmp_path / "copy.fcs")
        names = [[(c.name, c.marker) for c in sample.channels] for sample in (copy, original)]
        assert names[0] == names[1], path.name
        assert copy.spillover == original.spillover, path.name
        own = {k: v for k, v in original.keywords.items() if v and not k.startswith("$")}
        assert own.items() <= copy.keywords.items(), path.name
        for values in (copy.to_numpy(), flowio.FlowData(tmp_path / "copy.fcs").as_array()):
            np.testing.assert_allclose(values, original.to_numpy(), 1e-6, err_msg=path.name)
        copied += 1
    assert copied > 20


@pytest.mark.parametrize(
    ("said", "labelled", "expected"),
    [
        ({}, False, "NonDataModified"),
        ({}, True, "Appended"),
        ({"$ORIGINALITY": "DataModified"}, True, "DataModified"),
        ({"$DATATYPE": "I", "$P1G": "4"}, True, "Appended"),
        ({"$DATATYPE": "I", "$P1E": "4,1"}, True, "DataModified"),
    ],
)
def test_a_copy_says_how_it_differs_and_keeps_values_under_a_gain(
    tmp_path, said, labelled, expected
):
    first = Sample.from_array("a", (parse_channel("FL1-H"),), np.array([[1], [10]], np.float32))
    original = write_fcs(tmp_path / "a.fcs", first)
    assert "$ORIGINALITY" not in original.keywords
    keywords = {**original.keywords, "$ORIGINALITY": "Original", **said}
    extra = {"AutoLabel": np.ones(2)} if labelled else None
    write_fcs(tmp_path / "b.fcs", replace(original, keywords=keywords), extra)
    copy = flowio.FlowData(tmp_path / "b.fcs")
    assert copy.text["originality"] == expected
    assert copy.as_array(preprocess=False)[1, 0] == 10 * int(said.get("$P1G", 1))
