import subprocess
import sys
import zipfile
from dataclasses import replace

import anndata
import flowio
import numpy as np
import pandas as pd
import pytest
from support.exports import export, exporter_of

import mudflow
from mudflow.core.errors import InputError
from mudflow.core.membership import Membership
from mudflow.export import check_exports
from mudflow.formats.fcs_write import write_fcs
from mudflow.study.sources import Source

PATIENT = "Jo Example"
LYMPHOCYTES = "Time/Cells/Singlets/Live/Lymphocytes"


@pytest.fixture(scope="module")
def exported(tmp_path_factory, study, model):
    """Two samples with a patient's name in their keywords, and no count for progenitors."""
    folder = tmp_path_factory.mktemp("exported")
    exporter, results = exporter_of(folder, "fcs,csv,h5ad,xlsx", model), []
    for file in study.new_files:
        sample = mudflow.read(file)
        named = replace(sample, keywords={**sample.keywords, "PATIENT": PATIENT})
        source = Source.of(write_fcs(folder / "in" / file.name, named).path)
        result = model.gate(replace(source, info={"donor": "007", "dose mg/kg": "=1+1"}))
        lost = result.tree.find("Progenitors")
        masks = {path: mask for path, mask in result.membership.masks.items() if path != lost}
        results.append(replace(result, membership=Membership(masks, {lost: "too few events"})))
        exporter.add(results[-1])
    exporter.finish()
    return folder, results


def sheets(folder):
    book = folder / "xlsx" / "statistics.xlsx"
    options = {"engine": "calamine", "dtype": object, "keep_default_na": False}
    return [pd.read_excel(book, name, **options) for name in ("Samples", "Populations")]


def test_kinds_are_checked_before_any_work(monkeypatch):
    assert check_exports(["FlowJo, xlsx", "xlsx"]) == ("flowjo", "xlsx")
    assert check_exports("") == ()
    with pytest.raises(InputError, match=r"no export 'excel'\. Choose from: flowjo,"):
        check_exports("fcs,excel")
    monkeypatch.setitem(sys.modules, "anndata", None)
    with pytest.raises(InputError, match=r'uv tool install "\.\[app,anndata\]"'):
        check_exports("h5ad")


def test_checking_kinds_imports_nothing_heavy():
    code = "import sys, mudflow.export as e; e.check_exports('h5ad'); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_the_key_decodes_the_fcs_copy(exported):
    folder, results = exported
    key = pd.read_csv(folder / "fcs" / "key.csv")
    for result in results:
        copy = flowio.FlowData(folder / "fcs" / f"{result.name}.fcs")
        original = flowio.FlowData(result.source.path)
        events = pd.DataFrame(copy.as_array(), columns=copy.pnn_labels)
        np.testing.assert_array_equal(events[original.pnn_labels], original.as_array())
        assert (copy.text["patient"], copy.text["spillover"]) == (
            PATIENT,
            original.text["spillover"],
        )
        rows = key[key["sample"] == result.name]
        assert len(rows) == len(result.tree) - 1
        for row in rows.itertuples():
            found = events[row.channel].between(row.first_label, row.last_label)
            np.testing.assert_array_equal(found, result.mask(row.population))
    assert len(key.drop(columns=["sample", "count"]).drop_duplicates()) == len(rows)
    assert 4 <= key["channel"].nunique() <= 8


def test_csv_has_a_flag_per_event_and_population(exported):
    folder, (result, _) = exported
    flags = pd.read_csv(folder / "csv" / f"{result.name}.csv")
    assert {"Lymphocytes", "CD4 T cells_Naive"} < set(flags)
    assert "Progenitors" not in flags
    key = pd.read_csv(folder / "csv" / "key.csv").query("sample == @result.name")
    assert list(key["column"]) == list(flags)
    for row in key.itertuples():
        assert flags[row.column].tolist() == result.mask(row.population).astype(int).tolist()


def test_h5ad_holds_events_labels_and_the_sample_sheet(exported, model):
    folder, (result, _) = exported
    path = folder / "h5ad" / f"{result.name}.h5ad"
    adata = anndata.read_h5ad(path)
    np.testing.assert_array_equal(adata.X, result.sample.to_numpy())
    assert adata.obs["population"].tolist() == result.population.tolist()
    assert set(adata.obs["donor"]) == {"007"}
    columns = adata.uns["population"]["columns"]
    assert len(columns) == len(result.tree) - 1
    for population, column in columns.to_numpy():
        np.testing.assert_array_equal(adata.obs[column], result.mask(population))
    spill = adata.uns["meta"]["spill"]
    stains = adata[:, spill.columns]
    expected = stains.X @ np.linalg.inv(spill)
    np.testing.assert_allclose(stains.layers["compensated"], expected, rtol=1e-5, atol=1e-3)
    assert 0.5 < np.median(adata[result.mask("T cells"), "CD3"].layers["scaled"]) < 1
    np.testing.assert_array_equal(model.gate(path).mask("NK cells"), result.mask("NK cells"))


def test_the_workbook_has_flowjos_columns_and_the_long_table(exported):
    folder, results = exported
    wide, long = sheets(folder)
    assert list(wide)[:4] == ["sample", "donor", "dose mg/kg", "Time | Freq. of Parent (%)"]
    assert wide["donor"].tolist() == ["007", "007"]
    counts = np.array([[r.mask(name).sum() for r in results] for name in ("B cells", LYMPHOCYTES)])
    assert wide[f"{LYMPHOCYTES}/B cells | Count"].tolist() == counts[0].tolist()
    shares = wide[f"{LYMPHOCYTES}/B cells | Freq. of Parent (%)"]
    np.testing.assert_allclose(shares.tolist(), 100 * counts[0] / counts[1])
    assert wide[f"{LYMPHOCYTES}/Progenitors | Count"].tolist() == ["", ""]
    assert list(long) == list(results[0].statistics)
    assert long[long["population"] == LYMPHOCYTES]["count"].tolist() == counts[1].tolist()


def test_keywords_stay_out_of_h5ad_and_xlsx(exported):
    folder, _ = exported
    with zipfile.ZipFile(folder / "xlsx" / "statistics.xlsx") as book:
        contents = [book.read(name) for name in book.namelist()]
    contents += [path.read_bytes() for path in (folder / "h5ad").iterdir()]
    assert not any(PATIENT.encode() in content for content in contents)


def test_names_stay_text_everywhere(tmp_path, table, table_model):
    (result,), _ = export(tmp_path, "fcs,csv,h5ad,xlsx", table_model, table)
    names = [name for (name,) in result.tree]
    wide, long = sheets(tmp_path)
    assert long["population"].tolist() == names
    assert wide.loc[0, ["sample", "=1+1 | Count", "<b> | Count"]].tolist() == ["=cells", 300, 300]
    with zipfile.ZipFile(tmp_path / "xlsx" / "statistics.xlsx") as book:
        assert not any(b"<f>" in book.read(name) for name in book.namelist())
    for file in ("fcs/key.csv", "csv/key.csv", "csv/=cells.csv"):
        cells = set(pd.read_csv(tmp_path / file, header=None, dtype=str).to_numpy().flat)
        assert {"'=1+1", "<b>"} < cells
        assert not any(cell.startswith("=") for cell in cells)
    assert set(names) < set(anndata.read_h5ad(tmp_path / "h5ad" / "=cells.h5ad").obs["population"])


def test_a_later_batch_adds_to_the_tables_unless_the_model_has_changed(
    tmp_path, study, model, table, table_model
):
    for file in (*study.new_files, study.new_files[0]):
        export(tmp_path, "fcs,xlsx", model, file)
    names = [file.stem for file in study.new_files]
    assert sheets(tmp_path)[0]["sample"].tolist() == names
    assert pd.read_csv(tmp_path / "fcs" / "key.csv")["sample"].unique().tolist() == names
    export(tmp_path, "xlsx", table_model, table)
    assert sheets(tmp_path)[0]["sample"].tolist() == ["=cells"]
