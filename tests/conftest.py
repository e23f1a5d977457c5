import os
from pathlib import Path

import pytest
from hypothesis import settings
from support import tubes
from support.app import chromium
from support.cluster import running_cluster
from support.experiment import gated_experiment
from support.pages import CHROMIUM

import mudflow
from mudflow.core.parallel import sweep_seldom
from mudflow.simulate import write_demo_study

# For the test workers, which already fill the cores. Idle BLAS threads would spin against them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
sweep_seldom()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """The public data sets, which are not part of the repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def browser():
    """One for all tests, since Playwright cannot be started twice in a thread."""
    pytest.importorskip("playwright")
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed")
    with chromium() as running:
        yield running


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """A small simulated study on disk. Tests must not change it."""
    folder = tmp_path_factory.mktemp("demo")
    return write_demo_study(folder, donors=4, new_donors=2, events=12_000)


@pytest.fixture(scope="session")
def demo_model(demo):
    return mudflow.train(mudflow.read_study(demo.workspace), check=False)


@pytest.fixture(scope="session")
def dask_cluster(tmp_path_factory):
    """A real scheduler and two workers on loopback. A test may kill one of the workers."""
    with running_cluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def gated_demo(tmp_path_factory):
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


@pytest.fixture(scope="session")
def experiment(tmp_path_factory, two_colours):
    """The results of four donors, with and without a drug. Tests must not change them."""
    return gated_experiment(tmp_path_factory.mktemp("experiment"), two_colours)
