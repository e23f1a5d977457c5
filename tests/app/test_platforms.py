"""The app where files can be held open, and paths mean more than they seem to."""

from pathlib import Path

import pytest
from support.platforms import WINDOWS, held_open

from mudflow.app import root
from mudflow.app.root import OutsideError, Root
from mudflow.app.snapshot import Snapshot
from mudflow.core.errors import OutputError
from mudflow.core.files import atomic_path

EARLIER = {"statistics.csv": "1", "run.json": "2", "events/a.parquet": "3", "figures/a.png": "4"}


def write(folder, texts):
    for name, text in texts.items():
        with atomic_path(folder / name) as partial:
            partial.write_text(text)


def texts_in(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.fixture
def interrupted(tmp_path):
    write(out := tmp_path / "out", EARLIER)
    snapshot = Snapshot([out])
    write(out, {"run.json": "new", "events/a.parquet": "new", "more/b.parquet": "new"})
    (out / "figures" / "a.png").unlink()
    (out / "figures").rmdir()
    return out, snapshot


def test_cancelling_with_a_table_open_puts_everything_back(interrupted):
    out, snapshot = interrupted
    with held_open(out / "statistics.csv"):
        snapshot.restore()
    assert texts_in(out) == EARLIER
    assert list(out.parent.iterdir()) == [out]
    assert not (out / "more").exists()


def test_a_new_table_that_is_open_is_named_with_its_earlier_copy(interrupted):
    out, snapshot = interrupted
    write(out, {"statistics.csv": "new"})
    named = r"statistics\.csv: it is open.*earlier one is .*\.before.statistics\.csv"
    with held_open(out / "statistics.csv"), pytest.raises(OutputError, match=named):
        snapshot.restore()
    assert texts_in(out) == EARLIER | {"statistics.csv": "new"}
    assert next(out.parent.glob(".*.before/statistics.csv")).read_text() == "1"


@pytest.mark.parametrize("name", ["a\0b", "NUL", "a/con.txt", "COM1/a", "a.fcs:stream"])
def test_what_is_no_file_is_refused(tmp_path, name):
    if WINDOWS or "\0" in name:
        with pytest.raises(OutsideError):
            Root(tmp_path).path(name)
    else:
        assert Root(tmp_path).path(name) == tmp_path / name


def test_a_folder_on_a_mapped_drive_holds_paths_in_either_spelling(tmp_path, monkeypatch):
    """`share` stands for the folder's real name, and `letter` for the one in a workspace."""
    (share := tmp_path / "share").mkdir()
    letter, served = tmp_path / "letter", Root(share)

    def respelt(path, old, new):
        return Path(str(path).replace(str(old), str(new)))

    monkeypatch.setattr(root, "by_drive_letter", lambda path: respelt(path, share, letter))
    monkeypatch.setattr(root.os.path, "realpath", lambda path: respelt(path, letter, share))
    assert served.path(letter / "a.fcs") == served.path("a.fcs") == share / "a.fcs"
    assert not served.holds(tmp_path / "other" / "a.fcs")


def test_a_macs_hidden_twin_of_a_table_is_not_offered(app, results):
    (results / "._statistics.csv").write_bytes(b"\0\5")
    names = [file["name"] for file in app.call("files", path="scratch/results")["files"]]
    assert [name for name in names if "statistics" in name] == ["statistics.csv"]
