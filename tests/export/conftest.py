import numpy as np
import pandas as pd
import pytest

import mudflow
from mudflow.simulate import write_demo_study


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    return write_demo_study(tmp_path_factory.mktemp("study"), donors=2, new_donors=2, events=6_000)


@pytest.fixture(scope="session")
def model(study):
    return mudflow.train(mudflow.read_study(study.workspace), "cart", check=False)


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """Transformed values with flat labels whose names a program could mistake for markup."""
    names = ["=1+1", "<b>", 'CD4/CD8, "both"', "<r><t>a</t></r>", "../up", "ungated"]
    corners = np.array([[0, 0, 0], [4, 0, 0], [0, 4, 0], [0, 0, 4], [4, 4, 4], [4, 4, 0]])
    codes = np.arange(1_800) % len(names)
    values = corners[codes] + np.random.default_rng(0).normal(-1, 0.3, (len(codes), 3))
    frame = pd.DataFrame(values, columns=["Comp-FITC-A :: CD3", "Comp-PE-A :: k/l", "Comp-APC-A"])
    path = tmp_path_factory.mktemp("table") / "=cells.csv"
    frame.assign(label=np.array(names)[codes]).to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def table_model(table):
    study = mudflow.read_study(table, label_column="label", scale="none")
    return mudflow.train(study, "cart", check=False)


@pytest.fixture(scope="session")
def placing(study):
    """A model whose results are gates."""
    return mudflow.train(mudflow.read_study(study.workspace), check=False)
