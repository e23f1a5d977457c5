import tempfile

import pytest

from mudflow.report import page


@pytest.fixture
def compiled(monkeypatch, tmp_path):
    """Loads a template as a new process would, with `tmp_path` as the temporary folder."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return lambda: page._environment.__wrapped__().get_template("parts.html")


def test_a_later_run_does_not_compile_the_templates(compiled, monkeypatch):
    compiled()
    monkeypatch.setattr(page.Environment, "compile", None)
    assert "Pass" in compiled().module.badge("pass")


def test_a_temporary_folder_that_cannot_be_written_to_costs_no_report(compiled, tmp_path):
    tmp_path.rmdir()
    assert "Pass" in compiled().module.badge("pass")
