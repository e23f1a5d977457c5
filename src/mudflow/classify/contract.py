"""What every classifier offers. A model holds one classifier per gating decision."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import msgspec

from mudflow.core.arrays import Array, Floats, Integers

SUMMARY_EVENTS = 20_000


@dataclass(frozen=True)
class TrainingSet:
    """Labelled events from one or more samples, sorted by sample.

    Attributes
    ----------
    features : (events, features) float32, finite, compensated and scaled but not standardised.
    labels : (events,) int32. Every class from 0 to `class_count - 1` occurs.
    samples : (events,) int32, counting from 0.
    weights : (events,) float32, how many events each stands for where a class was thinned.
    background : the class that means "in none of the populations", if there is one.
    """

    features: Floats
    labels: Integers
    samples: Integers
    weights: Floats
    class_count: int
    background: int | None = None


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """Training choices. Each method reads the ones that apply to it."""

    seed: int = 0
    class_weights: bool = False
    tune: bool = False
    dropout: float | None = None
    rejection: float = 0.0


class DriftCorrection(msgspec.Struct, frozen=True):
    """A change made to one feature of one sample: corrected = value * gain + offset."""

    feature: int
    gain: float
    offset: float


def drift_corrected(features: Floats, corrections: Sequence[DriftCorrection]) -> Floats:
    features = features.copy(order="K") if corrections else features
    for change in corrections:
        features[:, change.feature] *= change.gain
        features[:, change.feature] += change.offset
    return features


class Predictor(ABC):
    """Immutable once fitted. The same input and seed give the same output on any thread count."""

    corrections: tuple[DriftCorrection, ...] = ()

    @abstractmethod
    def probabilities(self, features: Floats) -> Floats:
        """`(events, classes)` float32 for one tile of finite float32 features.

        Runs on the calling thread alone. Column-major features are the fast case.
        """

    def adapted(self, summary: Floats) -> Predictor:
        """The classifier for one sample, given up to `SUMMARY_EVENTS` of its events at random.

        Whatever it changes is listed in the `corrections` of the classifier returned.
        """
        return self

    @property
    def notes(self) -> tuple[str, ...]:
        """What fitting chose, for the user."""
        return ()

    @abstractmethod
    def to_arrays(self) -> dict[str, Array]:
        """Everything learned, as numeric arrays."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Rebuild from `to_arrays`. Raises `ValueError` or `KeyError` if they do not fit together.

        Kernels do not check bounds, so shapes and indices are checked here.
        """


class Classifier(Predictor):
    """A predictor that needs nothing but labelled events."""

    @classmethod
    @abstractmethod
    def fit(cls, training: TrainingSet, settings: Settings) -> Self: ...
