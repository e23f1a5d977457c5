"""Each limit refuses what is just past it. Those of gate files are tested with their readers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.fcs_bytes import fcs_bytes

import mudflow
from mudflow.core import limits
from mudflow.core.errors import InputError, ModelError
from mudflow.formats import fcs, fcs_text, population_files, sample_sheet, tables_columns
from mudflow.formats.population_names import PopulationFile
from mudflow.model import file as model_file


def test_the_page_states_every_limit():
    page = (Path(__file__).parents[2] / "docs" / "formats.md").read_text("utf-8")
    units = {" GB": 2**30, " MB": 2**20, " billion": 10**9, " million": 10**6, "": 1}
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            unit = next(
                u
                for u, size in units.items()
                if not value % size and ("B" in u) == ("BYTES" in name)
            )
            assert f" {value // units[unit]:,}{unit}" in page, name


@pytest.mark.parametrize(
    ("limit", "size"), [("MAX_EVENTS", 6), ("MAX_CHANNELS", 2), ("MAX_TABLE_VALUES", 12)]
)
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_tables(tmp_path, monkeypatch, limit, size, kind):
    path, events = tmp_path / f"tube.{kind}", pd.DataFrame(np.full((6, 2), 0.5), columns=["a", "b"])
    getattr(events, f"to_{kind}")(path, index=False)
    monkeypatch.setattr(tables_columns, limit, size)
    assert mudflow.read(path).event_count == 6
    monkeypatch.setattr(tables_columns, limit, size - 1)
    with pytest.raises(InputError, match=f"tube.{kind} is too large.* {size - 1} "):
        mudflow.read(path)


@pytest.mark.parametrize(
    ("module", "limit", "size", "message"),
    [
        (fcs, "MAX_EVENTS", 5, "6 events, and the limit is 5"),
        (fcs, "MAX_CHANNELS", 1, "2 channels, and the limit is 1"),
        (fcs_text, "MAX_KEYWORDS", 5, "more than 5 keywords"),
        (fcs_text, "MAX_TEXT_BYTES", 50, "keywords take more than"),
        (fcs_text, "MAX_DATA_SETS", 0, "more than 0 data sets"),
    ],
)
def test_fcs_files(tmp_path, monkeypatch, module, limit, size, message):
    (path := tmp_path / "tube.fcs").write_bytes(fcs_bytes("ab", np.ones((6, 2))))
    assert mudflow.read(path).event_count == 6
    monkeypatch.setattr(module, limit, size)
    with pytest.raises(InputError, match=message):
        mudflow.read(path)


def test_populations():
    def study(count):
        events = pd.DataFrame({"CD3": 0.5, "label": np.arange(count)})
        return mudflow.read_study(events, label_column="label")

    assert len(study(2_000).tree) == 2_000
    for count, message in ((2_001, "must be 1 to 2,000"), (10_001, "limit is 10,000")):
        with pytest.raises(InputError, match=message):
            study(count)
    files = [PopulationFile(Path("absent.fcs"), "tube", str(at)) for at in range(1_001)]
    with pytest.raises(InputError, match="must be 1 to 1,000"):
        population_files.merge_study(files)


def test_trees_and_sheets(tmp_path, monkeypatch):
    def tree(depth):
        rows = (f"p{at},{f'p{at - 1}' if at else ''}\n" for at in range(depth))
        (tmp_path / "tree.csv").write_text("population,parent\n" + "".join(rows))
        return sample_sheet.read_tree(tmp_path / "tree.csv")

    assert len(tree(64)["p63"]) == 64
    with pytest.raises(InputError, match="more than 64 levels"):
        tree(65)
    monkeypatch.setattr(sample_sheet, "MAX_SHEET_BYTES", 20)
    with pytest.raises(InputError, match="too large for a sheet"):
        tree(3)


def test_a_model_file(demo_model, tmp_path, monkeypatch):
    demo_model.save(tmp_path / "lab.mudflow")
    monkeypatch.setattr(model_file, "MAX_MODEL_BYTES", 1_000)
    with pytest.raises(ModelError, match="unpacks to over"):
        mudflow.load_model(tmp_path / "lab.mudflow")


def test_samples_without_events_teach_nothing():
    events = pd.DataFrame({"CD3": [0.5, 1.5], "label": ["T", "B"]})
    study = mudflow.read_study([events[:0], events], label_column="label")
    assert (len(study.samples), study.notes) == (1, ("Left out of training: sample (no events).",))
    with pytest.raises(InputError, match="no events in sample"):
        mudflow.read_study(events[:0], label_column="label")
