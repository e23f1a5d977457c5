"""Which events are in which populations."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from mudflow.core.arrays import Array, Integers, Mask
from mudflow.core.tree import PopulationPath, PopulationTree


class PackedMasks(Mapping[PopulationPath, Mask]):
    """Masks held at a bit per event, so that a large tree of a large sample stays small."""

    def __init__(self, paths: Iterable[PopulationPath], event_count: int) -> None:
        self.event_count = event_count
        self.bits: dict[PopulationPath, Array] = {
            path: np.zeros((event_count + 7) // 8, np.uint8) for path in paths
        }

    @classmethod
    def of(cls, masks: Mapping[PopulationPath, Mask], event_count: int) -> "PackedMasks":
        if isinstance(masks, PackedMasks):
            return masks
        packed = cls((), event_count)
        packed.bits = {path: np.packbits(mask, bitorder="little") for path, mask in masks.items()}
        return packed

    def copy(self) -> "PackedMasks":
        packed = PackedMasks((), self.event_count)
        packed.bits = {path: bits.copy() for path, bits in self.bits.items()}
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
