"""Time slices of work that may stall on loading compiled code, while other work goes on."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait

from lbmsolve.support.loading import LOADING
from lbmsolve.support.supervisor import POLL, awaited_before_fork


def in_background(steps: Iterator[object]) -> Iterator[None]:
    """Takes each step in another thread. Yields after it, and meanwhile if code is loading."""

    def take(outcome: Future[bool]) -> None:
        try:
            outcome.set_result(any(True for _ in steps))
        except BaseException as fault:
            outcome.set_exception(fault)

    while True:
        outcome: Future[bool] = Future()
        # Not a daemon: the interpreter must not shut down under a thread that is compiling.
        thread = threading.Thread(target=take, args=[outcome], daemon=False)
        thread.start()
        awaited_before_fork().add(thread)
        while not wait([outcome], POLL).done:
            if LOADING.running:
                yield
        if not outcome.result():
            return
        yield
