import pytest
from support.platforms import held_open

from mudflow.core import files
from mudflow.core.errors import FileInUseError


def rewrite(path):
    with files.atomic_path(path) as partial:
        partial.write_text("new")


@pytest.mark.parametrize("change", [rewrite, files.remove_file, lambda p: files.check_free([p])])
def test_an_open_file_is_named_and_left_whole(tmp_path, change):
    (table := tmp_path / "a.csv").write_text("old")
    with held_open(table), pytest.raises(FileInUseError, match=r"a\.csv: it is open in another"):
        change(table)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_path_too_long_for_windows_is_called_that(tmp_path, monkeypatch):
    """Windows itself says only that the path was not found."""
    monkeypatch.setattr(files, "_LONGEST_PATH", len(str(tmp_path)) + 50)
    not_found = FileNotFoundError(2, "The system cannot find the path specified")
    assert "a shorter path" in str(files.write_error(tmp_path / ("x" * 50), not_found))
    assert "cannot find" in str(files.write_error(tmp_path / ("x" * 49), not_found))
    assert "is full" in str(files.write_error(tmp_path / ("x" * 50), OSError(28, "It is full")))


def test_a_file_that_is_held_for_a_moment_is_waited_for(tmp_path, monkeypatch):
    (table := tmp_path / "a.csv").write_text("old")
    waits, scanner = files._WAITS, held_open(table)
    scanner.__enter__()
    files._WAITS = waits
    monkeypatch.setattr(files.time, "sleep", lambda _: scanner.__exit__(None, None, None))
    rewrite(table)
    assert table.read_text() == "new"
