import pytest

import mudflow
from mudflow.assay import load_assay
from mudflow.simulate.lst import write_lst_study


@pytest.fixture(scope="session")
def lst():
    return load_assay("lst")


@pytest.fixture(scope="session")
def lst_study(tmp_path_factory):
    return write_lst_study(tmp_path_factory.mktemp("lst"), events=12_000)


@pytest.fixture(scope="session")
def lst_model(lst_study):
    """The first tube's gates, unchanged: a fixed boundary between kappa and lambda."""
    return mudflow.train(mudflow.read_study(lst_study.workspace), "template", check=False)


@pytest.fixture
def assay_file(tmp_path):
    def load(text):
        (tmp_path / "lab.toml").write_text(text, encoding="utf-8")
        return load_assay(tmp_path / "lab.toml")

    return load
