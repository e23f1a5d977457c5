"""A running `mudflow app`, a client for its API, and its page in headless Chromium."""

import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode

import msgspec
from support.pages import _QUIET, CHROMIUM

from mudflow.result_store.records import event_table_path, plots_path, read_records, write_record

_OWN_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
LAPTOP = {"width": 1366, "height": 680}
PIXEL = """(frame, [x, y]) => {
  const side = frame.viewBox.baseVal.width - 58;
  const point = new DOMPoint(x * side, (1 - y) * side).matrixTransform(frame.getScreenCTM());
  return [point.x, point.y];
}"""


class App:
    """The command itself, on a free port of this machine."""

    def __init__(self, folder, port=0, *, named=True):
        self.folder = folder
        command = [sys.executable, "-m", "mudflow", "app", "--no-browser", f"--port={port}"]
        command, start = ([*command, folder], None) if named else (command, folder)
        self.process = subprocess.Popen(
            command, cwd=start, stdout=subprocess.PIPE, encoding="utf-8", creationflags=_OWN_GROUP
        )
        self.link = next(line.strip() for line in self.process.stdout if "token=" in line)
        port, self.token = re.fullmatch(r"http://127.0.0.1:(\d+)/\?token=(.+)", self.link).groups()
        self.port, self.origin = int(port), f"http://127.0.0.1:{port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.process.terminate()
        self.process.communicate(timeout=60)

    def restart(self):
        self.stop()
        self.__init__(self.folder, self.port)

    def request(self, method, path, body=None, **changes):
        """With the page's own headers, but for `changes`. None leaves one out."""
        headers = {"Origin": self.origin, "Cookie": f"mudflow-{self.port}={self.token}"}
        headers |= {name.replace("_", "-"): value for name, value in changes.items()}
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        connection.request(method, path, body, {k: v for k, v in headers.items() if v is not None})
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def call(self, name, /, **asked):
        response = self.request("POST", f"/api/{name}", json.dumps(asked))
        assert response.status == 200, response.body
        return json.loads(response.body)

    def refusal(self, name, /, **asked):
        response = self.request("POST", f"/api/{name}", json.dumps(asked))
        assert response.status in (400, 403), response.body
        return json.loads(response.body)["error"]

    def signed(self, folder, sample, reviewer="AB"):
        """What a change must name, as a page that has just shown the sample would."""
        seen = self.call("sample", folder=folder, sample=sample)["revision"]
        return {"folder": folder, "sample": sample, "seen": seen, "reviewer": reviewer}

    def wait(self, until=lambda job: False):
        while (job := self.call("job"))["state"] == "running" and not until(job):
            time.sleep(0.02)
        return job

    def run(self, **task):
        self.call("start", **task)
        return self.wait()


def lengthen_queue(folder, count):
    """Copy a result folder's first sample under other names, which is quicker than gating."""
    name, record = next(iter(read_records(folder).items()))
    for number in range(count):
        copy = f"tube_{number + 1}"
        write_record(folder, msgspec.structs.replace(record, name=copy, key=f"{number:x}"))
        for located in (event_table_path, plots_path):
            located(folder, copy).hardlink_to(located(folder, name))


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    flags = [flag for flag in _QUIET.split() if flag != "--headless"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        yield browser
        browser.close()


def open_page(browser, app, address="", *, reviewer="", beside=None):
    """`page.faults` collects script errors, policy violations and requests to other origins.

    With `beside` it is another tab of that page's window.
    """
    window = beside.context if beside else browser.new_context(viewport=LAPTOP)
    page = window.new_page()
    if reviewer:
        identity = json.dumps(json.dumps({"reviewer": reviewer}))
        page.add_init_script(f"if (location.host) localStorage.identity = {identity}")
    page.set_default_timeout(60_000)
    page.faults = []
    page.on("pageerror", lambda error: page.faults.append(str(error)))
    page.on(
        "console",
        lambda message: (
            message.type == "error"
            and "Failed to load resource" not in message.text
            and page.faults.append(message.text)
        ),
    )
    page.on(
        "request",
        lambda request: (
            request.url.startswith((app.origin, "data:")) or page.faults.append(request.url)
        ),
    )
    page.goto(app.link + address)
    return page


def settled(page):
    """Wait until the screen shows what was last asked for, and all of it is saved."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    page.locator(".body[aria-busy=false]:not(:has([aria-busy=true]))").wait_for()


def approve(page):
    page.locator("button.primary:enabled", has_text="Approve").wait_for()
    page.keyboard.press("a")


def pixel(page, place, plot=".large"):
    """Where a place from 0 to 1 on a plot is in the window."""
    return page.locator(f"{plot} .frame").first.evaluate(PIXEL, place)


def drag(page, start, end, plot=".large", *, release=True):
    page.mouse.move(*pixel(page, start, plot))
    page.mouse.down()
    page.mouse.move(*pixel(page, end, plot), steps=3)
    if release:
        page.mouse.up()


def draw_polygon(page, corners):
    """Click places on the large plot, and close the polygon on its first corner."""
    page.get_by_role("button", name="Polygon").click()
    for corner in [*corners, corners[0]]:
        page.mouse.click(*pixel(page, corner))


def address_of(screen, **place):
    """Lists, such as a population's path, are spelt as the page spells them."""
    spelt = {
        k: v if isinstance(v, str) else json.dumps(v, separators=",:") for k, v in place.items()
    }
    return f"#{screen}?{urlencode(spelt)}"
