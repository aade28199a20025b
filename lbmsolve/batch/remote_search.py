"""One worker thread's part in a search that is spread over a cluster."""

import pickle
import time
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lbmsolve.batch.dask_client import Host
from lbmsolve.batch.worker import Link
from lbmsolve.batch.worker_process import Worker, WorkerError
from lbmsolve.solve.portfolio import Shares
from lbmsolve.solve.run import Run
from lbmsolve.solve.settings import Callbacks, Settings
from lbmsolve.solve.shared_state import Incumbent, SharedState

# The least time between reports with news, and between those without.
_NEWS_SECONDS, _IDLE_SECONDS = 0.05, 1.0
# A cancelled search stops well within this, and its process stays warm for the next.
_GRACE = 2.0


class SearchJob(NamedTuple):
    name: str
    optimising: bool
    # Fields of `Settings`.
    keywords: dict[str, Any]
    # When the time limit began, by the scheduler's clock.
    sent: float


class Report(NamedTuple):
    """In plain types, which Dask's events can carry. Costs may pass 64 bits, so they are text."""

    search_id: str
    methods: tuple[str, ...] = ()
    # The best assignment, eight variables a byte, if there is a new one.
    bits: bytes | None = None
    cost: str = "0"
    is_refuted: bool = False
    lower_bound: str = "0"
    steps: int = 0
    notes: tuple[str, ...] = ()
    # Why the search ended, if it has.
    stopped: str | None = None


def search_remotely(job: SearchJob, pickled_problem: bytes) -> Report:
    """The Dask task."""
    host = Host()
    started = time.monotonic() - max(0.0, host.now() - job.sent)
    try:
        return Worker.of_this_thread().run(
            partial(_search, job, pickled_problem, started),
            host.is_cancelled,
            grace=_GRACE,
            hear=lambda report: host.announce(tuple(report)),
        )
    except WorkerError as error:
        return Report(job.name, notes=(f"a search ended: {error}",))


def _search(job: SearchJob, pickled_problem: bytes, started: float, link: Link) -> Report:
    settings = Settings(**job.keywords, threads=1, started=started)
    run = Run(settings, Callbacks(stop=link.stop), job.optimising)
    reporter = _Reporter(job.name, link)
    result = run.solve(lambda *_: pickle.loads(pickled_problem), True, reporter.search)
    is_over = result.stopped in ("proven", "target reached")  # That is for the client to find.
    return reporter.last._replace(
        notes=result.notes,
        stopped=None if is_over else result.stopped.removesuffix(" while reading"),
    )


class _Reporter:
    def __init__(self, name: str, link: Link) -> None:
        self._link, self._sent = link, 0.0
        self._reported: Incumbent | None = None
        self.last = Report(name)

    def search(self, run: Run, shared: SharedState, plan: list[Shares]) -> str:
        stopped = run.search_here(shared, plan, self._watch)
        self._reported = None  # The last report may overtake the others, so it stands alone.
        self.last = self._report(shared)
        return stopped

    def _watch(self, shared: SharedState) -> None:
        bound = str(shared.lower_bound)
        has_news = shared.best is not self._reported or bound != self.last.lower_bound
        if time.monotonic() >= self._sent + (_NEWS_SECONDS if has_news else _IDLE_SECONDS):
            self.last = self._report(shared)
            self._link.report(self.last)
            self._sent = time.monotonic()

    def _report(self, shared: SharedState) -> Report:
        report = Report(
            self.last.search_id, lower_bound=str(shared.lower_bound), steps=shared.steps
        )
        if shared.refutation:
            return report._replace(methods=(shared.refutation.by,), is_refuted=True)
        if (best := shared.best) is None:
            return report
        bits = None if best is self._reported else np.packbits(best.values).tobytes()
        self._reported = best
        return report._replace(methods=best.methods, bits=bits, cost=str(best.cost))
