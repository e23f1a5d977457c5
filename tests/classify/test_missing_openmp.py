import sys

import pytest
from support.tubes import labelled_table

import mudflow
from mudflow.core.errors import InputError


def test_xgboost_without_its_library_says_what_to_install(tmp_path, monkeypatch):
    """As its import fails on a Mac without libomp."""
    (tmp_path / "xgboost.py").write_text("class XGBoostError(ValueError): ...\nraise XGBoostError")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "xgboost", raising=False)
    labelled_table(1).to_parquet(tmp_path / "a.parquet")
    study = mudflow.read_study(tmp_path / "a.parquet", label_column="label")
    with pytest.raises(InputError, match="brew install libomp"):
        mudflow.train(study, "xgboost", check=False)
