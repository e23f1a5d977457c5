"""The population tree. A population is known by its path, since names repeat."""

from collections.abc import Iterable, Iterator, Sequence

from mudflow.core.errors import InputError

PopulationPath = tuple[str, ...]

ROOT: PopulationPath = ()
UNGATED = "ungated"
UNASSIGNED = "unassigned"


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


def _listed(paths: Iterable[PopulationPath]) -> str:
    return "; ".join(map(path_text, paths))
