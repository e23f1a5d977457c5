"""`mudflow app`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mudflow.core.errors import InputError, needs_extra


def app(
    folder: Annotated[
        Path, Argument(metavar="FOLDER", help="The app reads and writes only under this folder.")
    ] = Path(),
    port: Annotated[
        int | None,
        Option(metavar="N", min=0, max=65535, help="8642 by default, or any that is free."),
    ] = None,
    no_browser: Annotated[
        bool, Option("--no-browser", help="Print the link, and do not open it.")
    ] = False,
) -> None:
    """Train, gate, review, correct and export in a browser."""
    if not (find_spec("flask") and find_spec("waitress")):
        raise InputError(needs_extra("The app", "app"))
    from mudflow.app.server import serve
    from mudflow.core.compiled import start_without_blas

    start_without_blas()
    serve(folder, port, open_browser=not no_browser)
