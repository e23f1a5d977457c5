import pytest
from support import tubes

import mudflow
from mudflow.formats.fcs_write import write_fcs


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    """The file of a model that gates T and B cells."""
    folder = tmp_path_factory.mktemp("small")
    study = mudflow.read_study(tubes.workspace(folder, [tubes.tube()]))
    mudflow.train(study).save(folder / "small.mudflow")
    return folder / "small.mudflow"


@pytest.fixture
def files(tmp_path):
    return [write_fcs(tmp_path / "in" / f"t{n}.fcs", tubes.tube(seed=n)).path for n in (1, 2, 3)]


@pytest.fixture(scope="session")
def other_model(tmp_path_factory):
    """The same populations, with a T gate that cuts through the T cells."""
    folder = tmp_path_factory.mktemp("other")
    gates = {**tubes.GATES, ("T",): tubes.t_gate(20_000)}
    study = mudflow.read_study(tubes.workspace(folder, [tubes.tube()], gates=gates))
    mudflow.train(study, "template", check=False).save(folder / "other.mudflow")
    return folder / "other.mudflow"
