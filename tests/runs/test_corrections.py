import shutil
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import tubes
from support.exports import automatic, own_counts
from support.pages import parsed, text
from support.recount import held_by
from typer.testing import CliRunner

import mudflow
from mudflow.cli import build_app
from mudflow.core.errors import InputError, OutputError
from mudflow.formats.fcs_write import write_fcs
from mudflow.result_store.folder import claim_folder
from mudflow.signoff.history import RowEdit
from mudflow.signoff.reassign import obstacle, with_edits
from mudflow.simulate.lst import write_lst_study

NAME = "donor_05"


@pytest.fixture(scope="module")
def gated(demo, demo_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gated")
    mudflow.gate_files(demo_model, demo.truth_workspace, folder)
    return folder


@pytest.fixture
def results(gated, tmp_path):
    return mudflow.open_results(shutil.copytree(gated, tmp_path / "out"))


def table(results, name="statistics.csv"):
    return pd.read_csv(results.folder / name, keep_default_na=False).query("sample == @NAME")


def count(results, ending):
    rows = table(results)
    return rows[rows.population.str.endswith(ending)]["count"].item()


def test_a_stored_result_is_the_one_that_was_gated(results, demo, demo_model):
    stored, fresh = results.result(NAME), demo_model.gate(demo.new_files[0])
    pd.testing.assert_frame_equal(stored.to_frame(), fresh.to_frame())
    assert stored.statistics_rows == fresh.statistics_rows


def test_moved_events_leave_their_rivals_and_are_gated_further_down(results):
    before, labels = results.result(NAME), (results.folder / "events" / f"{NAME}.parquet")
    written, moved = labels.read_bytes(), np.flatnonzero(before.mask("CD8 T cells"))[:100]
    after = results.correct(NAME, moved, "CD4 T cells", reviewer="A")
    assert count(results, "CD4 T cells") == before.mask("CD4 T cells").sum() + 100
    assert count(results, "CD8 T cells") == before.mask("CD8 T cells").sum() - 100
    assert not after.mask("CD8 T cells/Naive")[moved].any()
    naive = before.mask("CD8 T cells/Naive")[moved]
    assert naive.any()
    assert (after.mask("CD4 T cells/Naive")[moved] == naive).mean() > 0.9
    assert (
        table(results).automatic_count.astype(int).tolist() == before.statistics["count"].tolist()
    )
    assert labels.read_bytes() == written
    assert results.result(NAME, corrected=False).counts == before.counts
    assert mudflow.open_results(results.folder).result(NAME).counts == after.counts


def test_lineages_exclude_each_other_and_markers_do_not(results):
    before = results.result(NAME)
    nk, naive = (np.flatnonzero(before.mask(n))[:20] for n in ("NK cells", "CD4 T cells/Naive"))
    results.correct(NAME, nk, "B cells")
    results.correct(NAME, naive, "CD4 T cells/IFNg+")
    after = results.correct(NAME, naive, "CD4 T cells/TNFa+")
    assert not after.mask("NK cells")[nk].any()
    assert after.mask("CD4 T cells/Naive")[naive].all()
    assert after.mask("CD4 T cells/IFNg+ and TNFa+")[naive].all()


def test_undo_restores_the_folder(results, gated):
    cells = results.result(NAME).mask("B cells")
    once = results.correct(NAME, cells, "B cells", remove=True).counts
    assert results.result(NAME).mask("Lymphocytes")[cells].all()
    assert set(results.correct(NAME, cells, "ungated").population[cells]) == {"ungated"}
    assert results.undo(NAME).counts == once
    results.undo(NAME)
    results.write_report()
    for name in ("statistics.csv", "review.csv", "run.json", "report.html"):
        assert (results.folder / name).read_bytes() == (gated / name).read_bytes()
    with pytest.raises(InputError, match="no correction"):
        results.undo(NAME)


def test_corrections_and_approvals_survive_a_rerun(results, demo, demo_model):
    def rerun(**options):
        mudflow.gate_files(demo_model, demo.truth_workspace, results.folder, **options)
        return table(results, "review.csv").iloc[0]

    moved = np.flatnonzero(results.result(NAME).mask("NK cells"))[:50]
    counts = results.correct(NAME, moved, "B cells").counts
    results.approve(NAME, " =Ann  Lee ")
    row = rerun()
    assert (row.corrections, row.approval, row.approved_by) == (1, "approved", "'=Ann Lee")
    assert results.result(NAME).counts == counts
    assert rerun(min_confidence=1.0).approval == "stale"
    assert results.result(NAME).mask("B cells")[moved].all()
    assert rerun(min_confidence=0).approval == "approved"
    results.undo(NAME)
    assert results.approval(NAME).stale
    results.withdraw(NAME)
    assert results.approval(NAME) is None


def test_they_show_in_the_report_and_the_exports(results):
    results.export("flowjo,xlsx")
    moved = np.flatnonzero(results.result(NAME).mask("NK cells"))[:50]
    counts = results.correct(NAME, moved, "B cells", reviewer="<b>Ann</b>").counts
    results.approve(NAME, "<i>Bo</i>")
    assert results.outdated_exports == ["flowjo", "xlsx"]
    done = CliRunner().invoke(build_app(), ["export", str(results.folder), "flowjo,xlsx"])
    assert f"Exported {results.folder / 'xlsx'}" in done.output
    assert results.outdated_exports == []
    exported = own_counts(results.folder / "flowjo" / "new_gates.wsp")
    assert len(exported) == 2
    assert automatic(exported[f"{NAME}.fcs"]) == {p: n for p, n in counts.items() if p}
    sheet = pd.read_excel(results.folder / "xlsx" / "statistics.xlsx", engine="calamine")
    assert sheet.set_index("sample").approved_by[NAME] == "<i>Bo</i>"
    words = text(parsed(results.folder / "report.html").find(".//main"))
    assert "50 chosen events put into Time/Cells/Singlets/Live/Lymphocytes/B cells" in words
    assert "by <b>Ann</b>" in words
    assert "By <i>Bo</i>" in words


def test_row_numbers_never_apply_to_another_file(small_model, files, tmp_path):
    mudflow.gate_files(small_model, files, tmp_path / "out")
    results, original = mudflow.open_results(tmp_path / "out"), files[0].read_bytes()
    corrected = results.correct("t1", results.result("t1").mask("T"), "B").counts
    results.approve("t1", "A")
    write_fcs(files[0], tubes.tube(seed=9))
    with pytest.raises(InputError, match="has changed since"):
        mudflow.open_results(tmp_path / "out").result("t1")
    mudflow.gate_files(small_model, files, tmp_path / "out")
    assert tubes.gates_rightly(results.result("t1"), 9)
    assert (results.approval("t1"), results.edits("t1")) == (None, [])
    files[0].write_bytes(original)
    mudflow.gate_files(small_model, files, tmp_path / "out")
    assert results.result("t1").counts == corrected


def test_an_assay_measures_the_corrected_labels(tmp_path):
    study = write_lst_study(tmp_path / "lst", events=12_000)
    model = mudflow.train(mudflow.read_study(study.workspace), "template", check=False)
    run = mudflow.gate_files(model, study.new_files[0], tmp_path / "out", assay="lst")
    results, name = mudflow.open_results(tmp_path / "out"), run.names[0]
    kappa, lam = (next(p for p in model.tree if n in p[-1].lower()) for n in ("kappa", "lambda"))
    after = results.correct(name, np.flatnonzero(results.result(name).mask(lam))[:30], kappa)
    ratios = pd.read_csv(tmp_path / "out" / "assay.csv").set_index("measure").value
    ratio = next(value for title, value in ratios.items() if "kappa:lambda" in title.lower())
    assert ratio == pytest.approx(after.counts[kappa] / after.counts[lam], rel=1e-3)


@pytest.mark.parametrize(
    ("events", "population", "message"),
    [
        ([], "B cells", "No events"),
        ([-1], "B cells", "row numbers"),
        ([10**6], "B cells", "row numbers"),
        ([0.5], "B cells", "row numbers"),
        ([0], "Nothing", "No population"),
        ([0], "CD4 T cells/IFNg+ and TNFa+", "Boolean"),
        ([0], "Time", "none is outside"),
    ],
)
def test_a_correction_that_cannot_be_made_changes_nothing(results, events, population, message):
    with pytest.raises(InputError, match=message):
        results.correct(NAME, events, population)
    assert results.edits(NAME) == []


def test_nothing_is_changed_during_a_run(results):
    with claim_folder(results.folder, "gate"), pytest.raises(OutputError, match="Another"):
        results.approve(NAME, "A")


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 24), st.booleans(), st.integers(0, 99)), max_size=4))
def test_any_corrections_leave_a_true_tree(gated, moves):
    result, edits = mudflow.open_results(gated).result(NAME), []
    for place, remove, seed in moves:
        rows = np.unique(np.random.default_rng(seed).integers(0, 12_000, 500)).tolist()
        edits.append(RowEdit(result.tree.paths[place], remove, len(rows), "", "", rows))
    after = with_edits(result, edits, adapt=True, assay=None)
    for path in after.tree.paths[1:]:
        assert not (after.mask(path) & ~after.mask(path[:-1])).any()
    for one, other in combinations(("CD4 T cells", "CD8 T cells", "B cells"), 2):
        assert not (after.mask(one) & after.mask(other)).any()
    both = after.mask("CD4 T cells/IFNg+") & after.mask("CD4 T cells/TNFa+")
    assert np.array_equal(after.mask("CD4 T cells/IFNg+ and TNFa+"), both)
    for path, gate in after.gates.items():
        assert np.array_equal(after.mask(path), held_by(gate, after, path))
    if edits and not obstacle(result, (last := edits[-1]).population):
        assert (after.mask(last.population)[last.events] != last.remove).all()
