"""What a person saved survives every rerun, and an export tells only of its own samples."""

import json
import shutil
import zipfile
from dataclasses import replace

import pandas as pd
import pytest
from lxml import etree
from support.exports import automatic, counts_of, own_counts
from support.platforms import held_open
from typer.testing import CliRunner

import mudflow
from mudflow.cli import build_app
from mudflow.export import OUTDATED_FILE
from mudflow.export.contract import Export
from mudflow.formats.fcs_write import write_fcs
from mudflow.formats.flowjo.write import WorkspaceWriter
from mudflow.simulate.manual_gates import draw_gates

EVERY_KIND = "flowjo,flowjo-csv,flowjo-polygons,gatingml,fcs,csv,xlsx"


@pytest.fixture(scope="module")
def fewer(study):
    """A model that numbers its populations otherwise."""
    return mudflow.train(mudflow.read_study(study.workspace, exclude=["NK cells"]), check=False)


@pytest.fixture
def gate(tmp_path, placing):
    def run(inputs, kinds="", model=placing):
        return mudflow.gate_files(model, inputs, tmp_path / "r", export=[kinds], report=False)

    return run


def names_in(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


def files_that_spell(folder, word):
    def content(path):
        if not zipfile.is_zipfile(path):
            return path.read_bytes()
        with zipfile.ZipFile(path) as book:
            return b"".join(map(book.read, book.namelist()))

    files = (path for kind in EVERY_KIND.split(",") for path in (folder / kind).glob("*"))
    return [p for p in files if word.lower().encode() in (p.name.encode() + content(p)).lower()]


def sheet(path, name="Samples"):
    return pd.read_excel(path, name, engine="calamine")


@pytest.mark.parametrize("kind", ["flowjo", "flowjo-csv"])
@pytest.mark.parametrize("place", ["r/{kind}/mudflow.wsp", "r/{kind}/mine.wsp", "desk/mine.wsp"])
def test_a_saved_workspace_keeps_its_meaning_under_another_model(
    tmp_path, gate, study, fewer, placing, kind, place
):
    gate(study.new_files[0], kind, fewer)
    folder, saved = tmp_path / "r" / kind, tmp_path / place.format(kind=kind)
    text = (folder / "mudflow.wsp").read_text().replace('uri="donor', f'uri="file:{folder}/donor')
    saved.parent.mkdir(exist_ok=True)
    saved.write_text(text + "\n")
    before = own_counts(saved)
    for _ in range(2):
        run = gate(study.new_files[0], kind)
        assert own_counts(saved) == before
    (newest,) = [path for path in run.exported if path.suffix == ".wsp"]
    (counts,) = own_counts(newest).values()
    assert automatic(counts) == counts_of(placing.gate(study.new_files[0]).membership.masks)


def test_a_saved_workspace_keeps_its_files_through_corrections_and_withdrawals(
    tmp_path, gate, study
):
    gate(study.new_files, "flowjo")
    folder, results = tmp_path / "r" / "flowjo", mudflow.open_results(tmp_path / "r")
    before = own_counts(saved := shutil.copy(folder / "mudflow.wsp", folder / "mine.wsp"))
    results.correct("donor_03", range(3_000), "ungated")
    assert "donor_03.fcs is needed by mine.wsp" in results.export("flowjo").notes[0]
    results.withdraw_samples("donor_04")
    assert own_counts(saved) == before
    assert list(own_counts(folder / "mudflow.wsp")) == ["donor_03_2.fcs"]
    saved.unlink()
    results.export("flowjo")
    assert names_in(folder) == ["donor_03_2.fcs", "key.csv", "mudflow.wsp"]


def test_every_file_that_a_person_changed_or_added_is_kept(tmp_path, gate, study):
    first = gate(study.new_files[0], EVERY_KIND).exported
    theirs = {path: path.read_bytes() + b"\n" for path in first}
    theirs[tmp_path / "r" / "fcs" / "DONOR_04.fcs"] = b"not ours"
    for path, content in theirs.items():
        path.write_bytes(content)
    mudflow.open_results(tmp_path / "r").approve("donor_03", "AB")
    for _ in range(2):
        run = gate(study.new_files[1], EVERY_KIND)
        assert {path: path.read_bytes() for path in theirs} == theirs
    assert any("statistics.xlsx was changed" in note for note in run.notes)
    assert names_in(tmp_path / "r" / "xlsx") == ["statistics.xlsx", "statistics_2.xlsx"]
    assert sheet(tmp_path / "r/xlsx/statistics_2.xlsx")["sample"].tolist() == [
        "donor_03",
        "donor_04",
    ]
    assert len(own_counts(tmp_path / "r" / "flowjo" / "mudflow_2.wsp")) == 2


def test_a_file_that_is_open_elsewhere_costs_nothing(tmp_path, gate, study):
    gate(study.new_files[0], "xlsx,flowjo")
    held = tmp_path / "r/xlsx/statistics.xlsx", tmp_path / "r/flowjo/mudflow.wsp"
    with held_open(held[0]), held_open(held[1]):
        notes = " ".join(gate(study.new_files[1], "xlsx,flowjo").notes)
    assert all(f"{file.name} is open in another program" in notes for file in held)
    assert len(sheet(tmp_path / "r/xlsx/statistics_2.xlsx")) == 2
    assert len(own_counts(tmp_path / "r/flowjo/mudflow_2.wsp")) == 2
    gate(study.new_files[1], "xlsx,flowjo")
    assert names_in(tmp_path / "r" / "xlsx") == ["statistics.xlsx"]
    assert len(list((tmp_path / "r" / "flowjo").glob("*.wsp"))) == 1


def test_the_files_of_an_interrupted_export_are_not_taken_for_the_users(
    tmp_path, gate, study, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Export, "finish", interrupt)
        with pytest.raises(KeyboardInterrupt):
            gate(study.new_files[0], "flowjo")
    gate(study.new_files[0], "flowjo")
    assert names_in(tmp_path / "r" / "flowjo") == ["donor_03.fcs", "key.csv", "mudflow.wsp"]


@pytest.mark.parametrize("edited", [False, True])
def test_a_workbook_from_before_hashes_were_kept(tmp_path, gate, study, edited):
    gate(study.new_files[0], "xlsx,fcs")
    book = tmp_path / "r" / "xlsx" / "statistics.xlsx"
    if edited:
        with zipfile.ZipFile(book, "a") as parts:
            parts.writestr("xl/worksheets/mine.xml", "<mine/>")
    for ledger in (tmp_path / "r").glob("*/.exported.json"):
        ledger.write_text(json.dumps({**json.loads(ledger.read_text()), "files": None}))
    gate(study.new_files[1], "xlsx,fcs")
    assert len(sheet(book)) == (1 if edited else 2)
    assert names_in(tmp_path / "r" / "fcs") == ["donor_03.fcs", "donor_04.fcs", "key.csv"]


def test_an_outdated_export_says_so_until_it_is_renewed(tmp_path, gate, study):
    gate(study.new_files[0])
    results, folder = mudflow.open_results(tmp_path / "r"), tmp_path / "r" / "xlsx"
    results.approve("donor_03", "AB")
    results.export("xlsx")
    results.withdraw("donor_03")
    command = ["export", str(results.folder), "--no-report"]
    assert "xlsx is out of date" in " ".join(
        CliRunner().invoke(build_app(), [*command, "csv"]).output.split()
    )
    assert names_in(folder) == [OUTDATED_FILE, "statistics.xlsx"]
    assert "out of date" not in CliRunner().invoke(build_app(), command).output
    assert names_in(folder) == ["statistics.xlsx"]
    assert "approved" not in sheet(folder / "statistics.xlsx").to_numpy()


def test_a_sample_that_failed_is_named_in_each_export(tmp_path, gate, study):
    (broken := tmp_path / "cut.fcs").write_bytes(study.new_files[1].read_bytes()[:9_000])
    run = gate([study.new_files[0], broken], "xlsx,gatingml")
    assert any("The exports lack cut" in note for note in run.notes)
    assert sheet(tmp_path / "r/xlsx/statistics.xlsx", "Left out")["sample"].tolist() == ["cut"]
    assert (tmp_path / "r/gatingml/left_out.txt").read_text().startswith("cut: ")
    shutil.copy(study.new_files[1], broken)
    gate(broken, "gatingml")
    assert names_in(tmp_path / "r" / "gatingml") == ["agreement.csv", "cut.xml", "donor_03.xml"]


@pytest.fixture
def patients(tmp_path, study):
    """A workspace of two patients, with a layout and a group for each and one table for all."""
    (folder := tmp_path / "in").mkdir()
    writer = WorkspaceWriter(folder / "g.wsp")
    for donor, (file, name) in enumerate(zip(study.new_files, ("Alice", "Robert"), strict=True), 3):
        sample, stem = mudflow.read(file), f"{name}_Example"
        said = {
            "PATIENT ID": f"case{donor}77",
            "TUBE NAME": f"{name} Example",
            "GUID": f"{stem}.fcs",
        }
        copy = write_fcs(
            folder / f"{stem}.fcs", replace(sample, keywords={**sample.keywords, **said})
        )
        sample_id = writer.add_sample(copy, draw_gates(donor, events=6_000)).sample_id
        writer.root.find("Groups").append(
            etree.fromstring(
                f'<GroupNode name="ward {donor}"><Group><SampleRefs>'
                f'<SampleRef sampleID="{sample_id}"/></SampleRefs></Group></GroupNode>'
            )
        )
    writer.root.append(
        etree.fromstring(
            '<LayoutEditor><Layout name="first"><DataLayer sampleID="1"/></Layout>'
            '<Layout name="second"><DataLayer sampleID="2"/></Layout>'
            '<Layout name="typed"><Content>ROBERT and Alice</Content></Layout></LayoutEditor>'
        )
    )
    writer.root.append(etree.fromstring('<TableEditor><Table name="counts"/></TableEditor>'))
    return writer.save()


def test_a_workspace_tells_nothing_of_samples_that_were_not_gated(tmp_path, gate, patients):
    run = gate([patients, patients.with_name("Alice_Example.fcs")], EVERY_KIND)
    assert not files_that_spell(run.folder, "Robert") + files_that_spell(run.folder, "case477")
    copy = etree.parse(run.folder / "flowjo" / "g.wsp")
    kept = [each.get("name") for each in copy.iter("GroupNode", "Layout", "Table")]
    assert kept == ["All Samples", "ward 3", "first", "counts"]
    assert {each.get("sampleID") for each in copy.iter("SampleRef")} == {"1"}
    assert any("1 other sample, 1 group, 2 layouts" in note for note in run.notes)
    gate([patients, patients.with_name("Robert_Example.fcs")], "flowjo")
    copy = etree.parse(run.folder / "flowjo" / "g.wsp")
    assert len(list(copy.iter("GroupNode", "Layout", "Table", "Sample"))) == 9


@pytest.mark.parametrize("with_workspace", [False, True])
@pytest.mark.parametrize("renewed", ["", EVERY_KIND])
def test_a_renamed_file_leaves_its_old_name_in_no_export(gate, patients, with_workspace, renewed):
    file, workspace = patients.with_name("Robert_Example.fcs"), [patients] * with_workspace
    run = gate([*workspace, file, patients.with_name("Alice_Example.fcs")], EVERY_KIND)
    assert len(files_that_spell(run.folder, "Robert")) > 10
    assert gate([*workspace, file.rename(file.with_name("S001.fcs"))], renewed).names == ["S001"]
    assert not files_that_spell(run.folder, "Robert")
    for kind in EVERY_KIND.split(",")[:3]:
        (copy,) = (run.folder / kind).glob("*.wsp")
        assert len(own_counts(copy)) == (2 if renewed else 1)
