"""What a search gives: groups of events, each with a status."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from mudflow.core.arrays import Integers


class Status(StrEnum):
    KNOWN = "known"
    NEW = "new"
    SUBPOPULATION = "subpopulation"
    BACKGROUND = "background"


@dataclass(frozen=True)
class Group:
    """`novel` says that the training samples are already known to lack such events.

    `changed` says that they had about as many of its population, with another phenotype.
    """

    rows: Integers
    status: Status
    novel: bool = False
    changed: bool = False

    @property
    def is_finding(self) -> bool:
        return self.status in (Status.NEW, Status.SUBPOPULATION)


def labels_of(groups: Sequence[Integers], count: int) -> Integers:
    """Each of `count` rows' group, counting from 1, or 0 if it is in none."""
    labels = np.zeros(count, np.int32)
    for label, rows in enumerate(groups, 1):
        labels[rows] = label
    return labels
