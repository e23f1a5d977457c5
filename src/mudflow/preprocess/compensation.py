"""Which matrix compensates a new file."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from mudflow.core.channels import name_key
from mudflow.core.errors import CompensationError
from mudflow.core.sample import Sample, Spillover

CompensationChoice = Spillover | Literal["acquisition", "training", "none"]

# Workspaces round the coefficients that they copy from a file.
_SAME_COEFFICIENT = 1e-4
_CHOICES = (
    "Choose with --compensation: 'acquisition' for the file's own matrix, 'training' for the one "
    "used in training, 'none', or a CSV, FCS or workspace file that holds the right matrix. "
    "Or gate the file together with a workspace in which it is compensated."
)


class Compensation(NamedTuple):
    """The matrix for one sample, and where it came from."""

    matrix: Spillover | None
    source: str


class Precedent(msgspec.Struct, frozen=True):
    """An acquisition matrix met in training, and the matrix that the lab used on those files."""

    acquired: Spillover | None
    used: Spillover | None


class CompensationRule(msgspec.Struct, frozen=True):
    """How the training files were compensated.

    `acquisition`: each by its own matrix, or before it was exported. `edited`: as `precedents`
    say. `unstated`: they had no matrix, and nothing said whether one had been applied.
    `again`: the lab applied a matrix to values that had been through one. None if not recorded.
    """

    kind: Literal["acquisition", "edited", "unstated"]
    precedents: tuple[Precedent, ...] = ()
    again: bool | None = None

    @classmethod
    def learn(
        cls, precedents: Sequence[Precedent], stated: bool, *, again: bool = False
    ) -> "CompensationRule":
        distinct = tuple(dict.fromkeys(precedents))
        if not stated:
            return cls("unstated", again=False)
        if all(each.used is None or same_matrix(each.acquired, each.used) for each in distinct):
            # Only a matrix shared by all can stand for "the training matrix".
            return cls("acquisition", distinct[:2], again)
        return cls("edited", distinct, again)

    def choose(
        self, sample: Sample, choice: CompensationChoice | None, own: Spillover | None, needed: bool
    ) -> Compensation:
        """`own` is from the file's workspace. `needed`: a gated channel has to be compensated."""
        if choice is not None:
            return Compensation(self._chosen(sample, choice), "--compensation")
        if sample.was_compensated and not self.again:
            if needed and self.again is None and any(each.used for each in self.precedents):
                raise CompensationError(
                    f"{sample.source} is compensated already, and this model does not record "
                    "whether its training files were too. If they were raw, give --compensation "
                    "none. If they were like this file, train the model again."
                )
            return Compensation(None, "already applied")
        if sample.was_compensated:
            sample = replace(sample, spillover=sample.withheld_spillover)
        if own is not None:
            return Compensation(own, "workspace")
        if self.kind == "unstated":
            if needed and (sample.spillover_problem or not same_matrix(sample.spillover, None)):
                raise CompensationError(
                    f"{sample.source} has a compensation matrix, but the training files had none "
                    f"and did not say whether their values were compensated. {_CHOICES}"
                )
            return Compensation(None, "none")
        if self.kind == "edited":
            usual = [p.used for p in self.precedents if same_matrix(p.acquired, sample.spillover)]
            if usual and _all_same(usual) and not sample.spillover_problem:
                return Compensation(usual[0], "training")
            if needed:
                raise CompensationError(
                    f"The lab edited the compensation of the training files, and {sample.source} "
                    + (
                        "could take any of several edited matrices. "
                        if usual
                        else "was not acquired with the same matrix as they were. "
                    )
                    + _CHOICES
                )
        if needed or sample.spillover:
            return Compensation(acquisition_matrix(sample), "acquisition")
        return Compensation(None, "none")

    def _chosen(self, sample: Sample, choice: CompensationChoice) -> Spillover | None:
        if choice != "training":
            return chosen_matrix(sample, choice)
        used = [precedent.used for precedent in self.precedents]
        if not used or used[0] is None or not _all_same(used):
            raise CompensationError(
                "The training files did not share one matrix, so --compensation training does "
                "not say which to use. Give a CSV, FCS or workspace file that holds the right one."
            )
        return used[0]


def chosen_matrix(sample: Sample, choice: CompensationChoice | None) -> Spillover | None:
    """The matrix that `--compensation` names. Without a choice, the file's own, if it has one."""
    if isinstance(choice, Spillover):
        return choice
    if choice == "training":
        raise CompensationError("--compensation training needs a trained model. Give another.")
    if choice == "acquisition" and sample.withheld_spillover:
        return sample.withheld_spillover
    if choice == "acquisition" or (choice is None and sample.spillover_problem):
        return acquisition_matrix(sample)
    return None if choice == "none" else sample.spillover


def acquisition_matrix(sample: Sample) -> Spillover:
    if sample.spillover is None:
        if sample.withheld_spillover:
            raise CompensationError(
                f"{sample.source} has a compensation matrix, but {sample.spillover_problem}. If "
                "they were, give --compensation none. If not, give --compensation acquisition, "
                "or a CSV, FCS or workspace file that holds a better matrix."
            )
        problem = sample.spillover_problem or "it holds no acquisition matrix"
        raise CompensationError(f"{sample.source} has to be compensated, but {problem}. {_CHOICES}")
    return sample.spillover


def same_matrix(first: Spillover | None, second: Spillover | None) -> bool:
    """Whether two matrices do the same, in any channel order. None does as the identity does."""
    ours, theirs = _departures(first), _departures(second)
    return all(
        abs(ours.get(key, 0.0) - theirs.get(key, 0.0)) <= _SAME_COEFFICIENT
        for key in ours.keys() | theirs.keys()
    )


def _all_same(matrices: Sequence[Spillover | None]) -> bool:
    return all(same_matrix(matrices[0], other) for other in matrices[1:])


def _departures(matrix: Spillover | None) -> dict[tuple[str, str], float]:
    """Each coefficient's distance from the identity, by dye and detector."""
    if matrix is None:
        return {}
    dyes, detectors = list(map(name_key, matrix.dyes)), list(map(name_key, matrix.detectors))
    return {
        (dyes[row], detectors[column]): float(value) - (dyes[row] == detectors[column])
        for (row, column), value in np.ndenumerate(np.array(matrix.coefficients))
    }
