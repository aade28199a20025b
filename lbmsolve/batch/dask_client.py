"""Reaching a Dask scheduler, and what our tasks do on its workers. Only this file imports Dask."""

import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future as Pending
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias
from uuid import uuid4

import lbmsolve
from lbmsolve.support.errors import LbmError, MissingExtraError, UsageError

if TYPE_CHECKING:
    from distributed import Client

DaskScheduler: TypeAlias = "str | Client"
_CONNECT_SECONDS = 10
# The user is told once a scheduler has had no workers for this long.
QUIET_SECONDS = 3.0
# A scheduler that is there answers sooner than this.
_SILENT_SECONDS = 0.5
_CENSUS_SECONDS = 0.5
# One topic for all runs, because a scheduler keeps the last messages of every topic for ever.
_TOPIC = "lbmsolve"
# Dask keeps one handler a topic, but several of our runs may share a client at once.
_hearers: dict[Any, dict["Cluster", Callable[[Any], None]]] = {}
_hearers_lock = threading.Lock()

# It is about data that belongs on a shared file system, which we do not assume.
warnings.filterwarnings("ignore", "Sending large graph")


class LostTaskError(Exception):
    """Every worker that took the task died."""


class Cluster:
    """A thread of its own connects and counts the workers, so that no caller waits on a network."""

    def __init__(self, scheduler: DaskScheduler) -> None:
        if scheduler == "":  # Dask would start a cluster of its own.
            raise UsageError("the scheduler's address is empty")
        self._scheduler, self._client = scheduler, Pending[Any]()
        self.address = scheduler if isinstance(scheduler, str) else scheduler.scheduler.address
        self._closing, self._dialled = threading.Event(), float("inf")
        self._threads: dict[str, int] | None = None
        self._fault: LbmError | None = None
        self._clock_offset = 0.0
        self._empty_since: float | None = None
        self._keeper = threading.Thread(target=self._keep, daemon=True)
        self._keeper.start()

    def _keep(self) -> None:
        try:
            from distributed import Client
        except ImportError:
            self._fault = MissingExtraError("cluster")
            return
        client: Any = self._scheduler
        self._dialled = time.monotonic()
        try:
            if isinstance(client, str):
                client = Client(client, timeout=_CONNECT_SECONDS, set_as_default=False)
            self._clock_offset = client.run_on_scheduler(time.time) - time.time()
            self._client.set_result(client)
            while not self._closing.is_set():
                self._threads = client.nthreads()
                self._closing.wait(_CENSUS_SECONDS)
        except Exception as error:  # Dask has many, for an address that is wrong or a peer gone.
            self._fault = self.unreachable(error)
        if client is not self._scheduler:
            with suppress(Exception):
                client.close(timeout=1)

    def unreachable(self, cause: object) -> LbmError:
        verb = "lost" if self._client.done() else "cannot reach"
        return LbmError(f"{verb} the Dask scheduler at {self.address}: {cause}")

    @property
    def is_silent(self) -> bool:
        return not self._client.done() and time.monotonic() > self._dialled + _SILENT_SECONDS

    def now(self) -> float:
        """By the scheduler's clock, as the machines' own may disagree."""
        return time.time() + self._clock_offset

    def threads(self) -> dict[str, int] | None:
        """Each worker's threads, by its address. None until we are connected."""
        if self._fault:
            raise self._fault
        return self._threads

    def has_gone_quiet(self) -> bool:
        """True once, each time that the scheduler has had no workers for a while."""
        now = time.monotonic()
        self._empty_since = (self._empty_since or now) if self.threads() == {} else None
        if is_due := self._empty_since is not None and now > self._empty_since + QUIET_SECONDS:
            self._empty_since = float("inf")
        return is_due

    def submit(self, task: Callable[..., Any], *arguments: Any, worker: str | None = None) -> Any:
        """A Dask future. The arguments may be futures too."""
        try:
            return self._client.result().submit(
                partial(_run_task, lbmsolve.__version__, task),
                *arguments,
                key=f"lbmsolve-{uuid4().hex}",
                workers=worker and [worker],
            )
        except Exception as error:
            raise self.unreachable(error) from error

    def result(self, future: Any) -> Any:
        from distributed import CancelledError, KilledWorker

        try:
            return future.result()
        except KilledWorker:
            raise LostTaskError from None
        except CancelledError:
            raise self.unreachable("it dropped our tasks") from None
        except LbmError:
            raise
        except Exception as error:
            hint = f"the scheduler and its workers need lbmsolve {lbmsolve.__version__} too"
            raise LbmError(f"a task failed on the cluster: {error!r}; {hint}") from error

    def listen(self, hear: Callable[[Any], None]) -> None:
        """`hear` gets, in Dask's thread, what any task passes to `announce`."""
        client = self._client.result()
        with _hearers_lock:
            if client not in _hearers:
                client.subscribe_topic(_TOPIC, partial(_pass_on, client))
            _hearers[client] = _hearers.get(client, {}) | {self: hear}

    def stop_listening(self) -> None:
        with suppress(Exception), _hearers_lock:
            client = self._client.result(0)
            del _hearers[client][self]
            if not _hearers[client]:
                del _hearers[client]
                client.unsubscribe_topic(_TOPIC)

    def close(self) -> None:
        """A scheduler cancels the tasks of a client that leaves, and of a released future."""
        self._closing.set()
        if self._client.done():
            self._keeper.join(0.1)


def _pass_on(client: Any, event: tuple[float, Any]) -> None:
    for hear in list(_hearers.get(client, {}).values()):
        hear(event[1])


def _run_task(version: str, task: Callable[..., Any], *arguments: Any) -> Any:
    if version != lbmsolve.__version__:
        raise LbmError(f"a worker has lbmsolve {lbmsolve.__version__}, but this is {version}")
    return task(*arguments)


class Host:
    """The Dask worker on which a task is running."""

    def __init__(self) -> None:
        from distributed import get_worker

        self._worker = get_worker()
        self._key = self._worker.get_current_task()
        self.folder: str = self._worker.local_directory

    def now(self) -> float:
        """By the scheduler's clock."""
        return time.time() + float(self._worker.scheduler_delay)

    def is_cancelled(self) -> bool:
        """Dask cannot interrupt a task, but marks it when nobody waits for it any more."""
        task = self._worker.state.tasks.get(self._key)
        return task is None or task.state == "cancelled"

    def announce(self, message: Any) -> None:
        self._worker.log_event(_TOPIC, message)
