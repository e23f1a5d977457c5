import json
import tarfile
from pathlib import Path

import pytest

WRITTEN_IN = b'"/data/study/'


@pytest.fixture
def study(tmp_path):
    """A copy of what 0.1.0 stored, with the paths of its inputs changed to where they now are."""
    folder = tmp_path.resolve() / "study"
    with tarfile.open(Path(__file__).parent / "format_1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    here = json.dumps(f"{folder}/").removesuffix('"').encode()
    for file in folder.rglob("*.json"):
        file.write_bytes(file.read_bytes().replace(WRITTEN_IN, here))
    return folder
