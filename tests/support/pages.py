"""Reports for tests: writing one as `gate` does, reading it back, and opening it in Chromium."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import lxml.html

from mudflow.result_store.records import Identity
from mudflow.result_store.writing import write_result

CHROMIUM = shutil.which("chromium")
_QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


def record_of(result, folder, path=None):
    return write_result(
        folder, result, Identity(result.name, path, "ab" * 32), "settings", plots=False
    )


def parsed(path):
    return lxml.html.fromstring(Path(path).read_text(encoding="utf-8"))


def text(element):
    return " ".join(element.text_content().split())


def table_rows(table):
    return [[text(cell) for cell in row] for row in table.xpath("./tbody/tr")]


def chromium(page, *options):
    """Open a local page, and return what Chromium prints to its output and to its log."""
    sandbox = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [CHROMIUM, *_QUIET.split(), *sandbox, f"--user-data-dir={profile}", *options]
        done = subprocess.run(
            [*command, Path(page).as_uri()], capture_output=True, text=True, timeout=180, check=True
        )
    return done.stdout, done.stderr
