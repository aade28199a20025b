"""What the workers of a spread search report, and how much of it is believed."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lbmsolve.batch.remote_search import Report
from lbmsolve.solve.shared_state import SharedState


@dataclass
class _Reported:
    steps: int = 0
    bound: int = 0
    refuted_by: str | None = None


class ReportChecker:
    """Assignments are checked at once. Proofs have no witness, so they stay unshared until
    they would end the run, and a search that is found wrong takes its proofs with it.
    """

    def __init__(self, shared: SharedState) -> None:
        self._shared = shared
        self._by_search: dict[str, _Reported] = {}
        self.found_wrong: set[str] = set()
        self.stopped = "gave up"

    @property
    def bound(self) -> int:
        return max((reported.bound for reported in self._by_search.values()), default=0)

    def expect(self, search: str) -> None:
        """Other runs' reports arrive too."""
        self._by_search[search] = _Reported()

    def take(self, reports: Iterable[Report]) -> None:
        shared = self._shared
        # The best first, so that the others need no check.
        for report in sorted(reports, key=lambda report: int(report.cost)):
            if report.search_id in self._by_search:
                self._take(report, self._by_search[report.search_id])
        for search, reported in list(self._by_search.items()):
            if shared.best and (reported.refuted_by or reported.bound > shared.best.cost):
                self._disbelieve(search, "a worker's proof contradicts a checked assignment")
            elif reported.refuted_by:
                shared.refute(reported.refuted_by, shared.search_seconds())
        if shared.best and shared.best.cost == self.bound:
            shared.prove_bound(self.bound)

    def close(self) -> None:
        self._shared.prove_bound(self.bound)
        self._shared.freeze()

    def _take(self, report: Report, reported: _Reported) -> None:
        shared = self._shared
        shared.count_steps(max(0, report.steps - reported.steps))
        reported.steps = max(reported.steps, report.steps)
        reported.bound = max(reported.bound, int(report.lower_bound))
        if report.is_refuted:
            reported.refuted_by = report.methods[0]
        for note in report.notes:
            shared.events.put(note)
        self.stopped = report.stopped or self.stopped
        if report.bits is not None and (shared.best is None or int(report.cost) < shared.best.cost):
            size = shared.task.problem.variable_count
            values = np.unpackbits(np.frombuffer(report.bits, np.uint8), count=size).view(bool)
            try:
                shared.offer(values, tuple(report.methods), shared.search_seconds())
            except AssertionError:
                self._disbelieve(report.search_id, "a worker's assignment failed its check")

    def _disbelieve(self, search: str, fault: str) -> None:
        del self._by_search[search]
        self.found_wrong.add(search)
        self._shared.events.put(f"{fault}; that worker is no longer believed")
