"""What a batch needs of its workers, and the workers of this machine."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from lbmsolve.batch.job import Job, Outcome
from lbmsolve.batch.worker_process import Worker, answer_in

# Called in any thread once a job has ended, with a function that fetches its outcome.
Done = Callable[[Callable[[], Outcome]], None]


class Pool(Protocol):
    def room(self) -> int:
        """How many jobs may be under way or waiting."""

    def check(self) -> None:
        """Warn or raise if there are no workers to wait for."""

    def start(self, job: Job, done: Done) -> None: ...

    def close(self) -> None:
        """Abandon whatever is under way."""


class LocalPool:
    """A thread for each worker process, which it starts when first needed and waits on."""

    def __init__(self, size: int) -> None:
        self._size, self._threads = size, ThreadPoolExecutor(size)
        self._closing = threading.Event()
        self._workers: dict[int, Worker] = {}

    def room(self) -> int:
        return 2 * self._size

    def check(self) -> None:
        """A worker is started whenever one is missing."""

    def start(self, job: Job, done: Done) -> None:
        self._threads.submit(self._answer, job).add_done_callback(lambda over: done(over.result))

    def _answer(self, job: Job) -> Outcome:
        worker = self._workers[threading.get_ident()] = Worker.of_this_thread()
        return answer_in(worker, job, self._closing.is_set)

    def close(self) -> None:
        self._closing.set()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers.values():
            worker.close()
