"""Which events are in which populations."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from mudflow.core.arrays import Array, Integers, Mask
from mudflow.core.tree import PopulationPath, PopulationTree

Value = TypeVar("Value")


class Nested(dict[PopulationPath, Value]):
    """Something about each population that is available.

    A gate can be skipped for want of a stain, and its children drawn on its own parent. It is then
    not `in` this mapping, but whoever looks up a child's parent gets what the child lies within.
    """

    def __init__(self, values: Mapping[PopulationPath, Value], whole: Value) -> None:
        super().__init__(values)
        self.whole = whole

    def __missing__(self, path: PopulationPath) -> Value:
        if not path or not any(other[: len(path)] == path for other in self):
            raise KeyError(path)
        return self[path[:-1]] if path[1:] else self.whole


class PackedMasks(Mapping[PopulationPath, Mask]):
    """Masks held at a bit per event, so that a large tree of a large sample stays small."""

    def __init__(self, paths: Iterable[PopulationPath], event_count: int) -> None:
        self.event_count = event_count
        whole = np.packbits(np.ones(event_count, bool), bitorder="little")
        self.bits: Nested[Array] = Nested({path: np.zeros_like(whole) for path in paths}, whole)

    @classmethod
    def of(cls, masks: Mapping[PopulationPath, Mask], event_count: int) -> "PackedMasks":
        if isinstance(masks, PackedMasks):
            return masks
        packed = cls((), event_count)
        packed.bits |= {path: np.packbits(mask, bitorder="little") for path, mask in masks.items()}
        return packed

    def copy(self) -> "PackedMasks":
        packed = PackedMasks((), self.event_count)
        packed.bits |= {path: bits.copy() for path, bits in self.bits.items()}
        return packed

    def count(self, path: PopulationPath) -> int:
        return int(np.bitwise_count(self.bits[path]).sum())

    def tile(self, path: PopulationPath, tile: slice) -> Mask:
        """`tile` starts at a multiple of 8, here and in `set_tile`."""
        bits = self.bits[path][tile.start // 8 : (tile.stop + 7) // 8]
        return np.unpackbits(bits, count=tile.stop - tile.start, bitorder="little").view(bool)

    def set_tile(self, path: PopulationPath, tile: slice, flags: Mask) -> None:
        bits = np.packbits(flags, bitorder="little")
        self.bits[path][tile.start // 8 : tile.start // 8 + len(bits)] = bits

    def at(self, path: PopulationPath, events: Integers) -> Mask:
        return np.asarray(self.bits[path][events >> 3] >> (events & 7) & 1, bool)

    def set_at(self, path: PopulationPath, events: Integers, flags: Mask) -> None:
        """`events` must be distinct."""
        flipped = events[self.at(path, events) != flags]
        np.bitwise_xor.at(self.bits[path], flipped >> 3, (1 << (flipped & 7)).astype(np.uint8))

    def __getitem__(self, path: PopulationPath) -> Mask:
        return self.tile(path, slice(0, self.event_count))

    def get(self, path: PopulationPath, default: Any = None) -> Any:
        return self[path] if path in self.bits else default

    def __contains__(self, path: object) -> bool:
        return path in self.bits

    def __iter__(self) -> Iterator[PopulationPath]:
        return iter(self.bits)

    def __len__(self) -> int:
        return len(self.bits)


@dataclass(frozen=True)
class Membership:
    """`masks` holds a flag per event for each population that could be decided.

    A child lies within its parent. `unavailable` gives the reason for each of the others: their
    events are unknown, which is not the same as absent. `unknown` flags single events that
    the manual gating says nothing about, such as those cut by a Time gate.
    """

    masks: Mapping[PopulationPath, Mask]
    unavailable: Mapping[PopulationPath, str] = field(default_factory=dict)
    unknown: Mapping[PopulationPath, Mask] = field(default_factory=dict)


@dataclass(frozen=True)
class Labels:
    """A label column: `codes` index `names`, and are -1 where the cell was empty."""

    names: tuple[str, ...]
    codes: Integers


def deepest_population(
    tree: PopulationTree, masks: Mapping[PopulationPath, Mask], event_count: int
) -> Integers:
    """Each event's deepest population as its place in the tree, or -1. The first wins a tie."""
    places = np.full(event_count, -1, np.int16)
    for place, path in sorted(enumerate(tree), key=lambda node: (len(node[1]), -node[0])):
        if path in masks:
            # Arithmetic, since a masked assignment mispredicts a branch per event.
            places += masks[path] * (np.int16(place) - places)
    return places
