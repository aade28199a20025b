"""The life of the command-line process: its clock, its signals and its end."""

import io
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn

from lbmsolve.support.scratch import remove_scratch_files
from lbmsolve.support.signals import STOP_SIGNALS

_received: list[int] = []

# Start-up is all computation, so the processor time used so far dates the process.
STARTED = time.monotonic() - time.process_time()


def seconds_since_start() -> float:
    return time.monotonic() - STARTED


def _handle_signals(handler: Callable[[int, object], None]) -> None:
    for number in STOP_SIGNALS:
        is_under_nohup = number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN
        if not is_under_nohup:
            signal.signal(number, handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)


def die_on_signals() -> None:
    """Let a stop signal, held back since start-up, unwind the command. A second ends it at once."""

    def unwind(received: int, _: object) -> None:
        _received.append(received)
        if len(_received) > 1:
            leave(failure_code())
        sys.exit(failure_code())

    _handle_signals(unwind)


def stop_on_signals() -> threading.Event:
    """Turn a stop signal, held back since start-up, into a request for the best answer."""
    stop = threading.Event()

    def request_stop(received: int, _: object) -> None:
        _received.append(received)
        if len(_received) == 1:  # A second handler could interrupt the first inside `set`.
            stop.set()

    _handle_signals(request_stop)
    return stop


def failure_code() -> int:
    """1, unless it was a signal that left the command without an answer."""
    return 128 + _received[0] if _received else 1


class _Lossy(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def outlive_the_terminal() -> None:
    """Drop what stderr cannot take, so that a closed terminal does not cost the answer."""
    raw = _Lossy(sys.stderr.fileno(), "w", closefd=False)
    sys.stderr = io.TextIOWrapper(
        io.BufferedWriter(raw), sys.stderr.encoding, "backslashreplace", line_buffering=True
    )


def leave(code: int) -> NoReturn:
    """End now, without waiting for a thread that is still reading, writing or compiling."""
    try:
        _handle_signals(lambda *_: None)
        remove_scratch_files()
        sys.stderr.flush()
    finally:
        os._exit(code)
