"""Filling the templates. Everything is escaped, so names from files stay text."""

import base64
import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.bccache import Bucket, FileSystemBytecodeCache
from markupsafe import Markup

from mudflow.core.files import atomic_path
from mudflow.core.short_names import shortened
from mudflow.core.text import counted
from mudflow.core.tree import path_text
from mudflow.core.version import __version__
from mudflow.plots import wording
from mudflow.plots.svg import Frames, path_data

_TEMPLATES = Path(__file__).with_name("templates")


def render(template: str, **content: Any) -> str:
    return _environment().get_template(template).render(frames=Frames(), **content)


def write_page(path: Path | str, template: str, **content: Any) -> Path:
    page, path = render(template, **content), Path(path)
    with atomic_path(path) as partial:
        # A file's name need not be valid Unicode.
        partial.write_text(page, encoding="utf-8", errors="replace")
    return path


def png_address(png: bytes) -> Markup:
    return Markup(f"data:image/png;base64,{base64.b64encode(png).decode()}")


class _KeptTemplates(FileSystemBytecodeCache):
    """Compiling the templates takes longer than gating a tube. Keeping them may fail unnoticed."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def _kept_templates() -> _KeptTemplates | None:
    """None without a temporary folder that is the user's alone."""
    with suppress(OSError, RuntimeError):
        return _KeptTemplates(pattern=f"mudflow-{__version__}-%s.cache")
    return None


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("mudflow.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        bytecode_cache=_kept_templates(),
    )
    script = "".join((_TEMPLATES / name).read_text("utf-8") for name in ("page.js", "tables.js"))
    environment.globals |= {
        "version": __version__,
        "script": Markup(script),
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "RESEARCH_USE": wording.RESEARCH_USE,
        "FEWEST_TO_QUANTIFY": wording.FEWEST_TO_QUANTIFY,
        "REASON_KINDS": wording.REASON_KINDS,
        "MISSING": wording.MISSING,
    }
    filters = (
        *(wording.whole, wording.fixed, wording.percent, wording.typeset),
        *(wording.without_folders, counted, path_text, shortened, path_data, png_address),
    )
    environment.filters |= {function.__name__: function for function in filters}
    return environment
