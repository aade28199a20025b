"""A stopwatch for time spent importing, compiling or loading compiled code, in any thread."""

import sys
import threading
import time

# A compiling thread drops and retakes the GIL so often that others' usual wait of 5 ms for it
# keeps starting over. The thread that ends a run on time would be shut out for seconds.
_SWITCH_INTERVAL = 5e-5


class LoadingClock:
    """Runs while at least one thread is inside it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0
        self._since = 0.0
        self._total = 0.0
        self._usual_interval = sys.getswitchinterval()

    def __enter__(self) -> None:
        with self._lock:
            if self._depth == 0:
                self._since, self._usual_interval = time.monotonic(), sys.getswitchinterval()
                sys.setswitchinterval(_SWITCH_INTERVAL)
            self._depth += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._depth -= 1
            if self._depth == 0:
                self._total += time.monotonic() - self._since
                sys.setswitchinterval(self._usual_interval)

    @property
    def running(self) -> bool:
        return self._depth > 0

    def seconds(self) -> float:
        with self._lock:
            return self._total + (time.monotonic() - self._since if self._depth else 0.0)


LOADING = LoadingClock()


def working_time() -> float:
    """Like `time.monotonic`, but it stands still while compiled code loads."""
    return time.monotonic() - LOADING.seconds()
