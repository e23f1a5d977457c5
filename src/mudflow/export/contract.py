"""What every kind of export offers."""

import re
import unicodedata
from abc import ABC, abstractmethod
from pathlib import Path

from mudflow.core.text import unused_name
from mudflow.model import Model
from mudflow.results import Result

_NOT_IN_FILE_NAMES = re.compile(r'[\x00-\x1f\ud800-\udfff/\\:*?"<>|]|^\.')
_WINDOWS_DEVICE = re.compile(r"(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))", re.IGNORECASE)
_LONGEST_STEM_BYTES = 230


class Export(ABC):
    """Writes into `folder` and nowhere else."""

    def __init__(self, folder: Path, model: Model) -> None:
        self.folder, self.model = folder, model
        self.notes: list[str] = []
        self.agreement: dict[str, float] = {}
        self._stems: dict[str, set[str]] = {}

    @abstractmethod
    def add(self, result: Result) -> list[Path]:
        """Write one sample's files, and return them."""

    def finish(self) -> list[Path]:
        return []

    def claim(self, name: str, suffix: str) -> Path:
        """A file in the folder that this export has not used yet, whatever `name` holds."""
        stem = _NOT_IN_FILE_NAMES.sub("_", unicodedata.normalize("NFC", name))
        stem = stem.encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore")
        if not stem or _WINDOWS_DEVICE.match(stem):
            stem = f"_{stem}"
        taken = self._stems.setdefault(suffix, set())
        stem = unused_name(stem, taken)
        taken.add(stem.casefold())
        return self.folder / (stem + suffix)
