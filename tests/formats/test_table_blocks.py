import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mudflow.core import spilling
from mudflow.formats import tables_delimited, tables_rows
from mudflow.formats.read import read_all, read_labelled

COUNT = 3_000


@pytest.fixture
def events(monkeypatch):
    monkeypatch.setattr(spilling, "MOST_HELD_BYTES", 0)
    monkeypatch.setattr(tables_rows, "_BLOCK_VALUES", 1)
    monkeypatch.setattr(tables_delimited, "_BLOCK_BYTES", 20_000)
    values = np.random.default_rng(0).integers(0, 99, (COUNT, 2)) / 4
    values[-1] = 0.1  # which only the last block shows to need float64
    labels = np.where(np.arange(COUNT) < 2_900, "T", "late")
    return pd.DataFrame(values, columns=["CD3", "CD4"]).assign(note="fine", label=labels)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_table_of_many_blocks_reads_as_one(events, tmp_path, kind):
    getattr(events, f"to_{kind}")(tmp_path / f"tube.{kind}", index=False)
    sample, labels = read_labelled(tmp_path / f"tube.{kind}", "label")
    values = events[["CD3", "CD4"]].to_numpy()
    for start, stop in ((0, COUNT), (0, 1_024), (1_000, 2_500), (2_999, 9_000), (5, 5)):
        np.testing.assert_array_equal(
            sample.read_rows(start, stop), values[start:stop], strict=True
        )
    assert np.array(labels.names)[labels.codes].tolist() == list(events.label)


@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_interleaved_samples_of_an_h5ad_file(events, tmp_path, stored):
    obs = events[["label"]].assign(sample=["a", "b", "c"] * 1_000).rename(index=str)
    values = events[["CD3", "CD4"]].to_numpy()
    adata = anndata.AnnData(stored(values), obs, pd.DataFrame(index=["CD3", "CD4"]))
    adata.write_h5ad(tmp_path / "all.h5ad")
    sample, labels = read_all(tmp_path / "all.h5ad", "label")[2]
    assert (sample.name, sample.to_numpy().tolist()) == ("c", values[2::3].tolist())
    assert np.array(labels.names)[labels.codes].tolist() == list(events.label[2::3])
