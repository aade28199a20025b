"""The life of the command-line process: its clock, its signals and its end."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import NoReturn

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_received: list[int] = []

# Start-up is all computation, so the processor time used so far dates the process.
STARTED = time.monotonic() - time.process_time()


def seconds_since_start() -> float:
    return time.monotonic() - STARTED


def die_on_signals() -> None:
    """Let SIGINT and SIGTERM, held back since start-up, unwind the command."""
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)


def stop_on_signals() -> threading.Event:
    """Turn SIGINT and SIGTERM, held back since start-up, into a request for the best answer."""
    stop = threading.Event()

    def request_stop(received: int, _: object) -> None:
        _received.append(received)
        if len(_received) == 1:  # A second handler could interrupt the first inside `set`.
            stop.set()

    for number in _STOP_SIGNALS:
        signal.signal(number, request_stop)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
    return stop


def failure_code() -> int:
    """1, unless it was a signal that left the command without an answer."""
    return 128 + _received[0] if _received else 1


def leave(code: int) -> NoReturn:
    """End now, without waiting for a thread that is still reading or compiling."""
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(code)
