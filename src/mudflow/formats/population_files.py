"""Rebuilding samples from one file per population.

An event that was exported with several populations is the same row in each of their files, so
matching rows shows which populations overlap, and which lies within which.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from mudflow.core.arrays import Array, Floats, Mask
from mudflow.core.channels import Channel, Role, name_key
from mudflow.core.errors import ChannelError, InputError
from mudflow.core.limits import MAX_POPULATION_FILES
from mudflow.core.membership import Membership
from mudflow.core.parallel import tiles
from mudflow.core.sample import Sample
from mudflow.core.spilling import SpilledArray
from mudflow.core.tree import PopulationPath, PopulationTree
from mudflow.formats.population_names import PopulationFile, group_population_files
from mudflow.formats.read import read
from mudflow.formats.tables_rows import TableBuilder

__all__ = ["PopulationFile", "group_population_files", "merge_population_files", "merge_study"]

_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class _Merged:
    """`bits` has a packed row of flags for each of the `names`."""

    sample: Sample
    names: list[str]
    bits: SpilledArray

    def masks(self) -> Mask:
        return np.unpackbits(self.bits.load(), axis=1, count=self.sample.event_count).view(bool)


def merge_population_files(
    name: str, files: Sequence[PopulationFile], tree: Mapping[str, PopulationPath] | None = None
) -> tuple[Sample, Membership]:
    """Join one sample's files. For several samples use `merge_study`, which gives them one tree."""
    sample, labelled = merge_study([file._replace(sample=name) for file in files], tree)[0]
    return sample, labelled()


def merge_events(name: str, paths: Sequence[Path]) -> Sample:
    """One sample's events, each once, whatever populations its files are."""
    return _merge(name, [PopulationFile(path, name, str(path)) for path in paths]).sample


def merge_study(
    files: Sequence[PopulationFile], tree: Mapping[str, PopulationPath] | None = None
) -> list[tuple[Sample, Callable[[], Membership]]]:
    """Each sample with its events once, and what gives their populations.

    A population's parent is the smallest one that holds all its events in every sample, unless
    `tree` gives its path.
    """
    populations = list(dict.fromkeys(file.population for file in files))
    if not 0 < len(populations) <= MAX_POPULATION_FILES:
        raise InputError(
            f"The files name {len(populations):,} populations; there must be 1 to "
            f"{MAX_POPULATION_FILES:,}. Check how their names were read."
        )
    by_sample: dict[str, list[PopulationFile]] = {}
    for file in files:
        by_sample.setdefault(file.sample, []).append(file)
    merged = [_merge(name, own) for name, own in by_sample.items()]
    shared, sizes = _count_shared(merged, populations)
    paths = _paths(populations, shared, sizes, tree or {})
    overlaps = {
        name: {populations[other] for other in np.flatnonzero(row)}
        for name, row in zip(populations, shared, strict=True)
    }
    return [(one.sample, partial(_membership, one, paths, overlaps)) for one in merged]


def _merge(name: str, files: Sequence[PopulationFile]) -> _Merged:
    parts = [read(file.path) for file in files]
    order = sorted(range(len(parts)), key=lambda at: -parts[at].event_count)
    largest = parts[order[0]]
    # Row numbers and labels differ between the exports of one event.
    channels = tuple(channel for channel in largest.channels if channel.role != Role.BOOKKEEPING)
    rows = [_rows(parts[at], channels, largest) for at in order]
    keys = np.concatenate([_event_keys(values) for values in rows])
    _, firsts, events = np.unique(keys, return_index=True, return_inverse=True)
    is_first = np.zeros(len(keys), bool)
    is_first[firsts] = True
    positions = (np.cumsum(is_first) - 1)[firsts][events]

    bounds = np.cumsum([len(values) for values in rows])[:-1]
    masks = {file.population: np.zeros(len(firsts), bool) for file in files}
    for at, members in zip(order, np.split(positions, bounds), strict=True):
        masks[files[at].population][members] = True
    table = TableBuilder(len(channels))
    for values, new in zip(rows, np.split(is_first, bounds), strict=True):
        table.add(list(values[new].T))
    sample = replace(
        largest,
        name=name,
        channels=channels,
        event_count=len(firsts),
        read_rows=table.rows(),
        path=None,
    )
    return _Merged(sample, list(masks), SpilledArray(np.packbits(list(masks.values()), axis=1)))


def _rows(part: Sample, channels: Sequence[Channel], reference: Sample) -> Floats:
    if not part.event_count:
        return np.empty((0, len(channels)), np.float32)
    columns = {channel.name: at for at, channel in enumerate(part.channels)}
    columns |= {name_key(name): at for name, at in columns.items() if name_key(name) not in columns}
    found = [columns.get(c.name, columns.get(name_key(c.name))) for c in channels]
    if None in found:
        raise ChannelError(
            f"{part.source} lacks {channels[found.index(None)].name}, which {reference.source} of "
            "the same sample has. Export every population with the same channels."
        )
    return part.to_numpy()[:, [at for at in found if at is not None]]


def _event_keys(rows: Floats) -> Array:
    """A 64-bit hash per row. Rows that repeat within a file are different events, so the second
    copy in one file matches only the second copy in another."""
    keys = np.zeros(len(rows), np.uint64)
    for tile in tiles(len(rows)):
        with np.errstate(over="ignore"):
            words = (rows[tile].T.astype(np.float32, order="C") + np.float32(0)).view(np.uint32)
        for column in words:
            mixed = (keys[tile] ^ column) * _MIXER
            keys[tile] = mixed ^ (mixed >> np.uint64(29))
    order = np.argsort(keys, kind="stable")
    ranked = keys[order]
    keys[order] += (np.arange(len(keys)) - np.searchsorted(ranked, ranked)).astype(np.uint64)
    return keys


def _count_shared(merged: Sequence[_Merged], populations: Sequence[str]) -> tuple[Array, Array]:
    """For each pair, over the samples that have both: the events they share, and the first's."""
    shared, sizes = np.zeros((2, len(populations), len(populations)), np.int64)
    for one in merged:
        present, masks = [populations.index(name) for name in one.names], one.masks()
        pairs = np.ix_(present, present)
        for tile in tiles(one.sample.event_count):
            flags = masks[:, tile].astype(np.float32)
            together = (flags @ flags.T).astype(np.int64)
            shared[pairs] += together
            sizes[pairs] += together.diagonal()[:, None]
    return shared, sizes


def _paths(
    populations: Sequence[str], shared: Array, sizes: Array, given: Mapping[str, PopulationPath]
) -> dict[str, PopulationPath]:
    within = (shared == sizes) & (shared > 0)
    # Of two populations with the same events, the earlier one is the parent.
    within &= ~within.T | np.tri(len(populations), k=-1, dtype=bool)
    paths: dict[str, PopulationPath] = {}
    # Outermost first, so that a parent has its path before its children need it.
    placed: list[int] = []
    waiting = list(range(len(populations)))
    while waiting:
        child = waiting.pop(int(within[np.ix_(waiting, waiting)].sum(axis=1).argmin()))
        name = populations[child]
        holders = [at for at in reversed(placed) if within[child, at]]
        parent = max(holders, key=lambda at: shared[child, at] / sizes[at, child], default=None)
        inferred = (name,) if parent is None else (*paths[populations[parent]], name)
        paths[name] = given.get(name, inferred)
        placed.append(child)
    return {name: paths[name] for name in populations}


def _membership(
    merged: _Merged, paths: Mapping[str, PopulationPath], overlaps: Mapping[str, set[str]]
) -> Membership:
    """A population without a file has none of the sample's events, unless it overlaps others."""
    names = {path: name for name, path in paths.items()}
    own = dict(zip(merged.names, merged.masks(), strict=True))
    masks: dict[PopulationPath, Mask] = {}
    unavailable: dict[PopulationPath, str] = {}
    for path in PopulationTree(paths.values()):
        name = names.get(path)
        if path[:-1] in unavailable:
            unavailable[path] = unavailable[path[:-1]]
        elif name in own:
            masks[path] = own[name]
        elif name is not None and any(
            paths[other][: len(path)] != path for other in overlaps[name] & own.keys()
        ):
            unavailable[path] = f"{merged.sample.name} has no file for {name}"
        else:
            masks[path] = np.zeros(merged.sample.event_count, bool)
    for path in reversed(masks):
        if len(path) > 1:
            masks[path[:-1]] |= masks[path]
    return Membership(masks, unavailable)
