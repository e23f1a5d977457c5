"""One gate, edited in every way with the mouse and the keys, in Chromium and in Firefox."""

import json

import numpy as np
import pytest
from support.app import address_of, open_page
from support.firefox import FIREFOX, firefox_page, until

import mudflow


@pytest.fixture(params=["chromium", "firefox"])
def page(request, app, results, tmp_path):
    place = {"results": "scratch/results", "sample": "donor_05", "view": "correct"}
    address = address_of("review", **place, gate=["Time", "Cells"])
    if request.param == "chromium":
        opened = open_page(request.getfixturevalue("browser"), app, address)
        yield opened
        opened.context.close()
        assert opened.faults == []
    else:
        if not FIREFOX:
            pytest.skip("Firefox is not installed")
        with firefox_page(tmp_path, app.link + address) as opened:
            yield opened


def test_a_gate_is_dragged_reshaped_nudged_typed_undone_and_restored(page, results):
    folder, cells = mudflow.open_results(results), ("Time", "Cells")

    def found(selector):
        return f"document.querySelector({json.dumps(selector)})"

    def text(selector):
        return page.evaluate(f"{found(selector)}?.textContent")

    def centre(selector):
        box = until(lambda: page.evaluate(f"{found(selector)}?.getBoundingClientRect().toJSON()"))
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def pull(selector, right, down):
        page.mouse.move(*(start := centre(selector)))
        page.mouse.down()
        page.mouse.move(start[0] + right, start[1] + down)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    def saved(edits):
        until(lambda: text(".edits span") == f"{edits} edit{'s' * (edits > 1)} saved")
        until(lambda: text("[aria-busy=true]") is None)
        return folder.result("donor_05").gates[cells].corners

    page.mouse.click(*centre("[aria-label=Reviewer]"))
    press("A")
    automatic, label = folder.result("donor_05"), ".gate-label tspan"
    usual, shown, tree = automatic.gates[cells].corners, until(lambda: text(label)), text("tbody")
    pull("path.gate.active", 40, 0)
    until(lambda: text(label) != shown)
    assert (text("path.ghost"), folder.edits("donor_05")) == ("", [])
    page.mouse.up()
    moved = saved(1)
    assert np.allclose(moved - usual, ((moved - usual)[0, 0], 0), atol=1)
    counts = folder.result("donor_05").counts
    assert counts[cells] < automatic.counts[cells]
    assert text(label) == f"{100 * counts[cells] / counts[cells[:-1]]:.2f}%"
    assert text("tbody") != tree

    pull("circle.handle", 8, -8)
    page.mouse.up()
    pulled = saved(2)
    assert (pulled[0] > moved[0]).all()
    assert np.allclose(pulled[1:], moved[1:])
    press("Shift+ArrowUp")
    assert saved(3)[0, 1] > pulled[0, 1]
    page.mouse.click(*centre("[aria-label='Vertex X']"), click_count=3)
    press(*"50k", "Enter")
    assert saved(4)[0, 0] == pytest.approx(50_000)

    page.mouse.click(*centre("path.handle + path.handle"), click_count=2)
    assert len(saved(5)) == len(usual) + 1
    press("Delete")
    assert len(saved(6)) == len(usual)
    press("Control+z")
    assert len(saved(5)) == len(usual) + 1
    press("Control+Shift+z")
    assert len(saved(6)) == len(usual)

    # In the middle of a polygon, undo takes back a corner and no saved edit.
    press("p")
    until(lambda: text(".drawable"))
    page.mouse.click(*centre(".large image"))
    press("Control+z", "Escape")
    page.mouse.click(*centre("[title='Go back to the dashed gate']"))
    assert np.array_equal(saved(7), usual)
    assert text(label) == shown
