"""The population tree. A population is known by its path, since names repeat."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from mudflow.core.errors import InputError
from mudflow.core.limits import MAX_DEPTH

PopulationPath = tuple[str, ...]

ROOT: PopulationPath = ()
UNGATED = "ungated"
UNASSIGNED = "unassigned"
_LONGEST_NAME = 200


def path_text(path: PopulationPath) -> str:
    return "/".join(path)


class PopulationTree:
    """Populations in depth-first order, siblings as first given. Missing parents are added."""

    def __init__(self, paths: Iterable[PopulationPath]) -> None:
        self._children: dict[PopulationPath, list[PopulationPath]] = {ROOT: []}
        for path in paths:
            for depth in range(1, len(path) + 1):
                node = path[:depth]
                if node not in self._children:
                    self._children[node] = []
                    self._children[node[:-1]].append(node)
        self.paths = tuple(self.descendants(ROOT))

    def children(self, path: PopulationPath) -> tuple[PopulationPath, ...]:
        return tuple(self._children[path])

    def descendants(self, path: PopulationPath) -> Iterator[PopulationPath]:
        for child in self._children[path]:
            yield child
            yield from self.descendants(child)

    def leaves(self, under: PopulationPath = ROOT) -> tuple[PopulationPath, ...]:
        return tuple(path for path in self.descendants(under) if not self._children[path])

    def find(self, population: str | Sequence[str]) -> PopulationPath:
        """The population with this path, or the only one whose path ends this way."""
        if not isinstance(population, str):
            if tuple(population) in self:
                return tuple(population)
            population = path_text(tuple(population))
        for spelling in (str, str.casefold):
            for depths in (lambda _: [0], lambda path: range(len(path))):
                found = [
                    path
                    for path in self.paths
                    if spelling(population) in (spelling(path_text(path[d:])) for d in depths(path))
                ]
                if len(found) == 1:
                    return found[0]
                if found:
                    raise InputError(
                        f"Several populations are called {population!r}. "
                        f"Give one of these paths: {_listed(found)}."
                    )
        raise InputError(f"No population is called {population!r}. Choose from: {_listed(self)}.")

    def __contains__(self, path: object) -> bool:
        return path != ROOT and path in self._children

    def __iter__(self) -> Iterator[PopulationPath]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)

    def __repr__(self) -> str:
        return "\n".join("  " * (len(path) - 1) + path[-1] for path in self.paths)


@dataclass(frozen=True)
class Renaming:
    """The population at `path` gets another name. With None it is deleted, with its children."""

    path: PopulationPath
    name: str | None

    def __call__(self, path: PopulationPath) -> PopulationPath | None:
        """What becomes of any population."""
        depth = len(self.path)
        if path[:depth] != self.path:
            return path
        return None if self.name is None else (*self.path[:-1], self.name, *path[depth:])

    def check(self, tree: PopulationTree) -> None:
        if self.path not in tree:
            raise InputError(f"There is no population {path_text(self.path)}.")
        if renamed := self(self.path):
            others = (path for path in tree if path[: len(self.path)] != self.path)
            check_new_path(renamed, PopulationTree(others))

    def __str__(self) -> str:
        text = path_text(self.path)
        return f"Deleted {text}" if self.name is None else f"Renamed {text} to {self.name}"


def check_new_path(path: PopulationPath, tree: PopulationTree) -> None:
    """Names that differ only in case would be one file on Windows, and one column in Excel."""
    name, parent = path[-1], path[:-1]
    if not (name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
        raise InputError(f"A population needs a name of 1 to {_LONGEST_NAME} characters.")
    if (parent and parent not in tree) or len(path) > MAX_DEPTH:
        raise InputError(f"No gate can be added within {path_text(parent)}.")
    if name.casefold() in {other[-1].casefold() for other in tree.children(parent)}:
        raise InputError(f"There is a population called {name} here already. Give another name.")


def _listed(paths: Iterable[PopulationPath]) -> str:
    return "; ".join(map(path_text, paths))
