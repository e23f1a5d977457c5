"""The `mudflow` command. Commands import their work when they run, so that `--help` is quick."""

import gc
import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from mudflow.core.errors import MudflowError
from mudflow.core.version import __version__

# Each command is the function of its own name in one of these modules.
_COMMANDS = {
    "demo": "demo",
    "inspect": "inspect",
    "train": "train",
    "evaluate": "evaluate",
    "gate": "gate",
    "withdraw": "withdraw",
    "export": "export",
    "discover": "discover",
    "cluster": "cluster",
    "match": "discover",
    "compare": "compare",
    "app": "app",
}


def _show_version(asked: bool) -> None:
    if asked:
        print(f"mudflow {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """Learn a lab's cytometry gates from a few samples, and apply them to new ones."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, module in _COMMANDS.items():
        app.command(name)(getattr(import_module(f"{__name__}.{module}"), name))
    return app


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows gives files and pipes a code page that has no Greek letters.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    # mudflow runs its own threads. BLAS's would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Numba's import makes many lasting objects, and sweeping them is a fifth of a short run.
    gc.set_threshold(50_000)
    try:
        build_app()(prog_name="mudflow")
    except MudflowError as error:
        print(f"Error: {error.message}", file=sys.stderr)
        sys.exit(1)
    except ImportError as error:
        # Numba's wheel needs MSVCP140.dll, which is no part of Windows or of Python.
        if not str(error).startswith("DLL load failed"):
            raise
        sys.exit(
            f"Error: {error} Install Microsoft's Visual C++ Redistributable (x64), and try again."
        )
    finally:
        gc.freeze()
