"""Gates and events in the files that users bring besides `.wsp`, `.fcs` and `.csv`."""

import zipfile

import numpy as np
import pytest
from support.fcs_bytes import fcs_bytes
from support.gate_files import (
    NAMESPACES,
    channel,
    coordinates,
    dimension,
    events_by_name,
    population,
    range_gate,
    sample_of,
    scale,
    tag,
    vertices,
    workspace_sample,
    write_gatingml,
    write_tube,
    write_workspace,
)

import mudflow
from mudflow.core.errors import InputError
from mudflow.formats.gatingml import read_gatingml
from mudflow.study.inspection import inspect_files

RAMP = {"X-A": np.arange(100.0)}


def counts(*inputs, **options):
    found, _ = inspect_files(list(inputs), **options)
    return {each.source.name: [count.count for count in each.counts] for each in found}


def study_in(folder, name):
    entry = workspace_sample(
        "a.fcs", write_tube(folder / "a.fcs", RAMP), [range_gate("A", "X-A", 70)]
    )
    return write_workspace(folder / name, entry)


def test_a_workspace_saved_as_xml(tmp_path):
    workspace = study_in(tmp_path, "w.xml")
    (tmp_path / "notes.txt").write_text("Stained on Monday")
    (tmp_path / "settings.xml").write_text("<settings/>")
    assert counts(workspace) == counts(tmp_path) == {"a": [30]}
    assert counts(tmp_path / "a.fcs", gates=workspace) == {"a": [30]}


def archive_of(folder, **extra):
    study_in(folder / "source", "w.wsp")
    (folder / "lab").mkdir()
    with zipfile.ZipFile(folder / "lab/s.acs", "w") as archive:
        for path in (folder / "source").iterdir():
            archive.write(path, f"data/{path.name}")
        for name, text in extra.items():
            archive.writestr(name, text)
    return folder / "lab/s.acs"


def test_an_archive_is_unpacked_once_and_nothing_is_replaced(tmp_path):
    archive = archive_of(tmp_path)
    assert counts(archive) == counts(archive) == counts(archive.parent) == {"a": [30]}
    assert counts(tmp_path / "source/a.fcs", gates=archive) == {"a": [30]}
    (edited := tmp_path / "lab/s_acs/data/w.wsp").write_text("edited")
    with pytest.raises(InputError, match=r"differs from s\.acs"):
        counts(archive)
    assert edited.read_text() == "edited"


def test_an_archive_cannot_write_outside_its_folder(tmp_path):
    with pytest.raises(InputError, match="leads out"):
        counts(archive_of(tmp_path, **{"../out.csv": "x"}))
    assert [path.name for path in (tmp_path / "lab").iterdir()] == ["s.acs"]


def template(path, groups, scales=()):
    nodes = (tag("GroupNode", tag("Subpopulations", gate), name=n) for n, gate in groups.items())
    store = tag("TransformStore", tag("MatrixID", tag("Transforms", *scales)))
    content = tag("Cytometers", tag("Cytometer", store)) + tag("Groups", *nodes)
    path.write_text(f'<Workspace flowJoVersion="10.10.0" {NAMESPACES}>{content}</Workspace>')
    return path


def test_a_template_gates_the_files_named_with_it_on_its_own_scales(tmp_path):
    values = np.array([(200, 20), (50, 600), (50, 100)]) @ np.array([(1, 0.5), (0, 1)])
    columns = dict(zip("XY", values.T, strict=True))
    write_tube(tmp_path / "a.fcs", columns, {"SPILL": "2,X,Y,1,0.5,0,1"})
    # The second event is outside only if the edges are straight on logarithmic axes.
    corners = vertices((1, 10_000), (1000, 10), (1, 10))
    gate = population("P", "PolygonGate", dimension("Comp-X"), dimension("Comp-Y"), corners)
    scales = [scale("log", name, offset=1, decades=5) for name in ("Comp-X", "Comp-Y")]
    path = template(tmp_path / "t.wspt", {"All Samples": gate}, scales)
    [each] = mudflow.read_study([path, tmp_path / "a.fcs"]).samples
    assert each.labelled().masks["P",].tolist() == [True, False, True]
    with pytest.raises(InputError, match="Name the FCS files"):
        counts(path)
    with pytest.raises(InputError, match="on which scale Comp-X"):
        counts(template(path, {"All Samples": gate}), tmp_path / "a.fcs")


def test_a_templates_group_is_chosen_and_not_guessed(tmp_path):
    write_tube(tmp_path / "a.fcs", RAMP)
    lows = {"All Samples": 10, "T": 50, "B": 80}
    path = template(tmp_path / "t.wspt", {n: range_gate(n, "X-A", low) for n, low in lows.items()})
    assert counts(tmp_path / "a.fcs", gates=path, group="B") == {"a": [90, 20]}
    with pytest.raises(InputError, match="`group`: T, B"):
        counts(tmp_path / "a.fcs", gates=path)


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("a.jo", "FlowJo", "Open it in FlowJo 10"),
        ("a.flowjo", "PK", "FlowJo 11"),
        ("a.xml", "<bdfacs/>", "FACSDiva"),
        ("a.xml", "<gating:Gating-ML/>", "with `gates`"),
    ],
)
def test_a_file_that_is_not_read_comes_with_advice(tmp_path, name, content, advice):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=advice):
        counts(tmp_path / name)


@pytest.mark.parametrize("number", ["2 255,21", "2\xa0255,21", "2\u202f255,21", "2'255.21"])
def test_a_text_table_with_its_thousands_set_apart(tmp_path, number):
    (tmp_path / "a.txt").write_text(f"CD3\tCD4\n{number}\t-1 000 000\n", encoding="utf-8")
    assert mudflow.read(tmp_path / "a.txt").to_numpy().tolist() == [[2255.21, -1e6]]
    assert counts(tmp_path) == {"a": []}


def test_two_numbers_in_one_cell_are_not_joined(tmp_path):
    (tmp_path / "a.csv").write_text("CD3,CD4\n1,2\n3,4\n12 34,5\n")
    with pytest.raises(InputError, match="line 4"):
        mudflow.read(tmp_path / "a.csv")


def test_floats_need_no_width(tmp_path):
    (tmp_path / "a.fcs").write_bytes(fcs_bytes("A", [[1.5], [2.5]], {"$P1B": None}))
    assert mudflow.read(tmp_path / "a.fcs").to_numpy().tolist() == [[1.5], [2.5]]


def in_gatingml(folder, sample, *content):
    gates = read_gatingml(write_gatingml(folder / "g.xml", *content))
    return events_by_name(sample, gates.gating_for(sample))


def test_a_limit_beside_a_logarithmic_level_leaves_it_on_its_own_side(tmp_path):
    storage = {"$DATATYPE": "I", "$P1E": "4,1", "$P1R": 1024}
    stored = np.arange(1024, dtype="<u2")
    (tmp_path / "a.fcs").write_bytes(fcs_bytes(["FL1-H"], stored.tobytes(), storage, bits=16))
    levels = 10 ** (stored / 256)
    limits = [round(float(level), 7) for level in levels[::16]]
    gates = (tag("g:RectangleGate", dimension("FL1-H", low), id=low) for low in limits)
    found = in_gatingml(tmp_path, mudflow.read(tmp_path / "a.fcs"), *gates)
    assert found == {str(low): np.flatnonzero(levels >= low).tolist() for low in limits}


def test_an_ellipsoid_follows_its_formula_though_it_is_not_closed(tmp_path):
    rows = (tag("g:row", *(tag("g:entry", d__value=v) for v in row)) for row in [(1, 3), (3, 2)])
    parts = [dimension("A"), dimension("B"), tag("g:mean", coordinates((0, 0)))]
    parts += [tag("g:covarianceMatrix", *rows), tag("g:distanceSquare", d__value=1)]
    sample = sample_of({"A": [0, 5, 5], "B": [0, 5, -5]})
    assert in_gatingml(tmp_path, sample, tag("g:EllipsoidGate", *parts, id="E")) == {"E": [0, 2]}


def test_an_infinite_ratio_is_in_no_range(tmp_path):
    ratio = tag("t:transformation", tag("t:fratio", *map(channel, "AB"), A=1, B=0, C=0), id="r")
    axis = tag("g:dimension", tag("d:new-dimension", transformation_ref="r"), min=2)
    sample = sample_of({"A": [8, 8, 8], "B": [0, 2, 16]})
    assert in_gatingml(tmp_path, sample, ratio, tag("g:RectangleGate", axis, id="R")) == {"R": [1]}


def test_a_file_that_nobody_gated_in_floreada_is_neither_learned_from_nor_scored(tmp_path):
    lows = {"a.fcs": 30, "b.fcs": 10}
    files = (tag("fcsfile", tag("gate", id=file, name="Cells"), name=file) for file in lows)
    gates = (tag("g:RectangleGate", dimension("X-A", low), id=file) for file, low in lows.items())
    path = write_gatingml(tmp_path / "g.xml", tag("d:info", tag("workspace", *files)), *gates)
    for name in "abcd":
        write_tube(tmp_path / f"{name}.fcs", RAMP)
    study = mudflow.read_study(tmp_path, gates=path)
    assert [each.name for each in study.samples] == ["a", "b"]
    assert "c.fcs, d.fcs (no gates of its own)" in study.notes[-1]
    with pytest.raises(InputError, match="nobody gated"):
        mudflow.evaluate(mudflow.read_study([tmp_path / "c.fcs", tmp_path / "d.fcs"], gates=path))
