"""Running a prover while its core's thread may be stuck loading or compiling an engine."""

import threading

from lbmsolve.solve.runners import Runner
from lbmsolve.solve.shared_state import SharedState
from lbmsolve.support.loading import LOADING
from lbmsolve.support.supervisor import POLL

# Loading that takes longer than this is compiling, which may outlast the run.
_CACHED_LOADING = 1.0


class SharedProver:
    """A prover that is run by its core's thread, and by another in `run_while_loading`."""

    def __init__(self, prover: Runner, shared: SharedState) -> None:
        self._prover, self._shared = prover, shared
        self._lock = threading.Lock()
        self._going_on = True
        self._loaded_before = LOADING.seconds()
        self.spent = 0.0

    def run_slice(self, share: float) -> bool:
        with self._lock:
            self._going_on = self._going_on and self._prover.run_slice(share)
            self.spent = self._prover.spent
            return self._going_on

    def run_while_loading(self, share: float) -> None:
        """The prover keeps its share while cached code loads, and never rests during compiling."""
        shared = self._shared
        while self._going_on and not shared.closing.is_set():
            is_compiling = LOADING.seconds() - self._loaded_before > _CACHED_LOADING
            is_due = self.spent < share * shared.search_seconds(less_loading=False)
            if LOADING.running and (is_compiling or is_due) and not self._lock.locked():
                self.run_slice(share)
            else:
                shared.closing.wait(POLL)
