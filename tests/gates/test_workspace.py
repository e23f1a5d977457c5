"""Small workspaces whose right answer can be worked out by hand."""

import numpy as np
import pytest
from support.gate_files import (
    boolean,
    dimension,
    gate_in_workspace,
    matrix,
    population,
    range_gate,
    scale,
    tag,
    vertices,
    workspace_sample,
    write_workspace,
)

from mudflow.core.errors import InputError
from mudflow.formats.flowjo.read import read_workspace

LINE = {"X": [0, 10, 20, 30]}
XY = dimension("X") + dimension("Y")
# The dyes are (100, 0) and (0, 100). Half of the first spills into the second detector.
SPILLED, SPILL = {"A": [100, 0], "B": [50, 100]}, [[1, 0.5], [0, 1]]


def both(kind, **attributes):
    return [scale(kind, name, **attributes) for name in "XY"]


def test_polygon_edges_are_straight_on_the_displayed_axes(tmp_path):
    gate = population("P", "PolygonGate", XY, vertices((1, 1), (1e4, 1), (1, 1e4)))
    columns = {"X": [90, 110, 2], "Y": [90, 110, 4000]}
    found = gate_in_workspace(tmp_path, columns, gate, scales=both("log", offset=1, decades=4))
    assert found == {"P": [0, 2]}


def test_off_scale_events_are_gated_where_they_pile_up(tmp_path):
    gates = (
        population("P", "PolygonGate", XY, vertices((-5, 10), (50, 10), (50, 60), (-5, 60))),
        range_gate("low", "X", -5, 50),
        range_gate("high", "X", 50, 105),
    )
    columns = {"X": [-900, 20, 900], "Y": [30, 30, 30]}
    found = gate_in_workspace(tmp_path, columns, *gates, scales=both("linear", maxRange=100))
    assert found == {"P": [0, 1], "low": [0, 1], "high": [2]}


@pytest.mark.parametrize(
    ("foci", "edge", "inside"),
    [
        ([(128, 88), (128, 168)], [(128, 78), (128, 178), (98, 128), (158, 128)], [0, 1]),
        ([(88, 128), (168, 128)], [(78, 128), (178, 128), (128, 98), (128, 158)], [0, 2]),
        ([(128, 128), (128, 128)], [(78, 128), (178, 128), (128, 78), (128, 178)], [0, 1, 2]),
    ],
)
def test_an_ellipse_is_placed_in_display_units(tmp_path, foci, edge, inside):
    outline = tag("g:foci", vertices(*foci)) + tag("g:edge", vertices(*edge))
    gate = population("E", "EllipsoidGate", XY, outline, below=[range_gate("all", "X")])
    shown = np.array([(128, 128), (128, 175), (175, 128), (170, 170)]) / 256
    columns = dict(zip("XY", (10 ** (4 * shown)).T, strict=True))
    found = gate_in_workspace(tmp_path, columns, gate, scales=both("log", offset=1, decades=4))
    assert found == {"E": inside, "E/all": inside}


def test_curly_quadrants_bend_right_and_up_and_share_out_every_event(tmp_path):
    sides = {"-": {"high": 55}, "+": {"low": 55}}
    gates = [
        population(x + y, "CurlyQuad", dimension("X", **sides[x]), dimension("Y", **sides[y]))
        for x in sides
        for y in sides
    ]
    x, y = np.random.default_rng(0).uniform(-20, 280, (2, 3000))
    found = gate_in_workspace(
        tmp_path, {"X": x, "Y": y}, *gates, scales=both("linear", minRange=0, maxRange=255)
    )
    x, y = np.clip(x, 0, 255) - 55, np.clip(y, 0, 255) - 55
    right, up = x > 0.001 * np.maximum(y, 0) ** 2, y > 0.001 * np.maximum(x, 0) ** 2
    assert sorted(event for events in found.values() for event in events) == list(range(3000))
    for name, events in found.items():
        expected = np.flatnonzero((right == (name[0] == "+")) & (up == (name[1] == "+")))
        assert len(set(events) ^ set(expected)) <= 1
    assert "'-+' is a curly" in read_workspace(tmp_path / "gates.wsp").samples[0].gating.notes[1]


@pytest.mark.parametrize(
    ("kind", "shape"),
    [
        ("RectangleGate", dimension("X", 90, 110) + dimension("Y", 90, 110)),
        ("PolygonGate", XY + vertices((90, 90), (110, 90), (100, 120))),
    ],
)
def test_a_magnetic_gate_lies_where_it_moved_to(tmp_path, kind, shape):
    gate = population("M", kind, shape).replace("eventsI", 'adjustX="20" adjustY="30" eventsI')
    columns = {"X": [100, 140, 140, 120], "Y": [100, 40, 160, 70]}
    scales = both("linear", minRange=0, maxRange=512)
    assert gate_in_workspace(tmp_path, columns, gate, scales=scales) == {"M": [1]}


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "linear", "minRange": 0, "maxRange": 1000},
        {"kind": "logicle", "T": 1000, "W": 0.5, "M": 3, "A": 0},
        {"kind": "fasinh", "T": 1000, "M": 3, "A": 0},
        {"kind": "biex", "maxRange": 1000, "width": -10, "pos": 3, "neg": 0},
    ],
)
def test_gains_change_no_count_of_a_workspace(tmp_path, settings):
    columns = dict(zip("XY", np.random.default_rng(0).uniform(0, 1000, (2, 2000)), strict=True))
    axes = dimension("Comp-X") + dimension("Comp-Y")
    gates = [
        range_gate("raw", "X", 200, 600),
        population("mixed", "PolygonGate", axes, vertices((20, 50), (700, 90), (300, 800))),
    ]
    options = {
        "scales": [scale(name=name, **settings) for name in ("X", "Comp-X", "Comp-Y")],
        "extra": matrix("XY", "XY", [(1, 0.3), (0.1, 1)]),
    }
    plain = gate_in_workspace(tmp_path, columns, *gates, **options)
    gains = {"$P1G": 2, "$P2G": 0.25}
    assert gate_in_workspace(tmp_path, columns, *gates, keywords=gains, **options) == plain
    assert all(200 < len(events) < 1800 for events in plain.values())


def test_booleans_inverted_gates_and_awkward_names(tmp_path):
    found = gate_in_workspace(
        tmp_path,
        LINE,
        boolean("AndNode", "both", "CD4/8/.", "not top"),
        boolean("NotNode", "not top", "top"),
        boolean("OrNode", "either", "top", "outside"),
        boolean("OrNode", "broken", "top", "deleted"),
        range_gate("CD4/8", "X", 10, below=[range_gate(".", "X", 20)]),
        range_gate("top", "X", 30),
        range_gate("top", "X", 20),
        range_gate("outside", "X", 5, inside=0),
    )
    assert (found["both"], found["either"], found["top (2)"]) == ([2], [0, 3], [2, 3])
    assert "'deleted', which this sample does not have" in found["broken"]


@pytest.mark.parametrize(("prefix", "suffix"), [("Comp-", ""), ("<", ">"), ("", "_c"), ("x.", "")])
def test_only_axes_with_the_matrixs_prefix_are_compensated(tmp_path, prefix, suffix):
    gates = range_gate("comp", f"{prefix}B{suffix}", 25), range_gate("raw", "B", 25)
    extra = matrix("AB", "AB", SPILL, prefix, suffix)
    assert gate_in_workspace(tmp_path, SPILLED, *gates, extra=extra) == {"comp": [1], "raw": [0, 1]}


def test_a_slash_in_a_channel_name_is_an_underscore_in_the_workspace(tmp_path):
    columns = {"530/30-A": SPILLED["A"], "B/2": SPILLED["B"]}
    extra = matrix(["530_30-A", "B_2"], ["530_30-A", "B_2"], SPILL)
    found = gate_in_workspace(tmp_path, columns, range_gate("B", "Comp-B_2", 25), extra=extra)
    assert found == {"B": [1]}


@pytest.mark.parametrize("method", ["OLS", "WLS"])
def test_a_spectral_matrix_is_unmixed_only_by_least_squares(tmp_path, method):
    rows = [[1, 0.5, 0.5], [0, 1, 0.2]]
    extra = matrix(["FITC", "PE"], "ABC", rows, spectral=1, weightOptAlgorithmType=method)
    gates = range_gate("PE", "Comp-PE", 99, 101), range_gate("raw", "A", 50)
    found = gate_in_workspace(tmp_path, SPILLED | {"C": [50, 20]}, *gates, extra=extra)
    assert found["raw"] == [0]
    assert found["PE"] == [1] if method == "OLS" else "'WLS'" in found["PE"]


def test_a_compensated_axis_never_falls_back_on_raw_values(tmp_path):
    found = gate_in_workspace(tmp_path, SPILLED, range_gate("B", "Comp-B", 25))
    assert "no matrix for 'Comp-B'" in found["B"]


def test_a_biex_with_no_width_still_gates(tmp_path):
    biex = scale("biex", "X", maxRange=262144, width=0, pos=4.42, neg=0)
    found = gate_in_workspace(tmp_path, LINE, range_gate("R", "X", 10, 30), scales=[biex])
    assert found == {"R": [1, 2]}


def test_an_unknown_scale_or_gate_stops_only_what_uses_it(tmp_path):
    gates = range_gate("X", "X", 20), range_gate("Y", "Y", 0), population("S", "SpiderGate")
    found = gate_in_workspace(
        tmp_path, LINE | {"Y": [1] * 4}, *gates, scales=[scale("miltenyi", "Y")]
    )
    assert found["X"] == [2, 3]
    assert "'miltenyi' scale" in found["Y"]
    assert "'SpiderGate'" in found["S"]


@pytest.mark.parametrize(("timestep", "gain"), [(0.01, 1), (0.01, 0.01), (1, 0.01), (50, 0.01)])
def test_time_gates_follow_the_workspaces_gain(tmp_path, timestep, gain):
    found = gate_in_workspace(
        tmp_path,
        {"Time": [50, 150, 250, 350]},
        range_gate("T", "Time", 1, 3),
        keywords={"$TIMESTEP": timestep},
        scales=[scale("linear", "Time", minRange=0, maxRange=4, __gain=gain)],
    )
    assert found == {"T": [1, 2]}


def derived(kind, **attributes):
    return tag("DerivedParameters", tag("DerivedParameter", name="K", type=kind, **attributes))


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("J,K\n9,0\n9,2\n9,1\n9,2\n", [1, 3]),
        ('\ufeff"K"\r\n2\r\n0\r\n2\r\n0\r\n\r\n', [0, 2]),
        ("first,second\n2,0\n2,0\n2,0\n0,2\n", [3]),
        ("J;K\n9;2\n9;0\n9;0\n9;2\n;\n", [0, 3]),
        ("J,K\n0,2\n", None),
        ("J,K\n0,B\n0,T\n0,T\n0,T\n", None),
    ],
)
def test_a_population_on_a_parameter_from_a_moved_csv_file(tmp_path, table, expected):
    (tmp_path / "plugin").mkdir()
    (tmp_path / "plugin" / "my labels.csv").write_bytes(table.encode())
    extra = derived("importCsv", importFile="file:/C:/old/my%20labels.csv", columnIndex=1)
    gates = range_gate("two", "K", 1.5, 2.5), range_gate("X", "X", 30)
    found = gate_in_workspace(tmp_path, LINE, *gates, extra=extra)
    assert found["X"] == [3]
    assert found["two"] == expected if expected else "no channel 'K'" in found["two"]


def test_event_numbers_are_derived_and_formulas_are_not(tmp_path):
    gate = range_gate("K", "K", 2.5)
    assert gate_in_workspace(tmp_path, LINE, gate, extra=derived("eventNumber")) == {"K": [2, 3]}
    assert "formula" in gate_in_workspace(tmp_path, LINE, gate, extra=derived("formula"))["K"]


@pytest.mark.parametrize(
    ("name", "in_group", "reason"),
    [
        ("Donor1_CD25FMO_003.fcs", False, "FMO"),
        ("un-stained.fcs", False, "unstained"),
        ("Compensation Controls_PE Stained Control.fcs", False, "compensation control"),
        ("tube 7.fcs", True, "Compensation group"),
        ("donor1_compensated.fcs", True, None),
        ("INF052_00_Ctrl.fcs", False, None),
        ("healthy control stained.fcs", False, None),
    ],
)
def test_controls_are_told_from_samples(tmp_path, name, in_group, reason):
    groups = {"All Samples": [1], "Compensation": [1] * in_group}
    path = write_workspace(tmp_path / "w.wsp", workspace_sample(name, {}), groups=groups)
    [sample] = read_workspace(path).samples
    assert sample.groups == ("All Samples", "Compensation")[: 1 + in_group]
    assert reason in sample.control if reason else sample.control is None


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jo", b"\0\1", "FlowJo 9.*Open it in FlowJo 10"),
        ("a.xml", b'<Workspace version="3.0"><SampleList/></Workspace>', "FlowJo 9"),
        ("a.wsp", b'<Workspace version="1.6" flowJoVersion="7.5.5"><g:x>', "FlowJo 7.*FlowJo 10"),
        ("a.flowjo", b"PK\3\4", "FlowJo 11.*export each population"),
        ("a.wsp", b"PK\3\4", "zip archive"),
        ("a.wsp", b"", "damaged"),
        ("a.wsp", b"<html/>", "not a FlowJo workspace"),
        ("a.wspt", b'<Workspace version="20.0"/>', "no samples"),
    ],
)
def test_other_files_get_a_way_forward(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_workspace(tmp_path / name)


def test_limits_are_stated(tmp_path):
    nested = ""
    for _ in range(65):
        nested = range_gate("R", "X", below=[nested])
    for gates, message in [([nested], "limit of 64"), ([range_gate("R", "X")] * 5001, "5,000")]:
        with pytest.raises(InputError, match=message):
            read_workspace(write_workspace(tmp_path / "w.wsp", workspace_sample("a", {}, gates)))
    with (tmp_path / "huge.wsp").open("wb") as file:
        file.truncate(1025 * 2**20)
    with pytest.raises(InputError, match="limit is 1,024 MB"):
        read_workspace(tmp_path / "huge.wsp")
