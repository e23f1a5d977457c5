"""A stock Firefox, driven through Marionette. Its few calls are named as Playwright names them."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
# Port 0 is any that is free. Without names to look up, it contacts nothing but the app.
_PREFERENCES = 'user_pref("marionette.port", 0);\nuser_pref("network.dns.disabled", true);\n'
_KEYS = {
    "Enter": "\ue006",
    "Shift": "\ue008",
    "Control": "\ue009",
    "Escape": "\ue00c",
    "ArrowUp": "\ue013",
    "Delete": "\ue017",
}


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return found


@contextmanager
def firefox_page(profile, address):
    (profile / "user.js").write_text(_PREFERENCES)
    command = [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            noted = profile / "MarionetteActivePort"
            port = int(until(lambda: noted.exists() and noted.read_text()))
            with (
                socket.create_connection(("127.0.0.1", port)) as line,
                line.makefile("rwb") as pipe,
            ):
                yield _Page(pipe, address)
        finally:
            process.terminate()


class _Page:
    def __init__(self, pipe, address):
        self._pipe, self.mouse, self.keyboard = pipe, self, self
        self._receive()
        self._ask("NewSession")
        self._ask("SetWindowRect", width=1366, height=768)
        self._ask("Navigate", url=address)

    def evaluate(self, expression):
        return self._ask("ExecuteScript", script=f"return {expression}", args=[], sandbox=None)[
            "value"
        ]

    def move(self, x, y):
        self._act("pointer", {"type": "pointerMove", "x": round(x), "y": round(y)})

    def down(self):
        self._act("pointer", {"type": "pointerDown", "button": 0})

    def up(self):
        self._act("pointer", {"type": "pointerUp", "button": 0})

    def click(self, x, y, click_count=1):
        self.move(x, y)
        press = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._act("pointer", *press * click_count)

    def press(self, chord):
        keys = [_KEYS.get(name, name) for name in chord.split("+")]
        downs = [{"type": "keyDown", "value": key} for key in keys]
        self._act("key", *downs, *({"type": "keyUp", "value": key} for key in reversed(keys)))

    def _act(self, device, *actions):
        self._ask("PerformActions", actions=[{"type": device, "id": device, "actions": actions}])

    def _ask(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._pipe.write(b"%d:%s" % (len(message), message))
        self._pipe.flush()
        _, _, error, answer = self._receive()
        assert error is None, error
        return answer

    def _receive(self):
        length = b""
        while (byte := self._pipe.read(1)) not in (b":", b""):
            length += byte
        return json.loads(self._pipe.read(int(length)))
