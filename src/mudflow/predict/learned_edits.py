"""A gating decision together with the edits that it has learned, and how deciders are stored."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mudflow.classify import DEFAULT_METHOD, classifier_type
from mudflow.classify.contract import DriftCorrection, Predictor, drift_corrected
from mudflow.classify.familiarity import Familiarity
from mudflow.core.arrays import Array, Floats, Integers
from mudflow.predict.sequence import Decider

WITH_LEARNED_EDITS = "corrected"  # the stored name of the method


@dataclass(frozen=True)
class LearnedEdit:
    """Where the events of the class `source` really belong: in one of `targets`.

    With a single target there is no classifier.
    """

    source: int
    targets: Integers
    classifier: Predictor | None

    def probabilities(self, features: Floats) -> Floats:
        if self.classifier:
            return self.classifier.probabilities(features)
        return np.ones((len(features), 1), np.float32)


@dataclass(frozen=True)
class EditedPredictor(Predictor):
    """`base` decides first, on the first `base_width` features. The last class is "in none".

    Learned edits see the features as `base` has aligned them, so they too follow a sample's drift.
    In a step that revises drawn gates there is no `base`, and a last feature has their decision.
    """

    base: Decider | None
    base_width: int
    width: int
    class_count: int
    learned_edits: tuple[LearnedEdit, ...] = ()
    corrections: tuple[DriftCorrection, ...] = ()

    def adapted(self, summary: Floats) -> EditedPredictor:
        if self.base is None or self.base.classifier is None:
            return self
        fitted = self.base.classifier.adapted(summary[:, : self.base_width])
        base = replace(self.base, classifier=fitted)
        return replace(self, base=base, corrections=fitted.corrections)

    def unedited(self, features: Floats) -> tuple[Integers, Floats]:
        """Each event's class according to `base`, and its probability."""
        if self.base is None:
            return features[:, -1].astype(np.int32), np.ones(len(features), np.float32)
        labels, confidence = self.base.decide(features[:, : self.base_width])
        return np.where(labels < 0, self.class_count - 1, labels), confidence

    def probabilities(self, features: Floats) -> Floats:
        labels, confidence = self.unedited(features)
        chances = np.empty((len(labels), self.class_count), np.float32, order="F")
        # Just under an even share, so that the class decided on always stays the likeliest.
        rest = np.minimum((1 - confidence) / (self.class_count - 1), 0.999 * confidence)
        chances[:] = rest[:, None]
        chances[np.arange(len(labels)), labels] = confidence
        aligned = drift_corrected(features, self.corrections)
        for learned_edit in self.learned_edits:
            if len(events := np.flatnonzero(labels == learned_edit.source)):
                own = learned_edit.probabilities(np.asfortranarray(aligned[events, : self.width]))
                moved = learned_edit.targets[own.argmax(axis=1)] != learned_edit.source
                chances[events[moved]] = 0
                chances[np.ix_(events[moved], learned_edit.targets)] = own[moved]
        return chances

    def to_arrays(self) -> dict[str, Array]:
        sizes = self.base_width, self.width, self.class_count, len(self.learned_edits)
        arrays = {"sizes": np.array(sizes)}
        if self.base:
            arrays["method"] = np.frombuffer(self.base.method.encode(), "u1")
            arrays |= in_folder("base", decider_arrays(self.base))
        for at, each in enumerate(self.learned_edits):
            arrays[f"{at}/classes"] = np.append(each.source, each.targets)
            arrays |= in_folder(
                f"{at}/classifier", each.classifier.to_arrays() if each.classifier else {}
            )
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        base_width, width, class_count, count = arrays["sizes"].tolist()
        base = None
        if "method" in arrays:
            base = decider_from(arrays["method"].tobytes().decode(), from_folder("base", arrays))
        learned_edits = []
        for at in range(count):
            learned, classes = from_folder(f"{at}/classifier", arrays), arrays[f"{at}/classes"]
            fitted = classifier_type(DEFAULT_METHOD).from_arrays(learned) if learned else None
            learned_edits.append(LearnedEdit(int(classes[0]), classes[1:], fitted))
            trial = learned_edits[-1].probabilities(np.zeros((1, width), np.float32))
            if trial.shape[1:] != classes[1:].shape or set(classes.tolist()) - set(
                range(class_count)
            ):
                raise ValueError("a correction does not fit its gating step")
        return cls(base, base_width, width, class_count, tuple(learned_edits))


def decider_arrays(decider: Decider) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    for name, part in (("classifier", decider.classifier), ("familiarity", decider.familiarity)):
        if part:
            arrays |= in_folder(name, part.to_arrays())
    return arrays


def decider_from(method: str, arrays: Mapping[str, Array]) -> Decider:
    kind = EditedPredictor if method == WITH_LEARNED_EDITS else classifier_type(method)
    learned, limits = from_folder("classifier", arrays), from_folder("familiarity", arrays)
    return Decider(
        method,
        kind.from_arrays(learned) if learned else None,
        Familiarity.from_arrays(limits) if limits else None,
    )


def in_folder(folder: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {f"{folder}/{name}": array for name, array in arrays.items()}


def from_folder(folder: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    prefix = f"{folder}/"
    return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
