"""A run's settings: what it was given, and otherwise what the folder remembers."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from mudflow.assay import Assay, load_assay
from mudflow.core.errors import InputError
from mudflow.formats.matrix_choice import read_compensation
from mudflow.formats.panel_file import read_panel
from mudflow.model.model import Model, check_confidence
from mudflow.result_store.records import model_copy_path
from mudflow.result_store.register import Reading
from mudflow.result_store.writing import describe_model, open_model
from mudflow.study.sources import PathLike


class Shared(msgspec.Struct, frozen=True):
    """The options of `Model.gate` that all samples of a folder must have in common."""

    min_confidence: float = 0.0
    adapt: bool = True
    assay: Assay | None = None
    drop_unsteady: bool = False
    keep_manual: bool = False

    @classmethod
    def of(cls, run: Mapping[str, Any]) -> "Shared":
        return msgspec.convert(run.get("settings", {}), cls)


@dataclass(frozen=True)
class Settings:
    """`origin` is the model as it was given. `made_with` stands for the model and `shared`."""

    model: Model
    origin: Model | PathLike
    model_hash: str
    shared: Shared
    made_with: str

    def about(self, usual: Reading) -> dict[str, Any]:
        """For `run.json`."""
        settings = {"channel_map": usual.channel_map, "compensation": usual.compensation}
        settings |= msgspec.structs.asdict(self.shared)
        if self.shared.assay is None:
            del settings["assay"]
        model = describe_model(self.model, self.model_hash)
        return {"model": model, "settings": settings, "made_with": self.made_with}


def shared_choices(
    *, assay: Any, min_confidence: float | None, **flags: bool | None
) -> dict[str, Any]:
    """The fields of `Shared` that the user has set."""
    chosen: dict[str, Any] = {name: flag for name, flag in flags.items() if flag is not None}
    if min_confidence is not None:
        check_confidence(min_confidence)
        chosen["min_confidence"] = float(min_confidence)
    if assay is not None:
        chosen["assay"] = None if is_word(assay, "none") else load_assay(assay)
    return chosen


def reading_choices(
    samples: PathLike | None,
    channel_map: Mapping[str, str] | None,
    compensation: Any,
    panel: Any,
) -> dict[str, Any]:
    """The fields of `Reading` that the user has set."""
    chosen: dict[str, Any] = {}
    if samples is not None:
        chosen["sheet"] = None if is_word(samples, "none") else str(Path(samples).resolve())
    if channel_map is not None:
        chosen["channel_map"] = dict(channel_map)
    if panel is not None:
        chosen["panel"] = None if is_word(panel, "none") else read_panel(panel)
    if compensation is not None:
        usual = is_word(compensation, "auto")
        chosen["compensation"] = None if usual else read_compensation(compensation)
    return chosen


def is_word(given: object, word: str) -> bool:
    return isinstance(given, str | Path) and str(given).casefold() == word


def settings_for(
    folder: Path,
    before: Mapping[str, Any],
    model: Model | PathLike | None,
    chosen: Mapping[str, Any],
) -> Settings:
    if model is None and "model" not in before:
        raise InputError(f"{folder} has no model to gate with yet. Give one.")
    origin = model_copy_path(folder) if model is None else model
    (opened, model_hash), earlier = open_model(origin), Shared.of(before)
    shared = msgspec.structs.replace(earlier, **chosen)
    if shared.assay:
        try:
            shared.assay.check(opened)
        except InputError as error:
            if "assay" in chosen:
                raise
            raise InputError(
                f"{error.message} That assay is {folder}'s: --assay none drops it."
            ) from None
    made_with = hashlib.sha256(msgspec.json.encode([model_hash, shared])).hexdigest()
    # So that a setting which a later release adds does not outdate every folder.
    if (model_hash, shared) == (before.get("model", {}).get("sha256"), earlier):
        made_with = before["made_with"]
    return Settings(opened, origin, model_hash, shared, made_with)
