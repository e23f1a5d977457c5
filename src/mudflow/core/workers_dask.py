"""Workers on a Dask cluster. They must see the input files and the output at the same paths."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.metadata import version
from itertools import islice
from typing import Any

import cloudpickle

from mudflow.core.errors import WorkerError, needs_extra
from mudflow.core.parallel import limited_threads
from mudflow.core.version import __version__
from mudflow.core.workers import Item, Outcome, Shared, Workers, give_up

_CONNECT_SECONDS = 10
# Enough to keep a large cluster busy, and few enough that finished results do not pile up.
_MOST_QUEUED = 2_000


@contextmanager
def connect(address: str) -> Iterator["DaskWorkers"]:
    try:
        from distributed import Client
    except ImportError:
        raise WorkerError(needs_extra("--scheduler", "dask")) from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WorkerError(
            f"Cannot reach a Dask scheduler at {address}. Give the address that `dask scheduler` "
            "printed, such as tcp://127.0.0.1:8786."
        ) from error
    with client:
        yield DaskWorkers(client, address)


class DaskWorkers(Workers):
    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address

    def run(
        self,
        function: Callable[[Shared, Item], Outcome],
        shared: Shared,
        items: Iterable[Item],
        if_fatal: Callable[[Item], Outcome] = give_up,
    ) -> Iterator[tuple[Item, Outcome]]:
        from distributed import KilledWorker, as_completed

        waiting, finishing = iter(items), as_completed(loop=self.client.loop)
        running: dict[str, Item] = {}

        def submit(count: int) -> None:
            for item in islice(waiting, count):
                # Packed, or Dask would search the objects for tasks of its own.
                future = self.client.submit(_call, common, cloudpickle.dumps(item), pure=False)
                running[future.key] = item
                finishing.add(future)

        try:
            self._check_version()
            # A task, unlike scattered data, is made again if the worker that holds it is lost.
            common = self.client.submit(
                pickle.loads, cloudpickle.dumps((function, shared)), pure=False
            )
            submit(_MOST_QUEUED)
            for future in finishing:
                item = running.pop(future.key)
                try:
                    outcome = future.result()
                except KilledWorker:
                    outcome = if_fatal(item)
                future.release()
                yield item, outcome
                submit(1)
        except (CancelledError, OSError) as error:
            raise WorkerError(
                f"The Dask scheduler at {self.address} was lost. Start it, and run this again."
            ) from error

    def _check_version(self) -> None:
        """Waits for the first worker, since a batch queue may take a while to start one."""
        found = self.client.submit(version, "mudflow", pure=False)
        theirs = "no mudflow" if found.exception() else f"mudflow {found.result()}"
        if theirs != f"mudflow {__version__}":
            raise WorkerError(
                f"The workers at {self.address} have {theirs}. Install mudflow {__version__} "
                "there, and start them again."
            )


def _call(common: tuple[Callable[[Any, Any], Any], Any], item: bytes) -> Any:
    function, shared = common
    # Dask already runs one task on each of its threads.
    with limited_threads(1):
        return function(shared, pickle.loads(item))
