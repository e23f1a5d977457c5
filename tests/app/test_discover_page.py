import pytest
from support.app import App, address_of, open_page
from support.mixtures import f1, table, trained, unlabelled

import mudflow

KNOWN = {"T": 1_500, "B": 1_000, "Mono": 600}


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    unlabelled(table(1, **KNOWN, NK=300)).to_parquet(tube := folder / "tube.parquet")
    model = trained(tmp_path_factory.mktemp("training"), table(0, **KNOWN))
    model.discover(tube).save(folder / "found", report=False)
    mudflow.cluster(tube, clusters=4, scale="none").save(folder / "clusters", report=False)
    with App(folder) as app:
        yield app


def test_a_finding_says_why_to_believe_it(browser, app):
    page = open_page(browser, app, address_of("discover", found="found"))
    about = page.inner_text(".about p")
    assert "Absent from the training samples (0" in about
    assert "CD56 higher" in about.partition("Against training")[2]
    assert "tube 8.8" in about
    assert page.faults == []


def test_named_clusters_become_a_model_of_gates(browser, app):
    page = open_page(browser, app, address_of("discover", found="clusters"))
    page.locator(".finding", has_text="Cluster 4").click()
    assert "CD56+" in page.inner_text(".about h2")
    page.get_by_label("Name it").fill("NK")
    page.get_by_role("button", name="Make a model").click()
    page.get_by_label("Use a few ordinary 2-D gates").check()
    page.get_by_role("button", name="Save the new model").click()
    page.locator("h1:text('.mudflow')").wait_for()
    events = table(2, **KNOWN, NK=200)
    result = mudflow.load_model(next(app.folder.glob("*.mudflow"))).gate(unlabelled(events))
    assert f1(events.label == "NK", result.mask("NK")) > 0.97
    assert "NK" in result.gates
    assert page.faults == []
