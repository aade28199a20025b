"""What the workers of a spread search report, and how much of it is believed."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lbmsolve.batch.share import Report
from lbmsolve.solve.shared_state import SharedState


@dataclass
class _Claim:
    steps: int = 0
    bound: int = 0
    refuted_by: str | None = None


class Claims:
    """Assignments are checked at once. Proofs have no witness, so they stay unshared until
    they would end the run, and a search that is found wrong takes its proofs with it.
    """

    def __init__(self, shared: SharedState) -> None:
        self._shared = shared
        self._by_search: dict[str, _Claim] = {}
        self.found_wrong: set[str] = set()
        self.stopped = "gave up"

    @property
    def bound(self) -> int:
        return max((claim.bound for claim in self._by_search.values()), default=0)

    def expect(self, search: str) -> None:
        """Other runs' reports arrive too."""
        self._by_search[search] = _Claim()

    def take(self, reports: Iterable[Report]) -> None:
        shared = self._shared
        # The best first, so that the others need no check.
        for report in sorted(reports, key=lambda report: int(report.cost)):
            if report.share in self._by_search:
                self._take(report, self._by_search[report.share])
        for search, claim in list(self._by_search.items()):
            if shared.best and (claim.refuted_by or claim.bound > shared.best.cost):
                self._disbelieve(search, "a worker's proof contradicts a checked assignment")
            elif claim.refuted_by:
                shared.refute(claim.refuted_by, shared.search_seconds())
        if shared.best and shared.best.cost == self.bound:
            shared.prove_bound(self.bound)

    def close(self) -> None:
        self._shared.prove_bound(self.bound)
        self._shared.freeze()

    def _take(self, report: Report, claim: _Claim) -> None:
        shared = self._shared
        shared.count_steps(max(0, report.steps - claim.steps))
        claim.steps = max(claim.steps, report.steps)
        claim.bound = max(claim.bound, int(report.lower_bound))
        if report.is_refuted:
            claim.refuted_by = report.methods[0]
        for note in report.notes:
            shared.events.put(note)
        self.stopped = report.stopped or self.stopped
        if report.bits is not None and (shared.best is None or int(report.cost) < shared.best.cost):
            size = shared.task.problem.variable_count
            values = np.unpackbits(np.frombuffer(report.bits, np.uint8), count=size).view(bool)
            try:
                shared.offer(values, tuple(report.methods), shared.search_seconds())
            except AssertionError:
                self._disbelieve(report.share, "a worker's assignment failed its check")

    def _disbelieve(self, search: str, fault: str) -> None:
        del self._by_search[search]
        self.found_wrong.add(search)
        self._shared.events.put(f"{fault}; that worker is no longer believed")
