import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "architecture.md").read_text()
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
LAYERS = PROJECT["tool"]["importlinter"]["contracts"][0]["layers"]


def test_the_picture_is_the_enforced_contract():
    assert PAGE.split("```")[1].strip().splitlines() == LAYERS


def test_every_package_has_its_job_described():
    packages = [name for layer in LAYERS for name in layer.split(" | ")]
    assert re.findall(r"^\| `(\w+)/` \|", PAGE, re.MULTILINE) == packages


def test_no_module_lies_outside_a_package():
    loose = {path.name for path in (ROOT / "src" / "mudflow").glob("*.py")}
    assert loose == {"__init__.py", "__main__.py"}
