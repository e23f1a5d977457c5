"""Sphinx's settings. docs/contributing.md has the command that builds the manual."""

import typer
from typer.cli import get_docs_for_click

import mudflow
from mudflow.cli import build_app

project = "mudflow"
release = mudflow.__version__
html_theme = "furo"
html_show_copyright = False
exclude_patterns = ["_build"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
smartquotes = False  # it would turn the hyphens of an option into a dash
default_role = "literal"  # docstrings set code in single backticks
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True


def add_the_commands(_, page, source):
    if page == "commands":
        group = typer.main.get_command(build_app())
        for name, command in group.commands.items():
            source[0] += "\n" + get_docs_for_click(
                obj=command, ctx=typer.Context(command), indent=1, name=name, call_prefix="mudflow"
            )


def setup(sphinx):
    sphinx.connect("source-read", add_the_commands)
