"""The model file: a zip of `model.json` and NumPy arrays. Loading it runs no code."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from mudflow.classify import DEFAULT_METHOD
from mudflow.classify.contract import Settings
from mudflow.core.arrays import Array
from mudflow.core.errors import InputError, ModelError, OutputError
from mudflow.core.files import atomic_path
from mudflow.core.limits import MAX_MODEL_BYTES
from mudflow.core.tree import ROOT
from mudflow.core.version import __version__
from mudflow.model.migration import (
    drawn_steps,
    holds_drawn_gates,
    relearned_baseline,
    time_step,
    with_placer,
)
from mudflow.model.model import Model, Population, Reference
from mudflow.model.placers import StoredPlacer, placer_from, stored_placer
from mudflow.predict.learned_edits import decider_arrays, decider_from, from_folder
from mudflow.predict.sequence import Decider, GatingSequence
from mudflow.predict.steps import Learned, Step, Timed, decided_by, needed_by
from mudflow.preprocess.panel import Panel
from mudflow.quality.baseline import Baseline
from mudflow.study.sources import PathLike

MODEL_FORMAT = 2
_MANIFEST = "model.json"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    msgspec.DecodeError,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


class _Version(msgspec.Struct):
    format: int
    mudflow: str = ""


class _Manifest(_Version, kw_only=True):
    method: str
    settings: Settings
    sample_count: int
    notes: tuple[str, ...]
    panel: Panel
    populations: tuple[Population, ...]
    steps: tuple[Step, ...]
    step_methods: dict[int, str]
    placer: StoredPlacer | None = None


def check_model_path(path: Path) -> None:
    """Refuse to write a model over anything but an earlier model."""
    if not path.exists() or (path.is_file() and path.suffix == ".mudflow"):
        return
    try:
        with zipfile.ZipFile(path) as archive:
            archive.getinfo(_MANIFEST)
    except _DAMAGE:
        raise OutputError(
            f"{path} exists and is not a mudflow model, so it was left as it is. "
            "Give a new file name, such as lab.mudflow."
        ) from None


def save_model(model: Model, path: Path) -> None:
    check_model_path(path)
    with atomic_path(path) as partial:
        partial.write_bytes(model_bytes(model))


def model_bytes(model: Model) -> bytes:
    """The same model always gives the same bytes."""
    deciders, placer = model.sequence.deciders, model.sequence.placer
    stored, examples = stored_placer(placer) if placer else (None, {})
    manifest = _Manifest(
        MODEL_FORMAT,
        __version__,
        method=model.method,
        settings=model.settings,
        sample_count=model.sample_count,
        notes=model.notes,
        panel=model.panel,
        populations=model.populations,
        steps=model.sequence.steps,
        step_methods={position: decider.method for position, decider in deciders.items()},
        placer=stored,
    )
    folders = {"reference": _reference_arrays(model.reference), "placer": examples}
    if model.baseline:
        folders["baseline"] = model.baseline.to_arrays()
    for position, decider in deciders.items():
        folders[f"steps/{position}"] = decider_arrays(decider)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        text = msgspec.json.format(msgspec.json.encode(manifest), indent=1)
        archive.writestr(zipfile.ZipInfo(_MANIFEST), text, zipfile.ZIP_DEFLATED)
        for folder, arrays in folders.items():
            for name, array in arrays.items():
                entry = zipfile.ZipInfo(f"{folder}/{name}.npy")
                with archive.open(entry, "w", force_zip64=True) as file:
                    np.save(file, array, allow_pickle=False)
    return content.getvalue()


def load_model(path: PathLike) -> Model:
    """Open a model that `Model.save` or `mudflow train` wrote."""
    path = Path(path)
    if not path.is_file():
        raise ModelError(f"There is no model file {path}. Make one with `mudflow train`.")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_MODEL_BYTES:
                raise ValueError(f"it unpacks to over {MAX_MODEL_BYTES >> 30} GB")
            text = archive.read(_MANIFEST)
            version = msgspec.json.decode(text, type=_Version)
            if version.format > MODEL_FORMAT:
                raise ModelError(
                    f"{path} was written by a newer mudflow ({version.mudflow}) in model format "
                    f"{version.format}; this one reads up to {MODEL_FORMAT}. Upgrade mudflow."
                )
            arrays = {
                name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
                if name.endswith(".npy")
            }
        return _assemble(msgspec.json.decode(text, type=_Manifest), arrays)
    except (*_DAMAGE, InputError) as error:
        raise ModelError(
            f"{path} is damaged, or is not a mudflow model ({error}). "
            "Copy it again from where it was made, or train it again."
        ) from error


def _assemble(manifest: _Manifest, arrays: Mapping[str, Array]) -> Model:
    steps: list[tuple[Step, Decider | None]] = []
    migrates = False
    for position, step in enumerate(manifest.steps):
        if manifest.format == 1 and isinstance(step, Timed):
            steps.append((time_step(step, manifest.steps, manifest.populations, arrays), None))
            continue
        if not isinstance(step, Learned):
            steps.append((step, None))
            continue
        stored = manifest.step_methods[position], from_folder(f"steps/{position}", arrays)
        if manifest.format == 1 and holds_drawn_gates(*stored):
            steps += drawn_steps(step, *stored)
            migrates = True
        else:
            steps.append((step, decider_from(*stored)))
    placer = None
    if manifest.placer:
        placer = placer_from(manifest.placer, manifest.steps, from_folder("placer", arrays))
    usual = from_folder("baseline", arrays)
    model = Model(
        manifest.method,
        manifest.settings,
        manifest.panel,
        manifest.populations,
        GatingSequence.of(steps, placer),
        _reference_from(from_folder("reference", arrays)),
        manifest.sample_count,
        manifest.notes,
    )
    _check_consistency(model)
    if usual and manifest.format == 1:
        model = replace(model, baseline=relearned_baseline(model, usual))
    elif usual:
        model = replace(model, baseline=Baseline.from_arrays(usual, len(model.populations)))
    return with_placer(model) if migrates and model.method == DEFAULT_METHOD else model


def _reference_arrays(reference: Reference) -> dict[str, Array]:
    return {
        "values": reference.values,
        "masks": np.packbits(reference.masks, axis=1),
        "known": np.packbits(reference.known, axis=1),
        "weights": reference.weights,
        "samples": reference.samples,
    }


def _reference_from(arrays: Mapping[str, Array]) -> Reference:
    masks, known = (
        np.unpackbits(arrays[name], axis=1, count=len(arrays["weights"])).view(bool)
        for name in ("masks", "known")
    )
    return Reference(arrays["values"], masks, known, arrays["weights"], arrays["samples"])


def _check_consistency(model: Model) -> None:
    gated_axes, decided = range(model.panel.gated_count), {ROOT}
    for position, step in enumerate(model.sequence.steps):
        features = getattr(step, "features", ())
        if not needed_by(step) <= decided or not all(axis in gated_axes for axis in features):
            raise ValueError("a gating step refers to something that is not there")
        decided.update(decided_by(step))
        if isinstance(step, Learned):
            fitted, zeros = (
                model.sequence.deciders[position].classifier,
                np.zeros((1, len(features) + step.revises)),
            )
            trial = fitted.probabilities(zeros.astype(np.float32)) if fitted else np.ones((1, 1))
            if trial.shape != (1, len(step.classes)):
                raise ValueError("a classifier does not fit its gating step")
    if model.sequence.placer and len(model.sequence.placer.rulers) > len(gated_axes):
        raise ValueError("the examples have axes that the model lacks")
    for each in model.populations:
        if not (each.unavailable or each.path in decided) or set(each.plot_axes) - set(gated_axes):
            raise ValueError("a population has no gating step")
    events = len(model.reference.weights)
    shapes = model.reference.values.shape, model.reference.masks.shape
    if shapes != ((events, len(model.panel.axes)), (len(model.tree), events)):
        raise ValueError("the reference events do not fit the model")
