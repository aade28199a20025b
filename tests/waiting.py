"""Waiting for events in a way that holds on a busy machine. bench/ measures how long they take."""

import os
import pty
import re
import select
import threading
import time
from contextlib import suppress

import psutil

# Seconds for any one wait: enough for a cold compile beside other work. Only a failure takes them.
TIMEOUT = 400


def wait_for(condition):
    """The first true value that `condition` returns."""
    deadline = time.monotonic() + TIMEOUT
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"still waiting after {TIMEOUT} s"
        time.sleep(0.02)
    return outcome


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_for_cpu_time(process, seconds):
    """For work that gives no sign of its progress. Unlike a sleep, this stretches under load."""
    wait_for(lambda: is_gone(process) or sum(process.cpu_times()[:2]) >= seconds)


def growing_limits(seconds):
    """Time limits to try in turn, for a run that must get somewhere before its limit ends it."""
    return [seconds * 4**attempt for attempt in range(4)]


def read_line(stream):
    """The next line of a pipe. It reads no further, so `communicate` gets all the rest."""
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([stream], [], [], TIMEOUT)[0], f"no line after {TIMEOUT} s"
        if not (byte := os.read(stream.fileno(), 1)):
            break
        line += byte
    return line.decode()


class Terminal:
    """A pseudo-terminal that is read all the time, so that a full buffer never blocks a command."""

    def __init__(self, kind="xterm"):
        self._screen, self._device = pty.openpty()
        self._shown = bytearray()
        self.as_stderr = {"stderr": self._device, "env": os.environ | {"TERM": kind}}
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with suppress(OSError):  # Linux's way to say that the last writer has gone.
            while chunk := os.read(self._screen, 4096):
                self._shown += chunk

    def wait_for(self, pattern):
        wait_for(lambda: re.search(pattern, bytes(self._shown)))

    def close(self):
        """All that was shown. Call it once the command has ended."""
        os.close(self._device)
        self._reader.join(TIMEOUT)
        assert not self._reader.is_alive(), "a process still has the terminal open"
        os.close(self._screen)
        return bytes(self._shown)
