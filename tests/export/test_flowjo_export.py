import csv
import shutil
from dataclasses import replace

import flowio
import numpy as np
import pytest
from lxml import etree
from support.exports import (
    automatic,
    counts_of,
    export,
    exporter_of,
    flowkit_counts,
    manual,
    own_counts,
    own_masks,
    path_in_uri,
    reported,
    stored_counts,
)

import mudflow
from mudflow.core.errors import OutputError
from mudflow.core.membership import Membership
from mudflow.formats.flowjo.locate import locate_samples
from mudflow.formats.flowjo.read import read_workspace
from mudflow.study.sources import Source

ROUTES = ("flowjo", "flowjo-csv", "flowjo-polygons")


def automatic_counts(counts, mark=" (auto)"):
    return {name: found for name, tree in counts.items() if (found := automatic(tree, mark))}


def workspace_in(folder):
    (workspace,) = folder.glob("*.wsp")
    return workspace


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, study, model):
    """One sample from the user's workspace and one from none, in a folder that has since moved."""
    first = tmp_path_factory.mktemp("exported") / "results"
    inputs = [study.workspace, study.training_files[0], study.new_files[0]]
    results, exporter = export(first, ROUTES, model, inputs)
    return first.rename(first.with_name("moved é 100%")), results, exporter


@pytest.mark.parametrize(("name", "at"), [("gates.wsp", 0), ("mudflow.wsp", 1)])
def test_label_channels_give_exactly_the_reported_counts(mixed, name, at):
    folder, results, _ = mixed
    workspace, expected = folder / "flowjo" / name, reported([results[at]])
    assert automatic_counts(flowkit_counts(workspace)) == expected
    assert automatic_counts(flowkit_counts(workspace, workspace.parent.glob("*.fcs"))) == expected
    assert automatic_counts(stored_counts(workspace)) == expected


@pytest.mark.parametrize("route", ROUTES[:2])
def test_our_reader_finds_the_very_same_events(mixed, route):
    folder, results, _ = mixed
    for name, result in zip(("gates.wsp", "mudflow.wsp"), results, strict=True):
        masks = automatic(own_masks(folder / route / name)[f"{result.name}.fcs"])
        np.testing.assert_equal(masks, dict(result.membership.masks))
        assert (result.mask("CD4 T cells/Ki-67+") & result.mask("CD4 T cells/Memory")).any()


@pytest.mark.parametrize("route", ROUTES)
def test_the_manual_gates_of_the_gated_sample_are_kept(mixed, study, route):
    ((name, tree),) = own_counts(mixed[0] / route / "gates.wsp").items()
    assert manual(tree) == stored_counts(study.workspace)[name]


def test_copies_are_named_by_relative_references_that_have_a_path(mixed):
    uri = etree.parse(mixed[0] / "flowjo" / "mudflow.wsp").find(".//DataSet").get("uri")
    assert uri == "donor_03.fcs"


def test_polygons_state_the_agreement_that_they_have(mixed):
    folder, results, exporter = mixed
    with (folder / "flowjo-polygons" / "agreement.csv").open() as file:
        stated = {(row["sample"], row["population"]): row for row in csv.DictReader(file)}
    for name, result in zip(("gates.wsp", "mudflow.wsp"), results, strict=True):
        workspace, sample = folder / "flowjo-polygons" / name, f"{result.name}.fcs"
        masks = automatic(own_masks(workspace)[sample])
        assert masks.keys() == result.membership.masks.keys()
        assert automatic(stored_counts(workspace)[sample]) == counts_of(masks)
        assert automatic(flowkit_counts(workspace)[sample]) == pytest.approx(
            counts_of(masks), abs=2
        )
        for path, wanted in result.membership.masks.items():
            if wanted.sum() >= 100:
                f1 = 2 * (wanted & masks[path]).sum() / (wanted.sum() + masks[path].sum())
                assert float(stated[result.name, "/".join(path)]["f1"]) == pytest.approx(f1)
                assert f1 > 0.95, path
    assert 0.95 < exporter.agreement["Time/Cells/Singlets/Live/Lymphocytes"] <= 1
    assert "agreement.csv" in exporter.notes[-1]


def test_csv_parameters_can_be_recounted_from_the_csv_alone(tmp_path, study, model):
    """flowWorkspace issue 259: exported populations had counts, which fell to zero on a click."""
    export(tmp_path / "a b", "flowjo-csv", model, study.new_files[0])
    sample = etree.parse(workspace_in(tmp_path / "a b" / "flowjo-csv")).find("SampleList/Sample")
    order = [element.tag for element in sample]
    assert order[-4:] == ["Transformations", "DerivedParameters", "Keywords", "SampleNode"]
    columns = {}
    for parameter in sample.iterfind("DerivedParameters/*"):
        name, uri = parameter.get("name"), parameter.get("importFile")
        assert uri.startswith("file:/")
        assert " " not in uri
        table = np.genfromtxt(path_in_uri(uri.removeprefix("file:")), delimiter=",", names=True)
        assert table.dtype.names[int(parameter.get("columnIndex"))] == name
        assert len(table) == int(sample.find("SampleNode").get("count"))
        assert table[name].max() < int(parameter.get("range"))
        assert sample.xpath("Transformations/*/*[@*=$name]", name=name)
        columns[name] = table[name]
    populations = sample.findall(".//Population")
    assert len(populations) > 20
    for population in populations:
        dimension = population.find("Gate/*/*")
        low, high = map(float, dimension.values()[:2])
        values = columns[dimension[0].values()[0]]
        assert ((low < values) & (values < high)).sum() == int(population.get("count"))


@pytest.mark.parametrize("first", ROUTES[:2])
@pytest.mark.parametrize("second", ROUTES[:2])
def test_an_export_can_be_gated_and_exported_again(tmp_path, mixed, model, first, second):
    before = mixed[0] / first / "mudflow.wsp"
    (result,), _ = export(tmp_path, second, model, before)
    (after,) = own_counts(tmp_path / second / "mudflow.wsp").values()
    assert automatic(after) == counts_of(mixed[1][1].membership.masks)
    assert automatic(after, " (auto 2)") == counts_of(result.membership.masks)
    if second == "flowjo":
        assert list(flowkit_counts(tmp_path / second / "mudflow.wsp").values()) == [after]


def test_an_export_never_overwrites_its_input(mixed, model):
    with pytest.raises(OutputError, match="would overwrite"):
        export(mixed[0], "flowjo", model, mixed[0] / "flowjo" / "donor_03.fcs")


def test_a_rerun_replaces_its_workspace_unless_the_user_has_edited_it(tmp_path, study, model):
    for _ in range(2):
        export(tmp_path, "flowjo", model, study.new_files[0])
    workspace = workspace_in(tmp_path / "flowjo")
    edited = workspace.read_text().replace("B cells", "My B cells")
    workspace.write_text(edited)
    results, exporter = export(tmp_path, "flowjo", model, study.new_files[0])
    assert workspace.read_text() == edited
    assert "mudflow.wsp was changed" in " ".join(exporter.notes)
    renewed = automatic_counts(own_counts(workspace.with_stem("mudflow_2")))
    assert list(renewed.values()) == list(reported(results).values())


def test_a_later_batch_joins_the_earlier_samples(tmp_path, study, model):
    for at in (0, 1, 0):
        batch = [study.workspace, study.training_files[at], study.new_files[at]]
        mudflow.gate_files(model, batch, tmp_path, export=ROUTES[:2])
    expected = reported([model.gate(file) for file in study.training_files + study.new_files])
    for route in ROUTES[:2]:
        workspaces = [tmp_path / route / name for name in ("gates.wsp", "mudflow.wsp")]
        assert set((tmp_path / route).glob("*.wsp")) == set(workspaces)
        assert automatic_counts(own_counts(workspaces[0]) | own_counts(workspaces[1])) == expected
        for workspace in workspaces:
            assert len(read_workspace(workspace).samples) == 2
            ids = [gate.values()[0] for gate in etree.parse(workspace).iter("Gate")]
            assert len(set(ids)) == len(ids)
    assert len(flowkit_counts(tmp_path / "flowjo" / "mudflow.wsp")) == 2
    assert not list((tmp_path / "flowjo-csv").glob("*.fcs"))


@pytest.mark.parametrize("route", ROUTES)
def test_tables_become_fcs_files_and_names_stay_text(tmp_path, table, table_model, route):
    results, _ = export(tmp_path, route, table_model, table)
    counts = automatic_counts(own_counts(workspace_in(tmp_path / route)))
    assert counts["=cells.fcs"][("<b>",)] == 300
    assert counts == reported(results)
    if route != "flowjo-csv":
        assert automatic_counts(flowkit_counts(workspace_in(tmp_path / route))) == counts


@pytest.mark.parametrize("route", ROUTES)
def test_unavailable_populations_are_left_out(tmp_path, study, model, route):
    result = model.gate(study.new_files[0])
    lost = [path for path in result.tree if "B cells" in path]
    masks = {path: mask for path, mask in result.membership.masks.items() if path not in lost}
    exporter = exporter_of(tmp_path, route, model)
    exporter.add(replace(result, membership=Membership(masks, dict.fromkeys(lost, "too few"))))
    (tree,) = stored_counts(exporter.finish()[0]).values()
    assert automatic(tree).keys() == masks.keys()


def test_names_cannot_leave_the_folder_or_collide(tmp_path, study, model):
    result = model.gate(study.new_files[0])
    exporter = exporter_of(tmp_path / "a" / "results", ["flowjo-csv,fcs"], model)
    names = ["../../up", str(tmp_path / "abs"), "..\\up", "..", "", "CON", "key", "Key", "x" * 400]
    written = [
        path
        for name in names
        for path in exporter.add(replace(result, source=replace(result.source, name=name)))
    ] + exporter.finish()
    files = {path for path in tmp_path.rglob("[!.]*") if path.is_file()}
    assert files == set(written)
    assert len({str(path).casefold() for path in files}) == len(written)
    assert {path.parent.parent for path in files} == {tmp_path / "a" / "results"}


def test_a_time_step_corrected_in_the_workspace_leaves_the_clock_ticks_alone(
    tmp_path, study, model
):
    shutil.copytree(study.workspace.parent, tmp_path / "in")
    workspace = tmp_path / "in" / "gates.wsp"
    text = workspace.read_text().replace('"$TIMESTEP" value="0.01"', '"$TIMESTEP" value="0.04"')
    workspace.write_text(text.replace('gain="0.01"', 'gain="0.04"'))
    export(tmp_path / "out", "flowjo", model, workspace)
    copy = own_counts(tmp_path / "out" / "flowjo" / "gates.wsp")
    assert {name: manual(tree) for name, tree in copy.items()} == own_counts(workspace)
    ticks = [
        flowio.FlowData(tmp_path / folder / "donor_01.fcs").as_array(preprocess=False)[:, 17]
        for folder in ("in", "out/flowjo")
    ]
    np.testing.assert_array_equal(*ticks)


@pytest.mark.parametrize("events", [0, 1])
def test_a_sample_with_hardly_any_events(tmp_path, study, model, events):
    sample = replace(mudflow.read(study.new_files[0]), event_count=events)
    results, _ = export(tmp_path, ROUTES, model, Source.of(sample))
    for route in ROUTES:
        assert automatic_counts(own_counts(workspace_in(tmp_path / route))) == reported(results)


@pytest.mark.parametrize("name", ["mouse", "spectral", "covid"])
def test_public_studies_are_recounted_exactly(tmp_path, shared_data, name):
    original = workspace_in(shared_data / "studies" / name)
    model = mudflow.train(mudflow.read_study(original), "lda", check=False)
    results, _ = export(tmp_path, ROUTES[:2], model, original)
    workspace = workspace_in(tmp_path / "flowjo")
    copies = [workspace.with_name(name) for name in reported(results)]
    assert automatic_counts(flowkit_counts(workspace, copies)) == reported(results)
    counts = own_counts(workspace)
    assert automatic_counts(counts) == reported(results)
    for entry, sample in locate_samples(read_workspace(workspace)).found:
        listed = [entry.keywords[f"$P{n}N"] for n in range(1, int(entry.keywords["$PAR"]) + 1)]
        assert listed[-1] == sample.channels[-1].name
    before = own_counts(original)
    assert [manual(counts[f"{r.name}.fcs"]) for r in results] == [
        before[result.source.entry.name] for result in results
    ]
    by_csv = automatic_counts(own_counts(workspace_in(tmp_path / "flowjo-csv")))
    assert list(by_csv.values()) == list(reported(results).values())
