import pytest
from support import tubes

import mudflow
from mudflow.simulate import write_demo_study


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A small simulated study, its model, and the results of its three new donors."""
    files = write_demo_study(tmp_path_factory.mktemp("demo"), donors=2, new_donors=3, events=6000)
    study = mudflow.read_study(files.workspace)
    model = mudflow.train(study)
    return study, model, [model.gate(file) for file in files.new_files]


@pytest.fixture(scope="session")
def two_colours(tmp_path_factory):
    """The lab's T and B gates, copied unchanged."""
    workspace = tubes.workspace(tmp_path_factory.mktemp("tubes"), [tubes.tube()])
    return mudflow.train(mudflow.read_study(workspace), "template")
