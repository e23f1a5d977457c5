import os
import time
from pathlib import Path

import psutil
import pytest

from mudflow.core.errors import InputError, WorkerError
from mudflow.core.parallel import thread_count
from mudflow.core.workers import open_workers
from mudflow.core.workers_local import spare_process


def test_an_item_that_kills_its_process_costs_no_other():
    def work(factor, item):
        return os._exit(9) if item == 3 else factor * item

    with open_workers(2) as workers:
        outcomes = dict(workers.run(work, 10, range(8), if_fatal=lambda item: "fatal"))
    assert outcomes == {item: "fatal" if item == 3 else 10 * item for item in range(8)}


def test_processes_share_the_threads(monkeypatch):
    monkeypatch.setenv("MUDFLOW_THREADS", "7")
    with open_workers(2) as workers:
        assert dict(workers.run(lambda *_: thread_count(), None, "ab")) == {"a": 3, "b": 3}


def test_a_cluster_gives_outcomes_and_errors(dask_cluster):
    def refuse(_, item):
        raise InputError(f"no {item}")

    with open_workers(scheduler=dask_cluster.address) as workers:
        found = workers.run(lambda word, item: (word * item, thread_count()), "a", [1, 2])
        assert dict(found) == {1: ("a", 1), 2: ("aa", 1)}
        with pytest.raises(InputError, match="no 5"):
            list(workers.run(refuse, None, [5]))


def test_an_address_that_is_no_scheduler_is_explained():
    with pytest.raises(WorkerError, match="Cannot reach"), open_workers(scheduler="nonsense://"):
        pass


def test_a_spare_process_works_in_order_and_is_stopped_on_leaving():
    with spare_process() as other:
        other.submit(os.chdir, os.pardir)
        process = psutil.Process(other.submit(os.getpid).result())
        assert other.submit(Path.cwd).result() == Path.cwd().parent
        other.submit(time.sleep, 600)
    assert not process.is_running()
