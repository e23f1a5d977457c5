import shutil

import pytest

import mudflow

pytest.importorskip("flask")
pytest.importorskip("waitress")

from support.app import App, open_page


@pytest.fixture(scope="package")
def app(tmp_path_factory, demo, demo_model):
    """One server for many tests, on a copy of the demo. `outside` is a second copy, beside it."""
    home = tmp_path_factory.mktemp("app")
    folder = shutil.copytree(demo.sample_sheet.parent, home / "lab")
    outside = shutil.copytree(folder, home / "lab-private")
    demo_model.save(folder / "lab.mudflow")
    mudflow.gate_files(folder / "lab.mudflow", folder / "new", folder / "results")
    with App(folder) as running:
        running.outside = outside
        yield running


@pytest.fixture(scope="package")
def window(browser, app):
    return open_page(browser, app, "#start?in=truth", reviewer="Ada")


@pytest.fixture
def visit(app, window):
    """Opens an address in a window that tests share, and checks that no script failed in it."""

    def opened(address):
        window.goto(f"{app.origin}/{address}")
        return window

    yield opened
    opened("#start?in=truth")
    faults, window.faults[:] = window.faults[:], []
    assert faults == []


@pytest.fixture
def scratch(app, tmp_path):
    """An empty folder under the app's, which is called `scratch`."""
    shutil.rmtree(folder := app.folder / "scratch", ignore_errors=True)
    folder.mkdir()
    yield folder
    # In one step, since a page may still have the server writing a folder's tables.
    folder.rename(tmp_path / "scratch")
    app.call("dismiss")


@pytest.fixture
def results(app, scratch):
    """A result folder that a test may change, as `scratch/results`."""
    return shutil.copytree(app.folder / "results", scratch / "results")
