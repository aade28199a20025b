"""The process entry point: what must happen before anything slow is imported."""

import gc
import os
import signal
import sys

from lbmsolve.support.signals import STOP_SIGNALS


def main() -> None:
    # A stop signal waits until the command has said what it means; see cli.process.
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # The caller closed it.
            setattr(sys, name, open(os.open(os.devnull, os.O_RDWR), "r+", closefd=False))  # noqa: SIM115
    # BLAS's idle threads spin on cores that --threads did not grant.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage; collecting among them slows start-up.
    gc.set_threshold(200_000)

    from lbmsolve.cli.app import run

    run()


if __name__ == "__main__":
    main()
