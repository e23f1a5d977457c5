"""Who may talk to the server, and which files it may touch."""

import json
import re
import shutil
import sys
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.platforms import WINDOWS, link

import mudflow
from mudflow.app.root import OutsideError, Root
from mudflow.app.server import _listen
from mudflow.app.workspaces import confined_inputs
from mudflow.cli.app import app as app_command
from mudflow.formats.flowjo.write_sample import absolute_uri
from mudflow.result_store.records import read_records, write_record

OUTSIDE = "lies outside lab"
GATING = {"kind": "gate", "model": "lab.mudflow", "inputs": ["new"], "output": "scratch/out"}


def test_it_listens_on_loopback_only():
    with _listen(0) as listener:
        host, port = listener.getsockname()
        with pytest.raises(mudflow.MudflowError, match=f"Port {port} is not free"):
            _listen(port)
    assert host == "127.0.0.1"


def test_without_the_extra_it_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "waitress", None)
    with pytest.raises(mudflow.MudflowError, match=re.escape('pip install ".[app]"')):
        app_command()


@pytest.mark.parametrize(
    "path", ["/", "/static/main.js", "/file?path=samples.csv", "/report?path=results", "/api/job"]
)
def test_everything_needs_the_token(app, path):
    method, body = ("POST", "{}") if "api" in path else ("GET", None)
    assert app.request(method, path, body).status == 200
    for cookie in (None, f"mudflow-{app.port}=", f"mudflow-{app.port}={app.token[:-1]}é"):
        refused = app.request(method, path, body, Cookie=cookie)
        assert refused.status == 403
        assert b"Open the link" in refused.body


def test_the_link_trades_its_token_for_a_cookie_that_scripts_cannot_read(app):
    assert app.request("GET", "/?token=guess", Cookie=None).status == 403
    opened = app.request("GET", f"/?token={app.token}", Cookie=None, Origin=None)
    assert (opened.status, opened.headers["Location"]) == (302, "/")
    assert re.search(f"{app.token}.*HttpOnly.*SameSite", opened.headers["Set-Cookie"])


def test_another_host_name_is_refused_even_with_the_token(app):
    for host in (f"elsewhere.invalid:{app.port}", "127.0.0.1:1", "127.0.0.1"):
        refused = app.request("GET", f"/?token={app.token}", Host=host, Origin=None)
        assert (refused.status, refused.headers["Set-Cookie"]) == (403, None)
    assert app.request("GET", "/", Host=f"localhost:{app.port}", Origin=None).status == 200


def test_another_page_is_refused_even_with_the_token(app):
    for origin in (None, "null", "http://elsewhere.invalid", "http://127.0.0.1:1"):
        assert app.request("POST", "/api/job", "{}", Origin=origin).status == 403
    for site in ("cross-site", "same-site"):
        linked = app.request("GET", "/file?path=samples.csv", Origin=None, Sec_Fetch_Site=site)
        assert linked.status == 403


def test_the_page_may_load_only_its_own_files_and_a_report_nothing(app):
    policy = app.request("GET", "/").headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'; script-src 'self';")
    assert "unsafe" not in policy
    for path in ("/report?path=results", "/file?path=results/report.html"):
        policy = app.request("GET", path).headers["Content-Security-Policy"]
        assert policy.startswith("sandbox ")
        assert "allow-same-origin" not in policy


def test_a_malformed_request_gets_a_sentence(app):
    for body in ("", "[", '{"path": 3}', b'{"path": "\xff"}', '{"path": "a\\u0000b"}'):
        response = app.request("POST", "/api/listing", body)
        assert response.status in (400, 403)
        assert json.loads(response.body)["error"].endswith(".")


@given(st.lists(st.sampled_from(["..", ".", "", "a", "lab", "lab-private", "out", "in", "\0"])))
def test_no_spelling_leads_out_of_the_folder(tmp_path_factory, parts):
    home = tmp_path_factory.getbasetemp().resolve() / "spellings"
    if not home.exists():
        (home / "lab" / "a").mkdir(parents=True)
        (home / "lab-private").mkdir()
        if not WINDOWS:  # there they are plain names
            link(home / "lab" / "out", home / "lab-private")
            link(home / "lab" / "in", home / "lab" / "a")
    try:
        path = Root(home / "lab").path("/".join(parts))
    except OutsideError:
        assert {"..", "", "out", "\0"} & set(parts)
    else:
        assert path.resolve().is_relative_to(home / "lab")


@pytest.mark.parametrize("way", ["../lab-private", "absolute", "scratch/link"])
def test_nothing_outside_is_read_or_written(app, scratch, way):
    if way == "scratch/link":
        link(scratch / "link", app.outside)
    there = str(app.outside) if way == "absolute" else way
    before = sorted(app.outside.rglob("*"))
    for name in ("catalogue", "listing", "model", "tubes", "findings", "files"):
        assert OUTSIDE in app.refusal(name, path=there)
    assert OUTSIDE in app.refusal("overview", folder=there)
    tube = "new/donor_05.fcs"
    assert OUTSIDE in app.refusal("start_draft", folder=f"{there}/drawn", files=[tube])
    assert OUTSIDE in app.refusal("start_draft", folder="scratch/a", files=[f"{there}/{tube}"])
    assert OUTSIDE in app.refusal("workspace", path=f"{there}/training/gates.wsp")
    assert OUTSIDE in app.refusal("workspace", path="training/gates.wsp", files=[there])
    assert app.request("GET", f"/file?path={there}/samples.csv").status == 403
    assert app.request("GET", f"/report?path={there}").status == 403
    for field in ("model", "output", "samples", "assay", "compensation", "panel"):
        assert OUTSIDE in app.refusal("start", **GATING | {field: f"{there}/new"})
    assert OUTSIDE in app.refusal("start", **GATING | {"inputs": [f"{there}/new"]})
    for task in (
        {"kind": "demo"},
        {"kind": "train", "workspace": "training/gates.wsp"},
        {"kind": "retrain", "results": "results"},
    ):
        assert OUTSIDE in app.refusal("start", **task, output=f"{there}/new.mudflow")
    assert sorted(app.outside.rglob("*")) == before
    assert app.call("listing", path="scratch") == {"folders": [], "files": []}
    assert app.call("catalogue", path="scratch")["workspaces"] == []


def test_a_link_among_the_samples_is_followed_only_within_the_folder(app, scratch):
    root = Root(app.folder)
    link(scratch / "near.fcs", app.folder / "new" / "donor_05.fcs")
    assert confined_inputs(root, "scratch") == [scratch]
    link(scratch / "far.fcs", app.outside / "new" / "donor_06.fcs")
    job = app.run(**GATING | {"inputs": ["scratch"]})
    assert f"the link scratch/far.fcs {OUTSIDE}" in job["error"]
    assert not (scratch / "out").exists()


def pointing_at(folder, workspace):
    """A workspace's text, with its samples' files named in another folder."""
    return workspace.read_text().replace('uri="', f'uri="{absolute_uri(folder)}/')


def test_files_that_a_workspace_names_outside_count_as_missing(app, scratch):
    text = pointing_at(app.outside / "training", app.folder / "training" / "gates.wsp")
    (scratch / "gates.wsp").write_text(text)
    assert len(mudflow.read_study(scratch / "gates.wsp").samples) == 4

    def found(**more):
        samples = app.call("workspace", path="scratch/gates.wsp", **more)["samples"]
        return [sample["events"] is not None for sample in samples]

    assert found() == [False] * 4
    assert "not found" in app.refusal("counts", path="scratch/gates.wsp", sample="donor_01.fcs")
    with pytest.raises(mudflow.MudflowError, match=r"None of the files of gates\.wsp is in lab"):
        confined_inputs(Root(app.folder), "scratch/gates.wsp")
    shutil.copy(app.folder / "training" / "donor_02.fcs", scratch)
    assert found() == [False, True, False, False]
    assert found(files=["training"]) == [True] * 4


def test_an_export_gives_no_address_of_a_workspaces_other_samples(app, scratch):
    link(scratch / "moved.fcs", app.outside / "training" / "donor_01.fcs")
    shutil.copy(app.folder / "training" / "donor_02.fcs", scratch)
    workspace = Path(shutil.copy(app.folder / "training" / "gates.wsp", scratch))
    inputs = [workspace, scratch / "donor_02.fcs"]
    mudflow.gate_files(app.folder / "lab.mudflow", inputs, scratch / "out", report=False)
    assert app.run(kind="export", results="scratch/out", kinds=["flowjo"])["state"] == "done"
    exported = (scratch / "out" / "flowjo" / "gates.wsp").read_text()
    assert re.findall('<DataSet uri="(.*?)"', exported) == ["donor_02.fcs"]


def test_a_workspace_that_takes_a_parameter_from_outside_is_refused(app, scratch):
    derived = (
        f'<DerivedParameters><DerivedParameter name="a" type="importCsv" '
        f'importFile="file:{app.outside}/samples.csv"/></DerivedParameters><Keywords>'
    )
    text = (app.folder / "training" / "gates.wsp").read_text()
    (scratch / "gates.wsp").write_text(text.replace("<Keywords>", derived))
    assert OUTSIDE in app.refusal("workspace", path="scratch/gates.wsp")


def test_a_result_folder_is_not_followed_to_an_input_outside(app, results):
    record, asked = read_records(results)["donor_05"], {"results": "scratch/results"}
    far = msgspec.structs.replace(record.input, path=str(app.outside / "new" / "donor_05.fcs"))
    write_record(results, record.moved(far, None))
    assert mudflow.open_results(results).result("donor_05").counts
    for name in ("undo", "approve"):
        assert OUTSIDE in app.refusal(name, **app.signed("scratch/results", "donor_05"))

    def plot_of(sample):
        plot = {"folder": "scratch/results", "sample": sample, "population": ["Cells"]}
        return {"folder": "scratch/results", "plot": plot}

    assert OUTSIDE in app.refusal("plot", **plot_of("donor_05"))
    assert app.call("plot", **plot_of("donor_06"))["events"]
    for task in ({"kind": "export", "kinds": ["fcs"]}, {"kind": "retrain", "output": "b.mudflow"}):
        assert OUTSIDE in app.refusal("start", **asked, **task)

    assert app.run(**GATING | {"output": "scratch/results"})["state"] == "done"
    assert app.call("plot", **plot_of("donor_05"))["events"]

    write_record(results, record.moved(record.input, str(app.outside / "training" / "gates.wsp")))
    assert OUTSIDE in app.refusal("start", **asked, kind="export", kinds=["flowjo"])


def test_a_record_cannot_name_its_way_out(app, results):
    file = results / ".samples" / "donor_05.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"name": "../../../../escaped"}))
    asked = {"folder": "scratch/results", "seen": "", "reviewer": "A"}
    assert "names another sample" in app.refusal("approve", **asked, sample="donor_05")
    assert "no sample called" in app.refusal("approve", **asked, sample="../.samples/donor_06")


def test_a_result_folder_with_a_link_out_is_not_written_to(app, results):
    link(results / "approvals", app.outside)
    asked = {"folder": "scratch/results", "sample": "donor_05", "seen": "", "reviewer": "A"}
    assert OUTSIDE in app.refusal("approve", **asked)
    assert OUTSIDE in app.refusal("start", **GATING | {"output": "scratch/results"})
    assert not (app.outside / "donor_05.json").exists()
