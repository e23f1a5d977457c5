"""A `dask scheduler` and `dask worker` processes, on loopback only."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass

DASK = (sys.executable, "-m", "dask")
_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@dataclass
class Cluster:
    address: str
    workers: list


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.02)
    return found


@contextmanager
def running_cluster(folder, workers=2):
    from distributed import Client

    file, processes = folder / "scheduler.json", []

    def start(*words):
        with (folder / f"{len(processes)}.log").open("w") as log:
            command = [*DASK, *words, *_LOOPBACK, "--scheduler-file", file]
            processes.append(subprocess.Popen(command, stdout=log, stderr=log, cwd=folder))

    try:
        start("scheduler", "--port", "0")
        for _ in range(workers):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", folder)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"), "the scheduler")
        address = json.loads(file.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
        yield Cluster(address, processes[1:])
    finally:
        for process in processes:
            process.kill()
            process.wait()
