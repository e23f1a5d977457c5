from pathlib import PurePosixPath
from pathlib import PureWindowsPath as Windows

import pytest
from support.platforms import WINDOWS

from mudflow.core import drives
from mudflow.formats.flowjo import folders, write_sample


@pytest.fixture
def mapped(monkeypatch):
    monkeypatch.setattr(drives, "mapped_drives", lambda: {"Y:": r"\\core\flow\roe lab"})


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (r"\\CORE\Flow\roe lab\May\a.fcs", r"Y:\May\a.fcs"),
        (r"\\core\flow\roe lab 2\a.fcs", None),
        (r"C:\roe lab\a.fcs", None),
    ],
)
def test_a_mapped_share_goes_by_its_letter(mapped, path, expected):
    assert str(drives.by_drive_letter(Windows(path))) == (expected or path)


def test_other_systems_have_no_shares(mapped):
    path = PurePosixPath("//core/flow/roe lab/a.fcs")
    assert drives.by_drive_letter(path) == path
    assert not drives.on_known_share(path, path)


class Imagined(Windows):
    """A path on a Windows computer where every file exists. No disk or server is asked."""

    def resolve(self):
        return Imagined(str(self).replace("Y:", r"\\core\flow\roe lab"))

    def absolute(self):
        return self

    def is_file(self):
        return True


@pytest.mark.parametrize(
    ("workspace", "uri", "found"),
    [
        (r"C:\out\w.wsp", "file:////core/flow/roe%20lab/a.fcs", True),
        (r"\\nas\flow\out\w.wsp", "file:////NAS/flow/in/a.fcs", True),
        (r"\\nas\flow\out\w.wsp", "file:////nas/other/a.fcs", False),
        (r"C:\out\w.wsp", "file://stranger/flow/a.fcs", False),
        (r"C:\out\w.wsp", "https://core/flow/roe%20lab/a.fcs", False),
    ],
)
def test_a_workspace_leads_only_to_shares_in_use(mapped, monkeypatch, workspace, uri, found):
    monkeypatch.setattr(folders, "Path", Imagined)
    assert bool(folders.Surroundings(Imagined(workspace)).at_uri(uri)) == found


@pytest.mark.filterwarnings("ignore:pathlib.PurePath.as_uri")
def test_an_export_keeps_the_drive_letter(mapped):
    assert write_sample.absolute_uri(Imagined(r"Y:\May\a.fcs")) == "file:/Y:/May/a.fcs"


def test_the_local_drive_is_not_mapped(tmp_path):
    assert tmp_path.drive not in drives.mapped_drives()
    assert WINDOWS or not drives.mapped_drives()
