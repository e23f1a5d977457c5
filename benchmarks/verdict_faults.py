"""Faults put into a sample's own values, before compensation. Each gives the faulted sample and
the markers that a right reason has to name, or None if the fault does not apply to the sample."""

from dataclasses import dataclass, replace

import numpy as np

from mudflow.core.channels import Role
from mudflow.core.sample import Sample, Spillover
from mudflow.preprocess.compensation import same_matrix


@dataclass
class Target:
    """`gated` are the columns of the gated stains. `amplify(values, gain)` knows their scale."""

    sample: Sample
    gated: list[int]
    matrix: Spillover | None
    amplify: object
    is_raw: bool
    masks: list

    def values(self):
        return self.sample.to_numpy().astype(np.float32)

    def holding(self, values):
        return replace(
            self.sample, event_count=len(values), read_rows=lambda start, stop: values[start:stop]
        )

    def titles(self, *columns):
        return [self.sample.channels[column].title for column in columns]

    def columns(self, *roles):
        return [at for at, channel in enumerate(self.sample.channels) if channel.role in roles]


def swap(target, random):
    values, (first, second) = target.values(), random.choice(target.gated, 2, replace=False)
    values[:, [first, second]] = values[:, [second, first]]
    return target.holding(values), target.titles(first, second)


def dead(target, random):
    """All zeros, or nothing but values from the channel's dimmest tenth."""
    values, column = target.values(), random.choice(target.gated)
    dimmest = np.sort(values[:, column])[: len(values) // 10]
    values[:, column] = random.choice(dimmest, len(values)) if random.random() < 0.5 else 0
    return target.holding(values), target.titles(column)


def unstained(target, random):
    """A gated stain is left out: all events get the values of its most negative population."""
    values, spill = target.values(), _spill(target)
    dyes, masks = values @ np.linalg.inv(spill), [m for m in target.masks if m.sum() > 100]
    for column in random.permutation(target.gated) if masks else ():
        cells = sorted((dyes[mask, column] for mask in masks), key=np.median)
        if np.median(cells[-1]) > np.quantile(cells[0], 0.99):
            dyes[:, column] = random.choice(cells[0], len(dyes))
            return target.holding((dyes @ spill).astype(np.float32)), target.titles(column)
    return None


def gain(target, random):
    values, column = target.values(), random.choice(target.gated)
    values[:, column] = target.amplify(values[:, column], random.choice([3, 1 / 3]))
    return target.holding(values), target.titles(column)


def clog(target, random):
    """For a tenth of the run the rate drops to a quarter, or signals to about 60%, or both."""
    if not target.columns(Role.TIME):
        return None
    values = target.values()
    time = values[:, target.columns(Role.TIME)[0]]
    position, start = (time - time.min()) / np.ptp(time), random.uniform(0.05, 0.85)
    during = (position >= start) & (position < start + 0.1)
    kind = random.choice(["rate", "signal", "both"])
    if kind != "rate":
        light = target.columns(Role.SCATTER, Role.FLUORESCENCE)
        values[np.ix_(during, light)] *= random.uniform(0.4, 0.8, (during.sum(), 1))
    if kind != "signal":
        values = values[~during | (random.random(len(values)) < 0.25)]
    return target.holding(values), []


def uncompensated(target, random):
    """The matrix becomes the identity. Where files come unmixed, spillover is put back in:
    each stain leaks 5 to 30% into the next."""
    if not target.is_raw:
        return None
    if not same_matrix(target.matrix, None) and np.abs(_leaks(target.matrix)).max() > 0.1:
        identity = tuple(map(tuple, np.eye(len(target.matrix.dyes)).tolist()))
        matrix = Spillover(target.matrix.dyes, target.matrix.detectors, identity)
        return replace(target.sample, spillover=matrix, keywords={}), []
    values, stains = target.values(), target.columns(Role.FLUORESCENCE)
    values[:, stains[1:]] += values[:, stains[:-1]] * random.uniform(0.05, 0.3, len(stains) - 1)
    return target.holding(values), []


def unseen(target, random):
    """2% of the events become cells of one population that are also bright for two stains
    which that population lacks, and which next to no cell in the sample has together."""
    values, stains = target.values(), target.columns(Role.FLUORESCENCE, Role.MASS)
    spill = _spill(target)
    dyes = values @ np.linalg.inv(spill)
    shown = np.arcsinh(dyes / _noise(dyes[:, stains])) if target.is_raw else dyes
    low, high = np.quantile(shown, [0.1, 0.99], axis=0)
    height = (shown - low) / np.maximum(high - low, 1e-9)
    stains = [at for at in stains if (high - low)[at] > 0.5 * (high - low)[stains].max()]
    choices = []
    for mask in (mask for mask in target.masks if mask.mean() > 0.02):
        typical = np.median(height[mask], axis=0)
        dim = [at for at in stains if typical[at] < 0.35]
        has = (height[:, [at for at in stains if typical[at] > 0.65]] > 0.5).all(axis=1)
        choices += [
            (mask, [first, second])
            for first in dim
            for second in dim
            if first < second
            and (has & (height[:, first] > 0.6) & (height[:, second] > 0.6)).mean() < 0.001
        ]
    if not choices:
        return None
    mask, columns = choices[random.integers(len(choices))]
    cells = dyes[random.choice(np.flatnonzero(mask), len(values) // 50)]
    for column in columns:
        cells[:, column] = random.choice(dyes[height[:, column] > 0.85, column], len(cells))
    light = target.columns(Role.SCATTER, Role.FLUORESCENCE, Role.MASS, Role.INSTRUMENT)
    rows = random.choice(len(values), len(cells), replace=False)
    values[np.ix_(rows, light)] = (cells @ spill)[:, light]
    return target.holding(values), []


def _spill(target):
    spill = np.eye(len(target.sample.channels))
    if target.matrix:
        names = [channel.detector for channel in target.sample.channels]
        columns = [names.index(name) for name in target.matrix.detectors]
        spill[np.ix_(columns, columns)] = target.matrix.coefficients
    return spill


def _noise(stains):
    return max(2 * np.median(np.abs(np.quantile(stains, 0.1, axis=0))), 5)


def _leaks(matrix):
    return np.array(matrix.coefficients) - np.eye(len(matrix.dyes))


# Each fault, with the check that should report it.
FAULTS = {
    "swap": (swap, "swapped_channels"),
    "dead": (dead, "dead_channel"),
    "unstained": (unstained, "dead_channel"),
    "gain": (gain, "shifted_channel"),
    "clog": (clog, "clog"),
    "compensation": (uncompensated, "compensation"),
    "unseen": (unseen, "unseen_cloud"),
}
