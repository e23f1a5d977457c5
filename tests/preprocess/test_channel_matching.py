import numpy as np
import pytest
from support.tubes import exported, gates_rightly, tube, workspace

import mudflow
from mudflow.core.channels import parse_channel
from mudflow.core.errors import ChannelError, InputError
from mudflow.preprocess.markers import same_marker
from mudflow.preprocess.matching import counterpart


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return mudflow.train(
        mudflow.read_study(workspace(tmp_path_factory.mktemp("w"), [tube(seed=1)]))
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("CD3", "cd3"),
        ("CD3", "CD3 FITC"),
        ("CD3", "FITC-A"),
        ("CD3", ""),
        ("CD3", "anti-CD3_AF488"),
        ("CD3", "CD3e PerCP-Cy5.5"),
        ("CD45", "89Y_CD45"),
        ("CD19", "Nd142Di CD19"),
        ("HLA-DR", "HLADR BV605"),
        ("IFNg", "IFN-\N{GREEK SMALL LETTER GAMMA}"),
        ("TNFa", "TNF alpha"),
        ("Live/Dead", "Viability"),
    ],
)
def test_spellings_of_one_marker(ours, theirs):
    assert same_marker(parse_channel("FITC-A", ours), parse_channel("FITC-A", theirs))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("CD3", "CD38"),
        ("CD3 FITC", "CD4 FITC"),
        ("CD45", "CD45 RA"),
        ("CD45RA", "CD45RO"),
        ("CD11b", "CD11c"),
        ("CD123", "CD127"),
        ("CD117", "CD3"),
        ("CD20+CD4", "CD20"),
        ("B220", "CD3"),
        ("Ly6C", "Ly6G"),
        ("IL-17A", "IL-17F"),
    ],
)
def test_different_markers(ours, theirs):
    assert not same_marker(parse_channel("FITC-A", ours), parse_channel("FITC-A", theirs))


def test_order_case_and_extra_channels_do_not_matter(model):
    table = exported().iloc[:, ::-1].set_axis(["comp-pe.a :: cd19 PE", "Comp-FITC-A"], axis=1)
    assert gates_rightly(model.gate(table.assign(extra=1.5)))


def test_columns_named_after_markers(model):
    table = exported().set_axis(["cd3", "CD19"], axis=1)
    assert gates_rightly(model.gate(table, compensation="none"))


def test_a_missing_channel_lists_both_sides(model):
    renamed = exported().set_axis(["Comp-BB515-A", "Comp-PerCP-A"], axis=1)
    with pytest.raises(ChannelError) as error:
        model.gate(renamed)
    for part in ("CD3 (FITC-A) is missing", "Needed: CD3 (FITC-A), CD19", "Found:  BB515-A"):
        assert part in str(error.value)
    assert "channel_map={" in str(error.value)
    assert gates_rightly(model.gate(renamed, channel_map={"FITC-A": "BB515-A", "CD19": "PerCP-A"}))


def test_a_marker_is_followed_to_another_detector(model):
    moved = exported().set_axis(["Comp-BB515-A :: CD3", "Comp-PE-A :: CD19"], axis=1)
    assert gates_rightly(model.gate(moved.assign(**{"Comp-FITC-A": 0.5})))
    swapped = model.gate(tube(markers=("CD19", "CD3")))
    assert np.array_equal(swapped.mask("T"), model.gate(tube()).mask("B"))


def test_a_height_does_not_stand_in_for_an_area():
    found = counterpart(parse_channel("FITC-A", "CD3"), [parse_channel("BB515-H", "CD3")])
    assert found == "CD3 (FITC-A) is missing (is it CD3 (BB515-H)?)"


def test_a_detector_with_another_marker_is_refused_until_mapped(model):
    other = tube(markers=("T3", "CD19"))
    with pytest.raises(ChannelError, match="FITC-A carries T3, not CD3"):
        model.gate(other)
    assert gates_rightly(model.gate(other, channel_map={"CD3": "T3"}))


def test_transformed_values_are_not_transformed_again(model):
    with pytest.raises(InputError, match="another scale"):
        model.gate(np.arcsinh(exported() / 150))


def test_a_workspace_of_two_panels_asks_for_a_group(tmp_path):
    path = workspace(tmp_path, [tube(seed=1), tube(seed=2, markers=("CD14", "CD16"))])
    with pytest.raises(ChannelError, match="`group`"):
        mudflow.train(mudflow.read_study(path))
