"""The manual's commands and examples run on a small copy of the demo.

Reports and `evaluate`'s figures take most of the time and have their own tests, so none is drawn.
"""

import re
import shlex
import tomllib
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
import typer

import mudflow
from mudflow import simulate
from mudflow.assay import load_assay
from mudflow.cli import build_app
from mudflow.simulate import lst, trial

ROOT = Path(__file__).parents[1]
PAGES = {
    path.stem: path.read_text("utf-8")
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}
COMMANDS = typer.main.get_command(build_app())
EVENTS = 4_000


def blocks(text, kinds):
    return re.findall(rf"^```({kinds})\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def follow(page, patch):
    names = {}
    for kind, code in blocks(PAGES[page], "sh|python|toml"):
        if kind == "python":
            exec(compile(code, f"{page}.md", "exec"), names)
        elif kind == "toml":
            Path("assay.toml").write_text(code, "utf-8")
            load_assay("assay.toml")
        else:
            for line in code.splitlines():
                program, *words = shlex.split(line, comments=True)
                if program == "cd":
                    patch.chdir(*words)
                else:
                    assert program == "mudflow"
                    if any(each.name == "no_report" for each in COMMANDS.commands[words[0]].params):
                        words.append("--no-report")
                    assert not COMMANDS.main(words, "mudflow", standalone_mode=False), line


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """The folder that the tutorial ends in. `.ci/run` runs the whole demo, at its full size."""
    with pytest.MonkeyPatch.context() as patch:
        small = partial(simulate.write_demo_study, new_donors=1, events=EVENTS)
        patch.setattr(simulate, "write_demo_study", small)
        patch.setattr(trial, "write_trial", partial(trial.write_trial, events=EVENTS))
        patch.setattr(lst, "write_lst_study", partial(lst.write_lst_study, events=EVENTS))
        for step in ("_gate", "_compile_discovery", "_discover"):
            patch.setattr(f"mudflow.cli.demo.{step}", lambda *_: "")
        patch.setattr("mudflow.cli.demo._train_without_lymphocytes", lambda *_: ("", ""))
        patch.setattr("mudflow.evaluation.figures.draw_figures", lambda *_: ())
        patch.chdir(tmp_path_factory.mktemp("manual"))
        follow("tutorial", patch)
        yield Path.cwd()


def test_the_tutorial_finds_what_it_says(tutorial):
    review = pd.read_csv(tutorial / "results" / "review.csv", index_col="sample").fillna("")
    assert review.technical["donor_12"] == "shifted_channel"
    assert review.reasons["donor_15":"donor_18"].str.contains("NK cells").all()
    hits = pd.read_csv(tutorial / "comparison" / "comparison.csv").query("q < 0.05")
    assert [path.split("/")[-1] for path in hits.population] == ["NK cells"]
    assert hits.effect.item() < -1.5


@pytest.mark.parametrize(
    "page",
    [name for name, text in PAGES.items() if name != "tutorial" and blocks(text, "sh|python|toml")],
)
def test_a_guide_can_be_followed_after_the_tutorial(page, tutorial, monkeypatch):
    follow(page, monkeypatch)
    if page == "discovery":
        assert "CD56+" in pd.read_csv("found/findings.csv").phenotype[0]


def test_commands_that_cannot_be_run_here_are_understood():
    shown = "\n".join(code for text in PAGES.values() for _, code in blocks(text, "bash"))
    lines = re.findall(r"^(?:uv run )?mudflow (\w.*)", shown, re.MULTILINE)
    lines += re.findall(r"`mudflow (\w+ [^`]+ -o [^`]+)`", "\n".join(PAGES.values()))
    assert lines
    for line in lines:
        name, *words = shlex.split(line, comments=True)
        COMMANDS.commands[name].make_context(name, words)


def test_every_option_that_is_named_exists():
    known = {"--help", "--reinstall", "--upgrade"}  # the last two are uv's and pip's
    for command in COMMANDS.commands.values():
        known |= {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
    assert set(re.findall(r"`(--[a-z-]+)", "\n".join(PAGES.values()))) <= known


def test_the_source_and_the_readme_name_pages_that_exist():
    files = [ROOT / "README.md", *ROOT.glob("src/**/*.py"), *ROOT.glob("benchmarks/*.py")]
    text = "\n".join(file.read_text("utf-8") for file in files)
    assert [
        name for name in re.findall(r"docs/[\w/-]+\.\w+", text) if not (ROOT / name).exists()
    ] == []


def test_the_version_is_the_same_everywhere():
    version = mudflow.__version__
    assert (
        tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"] == version
    )
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert f"\n## {version}\n" in PAGES["CHANGELOG"]
