"""The editor's calls, without a browser. FlowKit recounts whatever they leave behind."""

import shlex

import numpy as np
import pytest
from support import exports
from support.exports import flowkit_counts, flowkit_gatingml_counts
from typer.testing import CliRunner

import mudflow
from mudflow.cli import build_app

RESULTS = "scratch/results"
T_CELLS = ["Time", "Cells", "Singlets", "Live", "Lymphocytes", "T cells"]


class Editor:
    """One sample of a folder, as the page has it."""

    def __init__(self, app, folder, sample):
        self.app, self.about = app, {"folder": folder, "sample": sample}

    def plot(self, **what):
        """What to call the plot in a drawing, and its contents."""
        folder = self.about["folder"]
        shown = self.app.call("plot", folder=folder, plot=self.about | what)
        axes, revision = [axis["key"] for axis in shown["axes"]], self.signed()["seen"]
        return self.about | {"parent": shown["parent"], "axes": axes, "revision": revision}, shown

    def signed(self):
        return self.app.signed(*self.about.values())

    def change(self, action, **more):
        return self.app.call(action, **self.signed(), **more)

    def counts(self):
        overview = self.app.call("overview", folder=self.about["folder"])
        (own,) = (each for each in overview["samples"] if each["name"] == self.about["sample"])
        paths = (tuple(each["path"]) for each in overview["populations"])
        return dict(zip(paths, own["counts"], strict=True))


def any_shape(random):
    low, high = random.uniform(0.02, 0.3, 2), random.uniform(0.6, 0.98, 2)
    corners = np.array([low, (high[0], low[1]), high, (0.5, 0.99), (low[0], high[1])])
    spread = np.diag((high - low) ** 2 / 4) + random.uniform(-0.01, 0.01) * np.eye(2)[::-1]
    shapes = [
        {"type": "polygon", "vertices": (corners + random.normal(0, 0.02, (5, 2))).tolist()},
        {"type": "rectangle", "low": low.tolist(), "high": high.tolist()},
        {"type": "rectangle", "low": low.tolist(), "high": [None, None]},
        {"type": "rectangle", "low": [low[0], None], "high": [high[0], None]},
        {
            "type": "ellipsoid",
            "mean": ((low + high) / 2).tolist(),
            "covariance": spread.tolist(),
            "distance_square": 1,
        },
    ]
    return shapes[random.integers(len(shapes))]


def edit_at_random(editor, random, paths, steps):
    for _ in range(steps):
        path, details = (
            paths[random.integers(len(paths))],
            editor.app.call("sample", **editor.about),
        )
        possible = ["set_gates"] * 4 + ["restore"]
        possible += ["undo"] * bool(details["edits"]) + ["redo"] * bool(details["undone"])
        action = random.choice(possible)
        if action != "set_gates":
            editor.change(action, populations=[path])
            continue
        plot, shown = editor.plot(population=path)
        if len(shown["axes"]) == 1:
            plot, _ = editor.plot(parent=plot["parent"], axes=[*plot["axes"], "model-1"])
        drawing = {"plot": plot, "shapes": [[path, any_shape(random)]]}
        (while_dragged,) = editor.app.call("count", **drawing)
        on_release = editor.app.call("recount", **plot, drawings=[drawing])
        editor.change(action, drawing=drawing)
        assert list(editor.counts().values()) == on_release
        assert editor.counts()[tuple(path)] == while_dragged


@pytest.mark.parametrize("seed", range(2))
def test_after_any_edits_flowkit_counts_the_exported_gates_alike(app, results, seed):
    editor, file = Editor(app, RESULTS, "donor_05"), app.folder / "new" / "donor_05.fcs"
    automatic = editor.counts()
    paths = [path for path in automatic if path[1:] and " and " not in path[-1]]
    edit_at_random(editor, np.random.default_rng(seed), paths, 14)
    mudflow.open_results(results).export(["gatingml", "flowjo-polygons"])
    counts = editor.counts()
    assert counts != automatic
    assert counts == flowkit_gatingml_counts(results / "gatingml" / "donor_05.xml", file)
    (workspace,) = results.glob("flowjo-polygons/*.wsp")
    assert counts == exports.automatic(flowkit_counts(workspace)["donor_05.fcs"])


def test_a_shape_comes_back_where_it_was_drawn_beside_the_automatic_one(app, results):
    editor = Editor(app, RESULTS, "donor_05")

    def gate():
        plot, shown = editor.plot(population=T_CELLS)
        return plot, next(each for each in shown["gates"] if each["path"] == T_CELLS)

    plot, automatic = gate()
    triangle = {"type": "polygon", "vertices": [[0.1, 0.1], [0.9, 0.1], [0.9, 0.8]]}
    editor.change("set_gates", drawing={"plot": plot, "shapes": [[T_CELLS, triangle]]})
    edited = gate()[1]
    assert np.allclose(edited["shape"]["vertices"], triangle["vertices"])
    assert (automatic["ghost"], edited["ghost"]) == (None, automatic["shape"])
    editor.change("restore", populations=[T_CELLS])
    assert gate()[1] == automatic


def test_a_change_to_what_was_not_seen_or_by_nobody_is_refused(app, results):
    editor = Editor(app, RESULTS, "donor_05")
    earlier, (plot, _) = editor.signed(), editor.plot(population=T_CELLS)
    drawing = {"plot": plot, "shapes": [[T_CELLS, any_shape(np.random.default_rng(0))]]}
    assert "your name" in app.refusal("set_gates", **earlier | {"reviewer": " "}, drawing=drawing)
    editor.change("set_gates", drawing=drawing)
    for action in ("approve", "undo", "set_gates"):
        assert "changed elsewhere" in app.refusal(action, **earlier, drawing=drawing)
    assert len(mudflow.open_results(results).history("donor_05").acts) == 1


def test_gates_drawn_from_nothing_are_standard_files_that_the_command_trains_from(
    app, scratch, monkeypatch
):
    folder, files = "scratch/drawn", ["training/donor_01.fcs", "training/donor_02.fcs"]
    app.call("start_draft", folder=folder, files=files)
    first, second = (Editor(app, folder, name) for name in ("donor_01", "donor_02"))
    channels = app.call("sample", **first.about)["channels"]
    one, other = [each["detector"] for each in channels if each["stained"]][:2]
    first.change("set_up", channel={"detector": one, "marker": "CD999", "scale": "arcsinh"})
    first.change("set_up", spill={"dye": one, "detector": other, "percent": 25})
    random, paths = np.random.default_rng(0), [["Cells"], ["Cells", "Bright"]]
    for path, axes in zip(paths, [[], [one, other]], strict=True):
        drawing = {"plot": first.plot(parent=path[:-1], axes=axes)[0]}
        shape = {"type": "polygon", "vertices": [[0.1, 0], [0.9, 0], [0.9, 0.9], [0.1, 0.6]]}
        first.change(
            "change_tree", change={"type": "add", "drawing": drawing | {"shapes": [[path, shape]]}}
        )
    drawn = first.counts()
    plot, _ = second.plot(population=paths[1])
    second.change("set_gates", drawing={"plot": plot, "shapes": [[paths[1], any_shape(random)]]})
    assert first.counts() == drawn
    assert all(drawn.values())
    for editor, file in zip((first, second), files, strict=True):
        xml = app.folder / folder / f"{editor.about['sample']}.xml"
        assert editor.counts() == flowkit_gatingml_counts(xml, app.folder / file)

    task = {"kind": "traindrawn", "draft": folder, "output": "scratch/drawn.mudflow"}
    monkeypatch.chdir(app.folder)
    words = shlex.split(app.call("preview", **task)["command"])[1:]
    assert CliRunner().invoke(build_app(), [*words, "--no-report"]).exit_code == 0
    model = mudflow.load_model(scratch / "drawn.mudflow")
    assert "CD999" in {each.marker for each in model.panel.channels}
    gated = model.gate(files[0]).counts
    assert {path: gated[path] for path in drawn} == pytest.approx(drawn, rel=0.05)

    app.call("start_draft", folder="scratch/again", files=files[:1], gates=f"{folder}/donor_01.xml")
    assert Editor(app, "scratch/again", "donor_01").counts() == drawn
