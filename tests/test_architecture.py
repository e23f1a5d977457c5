import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "contributing.md").read_text("utf-8")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
LAYERS = PROJECT["tool"]["importlinter"]["contracts"][0]["layers"]


def test_the_picture_is_the_enforced_contract_with_the_job_of_each_package():
    picture = PAGE.split("```text")[1].split("```")[0].strip()
    rows = [re.split(" {2,}", line) for line in picture.splitlines()]
    assert [layer for layer, _ in rows] == LAYERS
    assert [layer for layer, jobs in rows if jobs.count(";") != layer.count("|")] == []


def test_no_module_lies_outside_a_package():
    loose = {path.name for path in (ROOT / "src" / "mudflow").glob("*.py")}
    assert loose == {"__init__.py", "__main__.py"}
