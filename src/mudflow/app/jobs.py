"""Running one task at a time in a child process, which can be stopped at any moment."""

import os
import signal
import subprocess
import sys
import threading
import uuid
from contextlib import suppress
from typing import Any, Literal

import msgspec

from mudflow.app.root import Root
from mudflow.app.snapshot import Snapshot
from mudflow.app.tasks import AnyTask
from mudflow.core.errors import InputError, OutputError

_DIED = (
    "The work stopped unexpectedly, perhaps for lack of memory. Nothing was lost. "
    "The app's terminal may say more."
)


class Job(msgspec.Struct):
    """`step`, `done` and `total` are the latest progress report."""

    id: str
    task: AnyTask
    state: Literal["running", "done", "failed", "cancelled"] = "running"
    step: str = "Starting"
    done: int = 0
    total: int = 0
    compiling: bool = False
    notes: list[str] = []
    failures: list[str] = []
    error: str = ""


class Jobs:
    def __init__(self, root: Root) -> None:
        self.root = root
        self.current: Job | None = None
        self.lock = threading.RLock()
        self._running: tuple[subprocess.Popen[bytes], threading.Thread] | None = None
        self._waiting: subprocess.Popen[bytes] | None = None
        self._calling = threading.RLock()
        self._cancelled = False

    def start(self, task: AnyTask) -> Job:
        with self.lock:
            if self.current and self.current.state == "running":
                if self.current.task == task:  # a double click, or a request sent again
                    return self.current
                raise InputError("Other work is under way. Wait for it, or cancel it.")
            task.check(self.root)
            snapshot = Snapshot(task.restored(self.root))
            job = Job(uuid.uuid4().hex, task)
            try:
                process = self._hand_over(task)
            except OSError:
                snapshot.discard()
                raise
            watcher = threading.Thread(target=self._watch, args=(job, process, snapshot))
            self.current, self._running, self._cancelled = job, (process, watcher), False
            watcher.start()
            return job

    def cancel(self) -> None:
        """Returns once the child has ended and its outputs are put back."""
        with self.lock:
            if self._running:
                process, watcher = self._running
                self._cancelled = True
                if hasattr(os, "killpg") and process.returncode is None:
                    with suppress(OSError):  # on Windows, its workers notice by themselves
                        os.killpg(process.pid, signal.SIGKILL)
                process.kill()
                watcher.join()

    def dismiss(self) -> None:
        with self.lock:
            if self.current and self.current.state != "running":
                self.current = None

    def is_writing(self, folder: str) -> bool:
        job = self.current
        outputs = job.task.outputs(self.root) if job and job.state == "running" else ()
        return self.root.path(folder) in outputs

    def check_idle(self, folder: str) -> None:
        """Refuse a change that cancelling the running task would wipe out."""
        if self.is_writing(folder):
            raise OutputError(f"{folder} is being written to. Try again when that has finished.")

    def stand_by(self) -> "subprocess.Popen[bytes]":
        """The child for the next task. It starts early, since that takes as long as most tasks."""
        with self._calling:
            if self._waiting is None or self._waiting.poll() is not None:
                self._send_away()
                # -P keeps a user's own files off the import path. Ctrl+C must reach only us.
                self._waiting = subprocess.Popen(
                    [sys.executable, "-P", "-m", "mudflow.app.worker", str(self.root.folder)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
            return self._waiting

    def close(self) -> None:
        self.cancel()
        with self._calling:
            self._send_away()

    def _send_away(self) -> None:
        waiting, self._waiting = self._waiting, None
        if waiting:
            waiting.kill()
            waiting.communicate()

    def _hand_over(self, task: AnyTask) -> "subprocess.Popen[bytes]":
        with self._calling:
            process, self._waiting = self.stand_by(), None
        assert process.stdin
        with process.stdin:
            process.stdin.write(msgspec.json.encode(task))
        return process

    def _watch(self, job: Job, process: "subprocess.Popen[bytes]", snapshot: Snapshot) -> None:
        ending: dict[str, Any] = {}
        with process:
            for line in process.stdout or ():
                report = msgspec.json.decode(line) if line.endswith(b"\n") else {}
                if "step" in report:
                    job.step, job.done, job.total = report["step"], report["done"], report["total"]
                elif "compiling" in report:
                    job.compiling = True
                else:
                    ending |= report
        try:
            # A refusal leaves the outputs whole, and may mean that another run is writing them.
            snapshot.discard() if ending else snapshot.restore()
        except OSError as error:
            ending = {"error": f"Cannot tidy up {error.filename}: {error.strerror}."}
        except OutputError as error:
            ending = {"error": error.message}
        if "notes" in ending:
            job.notes, job.failures, job.state = ending["notes"], ending["failures"], "done"
        elif self._cancelled and not ending:
            job.state = "cancelled"
        else:
            job.error, job.state = self.root.for_page(ending.get("error", _DIED)), "failed"
