"""The `mudflow` command. Commands import their work when they run, so that `--help` is quick."""

import gc
import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from mudflow.core.errors import MudflowError
from mudflow.core.parallel import sweep_seldom
from mudflow.core.version import __version__

# Each command is the function of its own name in a module. Its summary fits 80 columns.
_COMMANDS = {
    "demo": ("demo", "Simulate a small study, and train, gate and discover on it."),
    "inspect": ("inspect", "Show files' channels, compensation, gates and counts."),
    "train": ("train", "Learn the gates of manually gated samples, and write a model."),
    "evaluate": ("evaluate", "Score methods against the gates of held-out samples."),
    "gate": ("gate", "Apply a model to new samples, and write a result folder."),
    "withdraw": ("withdraw", "Take samples out of a result folder."),
    "export": ("export", "Renew a result folder's exports and report."),
    "discover": ("discover", "Find the populations that nobody gated."),
    "cluster": ("cluster", "Find populations without labels or training."),
    "match": ("discover", "Align the populations of two results."),
    "compare": ("compare", "Find what differs between groups of samples."),
    "app": ("app", "Train, gate, review, correct and export in a browser."),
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
    for name, (module, summary) in _COMMANDS.items():
        command = getattr(import_module(f"{__name__}.{module}"), name)
        app.command(name, short_help=summary)(command)
    return app


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows gives files and pipes a code page that has no Greek letters.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    # mudflow runs its own threads. BLAS's would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sweep_seldom()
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
