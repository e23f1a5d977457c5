"""Review by gate, one fix for many samples, and drawing from nothing, in Chromium."""

import shutil

import pytest
from support.app import address_of, drag, draw_polygon, pixel, settled

import mudflow

expect = pytest.importorskip("playwright.sync_api").expect

SLOW = {"timeout": 60_000}


def press(page, name):
    page.get_by_role("button", name=name).click()


def centre(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def pull(page, element, right, down):
    x, y = centre(element)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + right, y + down, steps=2)


def test_another_reviewers_edit_is_not_undone_by_a_key(results, visit):
    folder = mudflow.open_results(results)
    folder.correct("donor_05", range(500), "Cells", remove=True, reviewer="Bob")
    page = visit("#review?results=scratch/results&sample=donor_05&view=statistics")
    settled(page)
    page.keyboard.press("u")
    page.get_by_text("That edit is Bob's").wait_for()
    assert len(folder.edits("donor_05")) == 1
    press(page, "Undo it all the same")
    settled(page)
    assert folder.edits("donor_05") == []


def test_the_time_gate_of_a_steady_run_can_be_pulled_in(results, visit):
    page = visit("#review?results=scratch/results&sample=donor_05&view=correct")
    settled(page)
    drag(page, (1.02, 0.5), (0.5, 0.5))
    page.get_by_text("1 edit saved").wait_for()
    counts = mudflow.open_results(results).result("donor_05").counts
    assert counts["Time",] == pytest.approx(counts[()] / 2, rel=0.1)


def test_a_quadrant_is_fixed_once_in_the_grid_of_a_real_study(app, scratch, shared_data, visit):
    source = shared_data / "placement" / "hipc"
    first, *others = sorted(source.glob("Yale*A.fcs")) + sorted(source.glob("UCLA*.fcs"))
    model = mudflow.train(mudflow.read_study([source / "gates.wsp", first]), check=False)
    rows = (f"{file.stem},{file.stem.partition('_')[0]}\n" for file in others)
    (scratch / "sheet.csv").write_text("sample,site\n" + "".join(rows))
    files = [shutil.copyfile(file, scratch / file.name) for file in others]
    mudflow.gate_files(model, files, scratch / "out", samples=scratch / "sheet.csv", report=False)
    folder, names = mudflow.open_results(scratch / "out"), [file.stem for file in others]
    folder.approve(names[2], "Bob")
    before = {name: folder.result(name).counts for name in names}
    quadrant = [path for path in model.tree.children(("CD4",)) if path[-1] != "Activated"]

    page = visit(address_of("review", results="scratch/out", view="across", gate=quadrant[0]))
    cells = page.locator(".cell:has(image)")
    expect(cells).to_have_count(4, **SLOW)
    page.get_by_label("Filter by the sample sheet").select_option(label="site: Yale")
    expect(cells).to_have_count(2, **SLOW)
    example = page.locator(f".cell[data-sample={names[0]}]")
    example.hover()
    pull(page, example.locator("circle.handle"), 0, -10)
    page.mouse.up()
    example.get_by_role("button", name="Apply…").wait_for()
    press(page, "site: Yale")
    example.get_by_role("button", name="Apply…").click()
    page.get_by_role("button", name="Apply to 2 samples").wait_for()
    previewed = page.locator(f".cell[data-sample={names[1]}] .change b").inner_text()
    assert folder.edits(names[1]) == []
    press(page, "Apply to 2 samples")
    page.get_by_text("The gate was changed in 2 samples").wait_for()

    after = {name: folder.result(name).counts for name in names}
    assert [after[name] == before[name] for name in names] == [False, False, True, False]
    assert previewed == f"{100 * after[names[1]][quadrant[0]] / after[names[1]]['CD4',]:.2f}%"
    for counts in after.values():
        assert sum(counts[path] for path in quadrant) == counts["CD4",]


def test_a_tree_is_drawn_from_nothing_and_trained(app, scratch, visit):
    for name in ("donor_01.fcs", "donor_02.fcs"):
        shutil.copy(app.folder / "training" / name, scratch)
    page = visit("#draw?in=scratch")
    press(page, "Start with 2 tubes")
    page.get_by_role("tab", name="Gates").click()
    settled(page)

    def add(name):
        page.get_by_label("Name of the new gate").fill(name)
        page.keyboard.press("Enter")
        page.locator(".tree-rows .chosen", has_text=name).wait_for()
        settled(page)

    draw_polygon(page, [(0.1, 0), (0.95, 0), (0.95, 0.95), (0.1, 0.6)])
    add("Cells")
    press(page, "Look inside")
    settled(page)
    page.keyboard.press("e")
    drag(page, (0.1, 0), (0.5, 0.25))
    add("Small")
    page.keyboard.press("q")
    page.mouse.click(*pixel(page, (0.4, 0.3)))
    press(page, "Add the gates")
    expect(page.locator(".tree-rows tr")).to_have_count(6, **SLOW)
    settled(page)
    page.get_by_label("Y axis").select_option(label="Histogram")
    settled(page)
    page.keyboard.press("Escape")
    press(page, "Range")
    drag(page, (0.3, 0.5), (0.6, 0.5))
    add("Middle")
    press(page, "Train…")
    press(page, "Train the model")
    page.locator(".model-screen tbody").wait_for()

    gates = mudflow.load_model(scratch / "my-gates.mudflow").gates
    shapes = {path[-1]: (type(g.shape).__name__, len(g.axes)) for path, g in gates.items()}
    assert len(shapes) == 7
    assert [shapes[name] for name in ("Cells", "Small", "Middle")] == [
        ("Polygon", 2),
        ("Ellipsoid", 2),
        ("Rectangle", 1),
    ]
