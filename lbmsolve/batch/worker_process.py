"""Starting a worker process, giving it jobs, and holding it to a memory limit."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any, TypeVar, cast

import psutil

from lbmsolve.batch.answering import answer
from lbmsolve.batch.job import Job, Outcome
from lbmsolve.batch.worker import OVERRAN, STOP_SIGNAL, Finished, Link
from lbmsolve.support.signals import STOP_SIGNALS
from lbmsolve.support.supervisor import POLL, OutOfTimeError

Value = TypeVar("Value")
_START = "from lbmsolve.batch.worker import main; main()"
_of_thread = threading.local()


class WorkerError(Exception):
    """A job came to nothing."""


class Worker:
    """It dies with the thread that made it.

    It is no `multiprocessing` child, which a daemonic Dask worker may not have, and no fork, which
    would copy the locks of the caller's threads.
    """

    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ}
        environment["PYTHONPATH"] = os.pathsep.join(map(str, sys.path))
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*STOP_SIGNALS, STOP_SIGNAL})
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, str(theirs.fileno()), str(os.getpid())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=environment,
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()

    @classmethod
    def of_this_thread(cls) -> "Worker":
        worker: Worker | None = getattr(_of_thread, "worker", None)
        if worker is None or worker._process.poll() is not None:
            worker = _of_thread.worker = cls()
        return worker

    def run(
        self,
        job: Callable[[Link], Value],
        is_cancelled: Callable[[], bool],
        *,
        grace: float = 0.0,
        memory_limit: int | None = None,
        hear: Callable[[Any], None] = lambda _: None,
    ) -> Value:
        """A cancelled job has `grace` seconds to stop before its process is killed."""
        kill_at = float("inf")
        try:
            self._connection.send(job)
            while time.monotonic() < kill_at:
                if self._connection.poll(POLL):
                    if isinstance(message := self._connection.recv(), Finished):
                        if message.fault is None:
                            return cast(Value, message.value)
                        self.close()
                        raise WorkerError(f"a fault in lbmsolve: {message.fault}")
                    hear(message)
                if memory_limit is not None and self._uses_more_than(memory_limit):
                    self.close()
                    raise WorkerError(f"past the memory limit of {memory_limit / 2**20:,.0f} MB")
                if is_cancelled():
                    kill_at = min(kill_at, time.monotonic() + grace)
                    self._process.send_signal(STOP_SIGNAL)
        except (EOFError, OSError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
        self.close()
        raise WorkerError(_cause_of_death(self._process.returncode))

    def _uses_more_than(self, limit: int) -> bool:
        with suppress(psutil.Error):
            worker = psutil.Process(self._process.pid)
            family = [worker, *_children(worker)]
            return sum(map(_resident, family)) > limit and sum(map(_proportional, family)) > limit
        return False

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.Error):  # One that has died must not hide the others.
        return int(process.memory_info().rss)
    return 0


def _proportional(process: psutil.Process) -> int:
    """Slower to read, but it counts only once the pages that a fork shares. Only Linux has it."""
    with suppress(psutil.Error, AttributeError):
        return int(process.memory_full_info().pss)
    return _resident(process)


def _children(worker: psutil.Process) -> list[psutil.Process]:
    # psutil reads the status of every process on the machine. Any thread may fork a prover.
    with suppress(OSError):
        paths = Path(f"/proc/{worker.pid}").glob("task/*/children")
        if lists := [path.read_text() for path in paths]:
            return [psutil.Process(int(pid)) for pid in " ".join(lists).split()]
    return list(worker.children())


def _cause_of_death(code: int) -> str:
    if code == OVERRAN:
        return str(OutOfTimeError())
    cause = f"signal {-code}: {signal.strsignal(-code)}" if code < 0 else f"exit code {code}"
    return f"the worker died ({cause})"


def answer_in(worker: Worker, job: Job, is_cancelled: Callable[[], bool]) -> Outcome:
    try:
        return worker.run(partial(answer, job), is_cancelled, memory_limit=job.memory_limit)
    except WorkerError as error:
        return f"{job.path}: {error}"
