import pytest

import mudflow
from mudflow.simulate import write_demo_study


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    return write_demo_study(tmp_path_factory.mktemp("demo"), donors=5, new_donors=2, events=10_000)


@pytest.fixture(scope="package")
def study(demo):
    return mudflow.read_study(demo.workspace)


@pytest.fixture(scope="package")
def model(study):
    return mudflow.train(study, check=False)
