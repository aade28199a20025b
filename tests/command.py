"""Running the real command line."""

import subprocess
import sys

import psutil

from tests.waiting import TIMEOUT

LBMSOLVE = [sys.executable, "-m", "lbmsolve"]
# What the present test has started. conftest.py kills any that are left when it ends.
STARTED = []


def lbmsolve(*arguments, stdin=None, program=LBMSOLVE, **options):
    done = subprocess.run(
        [*program, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        check=False,
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def start(*arguments, program=LBMSOLVE, **options):
    """Without waiting for it to end."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    STARTED.append(psutil.Popen([*program, *map(str, arguments)], text=True, **options))
    return STARTED[-1]


def imports_of(*arguments, stdin=None):
    """Python's log of them. The provers' head starts are stretched to suit a busy machine."""
    script = (
        "from lbmsolve.solve import workers; workers._LESSER_DELAY *= 1000; "
        "from lbmsolve.reasoning import enumeration; enumeration._HEAD_START *= 1000; "
        "from lbmsolve.__main__ import main; main()"
    )
    program = [sys.executable, "-X", "importtime", "-c", script]
    return lbmsolve(*arguments, stdin=stdin, program=program).stderr
