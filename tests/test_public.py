"""The Python API as a whole: its docstrings, their examples, and its errors."""

import doctest
import inspect
import re
import shutil
from functools import cached_property
from unittest.mock import Mock

import numpy as np
import pytest
from support import tubes

import mudflow
from mudflow import cli


def public():
    names = {name: getattr(mudflow, name) for name in mudflow.__all__}
    names |= {f"figures.{n}": getattr(mudflow.figures, n) for n in mudflow.figures.__all__}
    for name, value in names.items():
        yield name, value
        for owner in inspect.getmro(value) if inspect.isclass(value) else ():
            for key, member in vars(owner).items() if "mudflow" in owner.__module__ else ():
                own = inspect.isfunction(member) and "mudflow" in member.__code__.co_filename
                kinds = property, cached_property, classmethod
                if not key.startswith("_") and (own or isinstance(member, kinds)):
                    yield f"{name}.{key}", getattr(value, key)


DOCS = {name: inspect.getdoc(value) or "" for name, value in public()}


def test_every_public_name_has_a_docstring_that_numpy_style_tools_read():
    assert [name for name, text in DOCS.items() if not text] == []
    for name, value in public():
        section = DOCS[name].partition("Parameters\n----------\n")[2].partition("\n\n")[0]
        for entry in re.split(r"\n(?=\S)", section) if section else ():
            heading, _, description = entry.partition("\n")
            assert description, f"{name}: {heading} needs its description on a line below"
            listed = heading.partition(" : ")[0].split(", ")
            assert set(listed) <= set(inspect.signature(value).parameters), name


@pytest.mark.parametrize("name", [name for name, text in DOCS.items() if ">>>" in text])
def test_the_examples_run(name, experiment, two_colours, tmp_path, monkeypatch):
    shutil.copytree(experiment.folder.parent / "in", tmp_path / "tubes")
    study = mudflow.read_study(tubes.workspace(tmp_path, [tubes.tube()]))
    monkeypatch.chdir(tmp_path)
    known = {"mudflow": mudflow, "np": np, "study": study, "model": two_colours}
    examples = doctest.DocTestParser().get_doctest(
        DOCS[name], known | {"results": experiment}, name, None, 0
    )
    assert not doctest.DocTestRunner(verbose=False).run(examples).failed


def test_errors_name_keywords_in_python_and_options_on_the_command_line(
    experiment, monkeypatch, capsys, tmp_path
):
    with pytest.raises(mudflow.InputError, match="Give `reference` one of: drug, vehicle"):
        mudflow.compare(experiment, "group", reference="x")
    options = f"--by group --reference x -o {tmp_path}".split()
    monkeypatch.setattr("sys.argv", ["mudflow", "compare", str(experiment.folder), *options])
    monkeypatch.setattr(cli, "gc", Mock())
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    with pytest.raises(SystemExit):
        cli.main()
    assert "Give --reference one of" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("message", "in_python"),
    [
        ("--min-confidence must be", "`min_confidence` must be"),
        ("give --compensation none.", "give `compensation='none'`."),
        ("with --channel-map 'A=B'", "with `channel_map={'A': 'B'}`"),
        ("--name '1=NK cells'", "`names={1: 'NK cells'}`"),
        ("day--one.fcs, a --copy.fcs, `mudflow withdraw --undo`", None),
    ],
)
def test_options_become_keywords(message, in_python):
    assert str(mudflow.InputError(message)) == (in_python or message)
