"""One worker thread's share of a search that is spread over a cluster."""

import pickle
import time
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lbmsolve.batch.scheduler import Host
from lbmsolve.batch.supervisor import Worker, WorkerError
from lbmsolve.batch.worker import Link
from lbmsolve.solve.portfolio import Shares
from lbmsolve.solve.run import Run
from lbmsolve.solve.settings import Settings
from lbmsolve.solve.shared_state import Incumbent, SharedState

# The least time between reports with news, and between those without.
_NEWS_SECONDS, _IDLE_SECONDS = 0.05, 1.0
# A cancelled search stops well within this, and its process stays warm for the next.
_PATIENCE = 2.0


class Share(NamedTuple):
    name: str
    optimising: bool
    # Fields of `Settings`.
    keywords: dict[str, Any]
    # When the time limit began, by the scheduler's clock.
    sent: float


class Report(NamedTuple):
    """In plain types, which Dask's events can carry. Costs may pass 64 bits, so they are text."""

    share: str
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


def search_share(share: Share, pickled_problem: bytes) -> Report:
    """The Dask task."""
    host = Host()
    started = time.monotonic() - max(0.0, host.now() - share.sent)
    try:
        return Worker.of_this_thread().run(
            partial(_search, share, pickled_problem, started),
            host.is_cancelled,
            patience=_PATIENCE,
            hear=lambda report: host.announce(tuple(report)),
        )
    except WorkerError as error:
        return Report(share.name, notes=(f"a search ended: {error}",))


def _search(share: Share, pickled_problem: bytes, started: float, link: Link) -> Report:
    settings = Settings(**share.keywords, threads=1, stop=link.stop, started=started)
    run, reporter = Run(settings, share.optimising), _Reporter(share.name, link)
    result = run.solve(pickle.loads(pickled_problem), lambda problem: problem, reporter.search)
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
        finding, bits = shared.refutation or shared.best, None
        if finding and finding.values is not None and finding is not self._reported:
            self._reported, bits = finding, np.packbits(finding.values).tobytes()
        return Report(
            self.last.share,
            finding.methods if finding else (),
            bits,
            str(finding.cost if finding else 0),
            finding is not None and finding.values is None,
            str(shared.lower_bound),
            shared.steps,
        )
