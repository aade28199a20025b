"""Running the real command line."""

import subprocess
import sys

LBMSOLVE = [sys.executable, "-m", "lbmsolve"]


def lbmsolve(*arguments, stdin=None, **options):
    done = subprocess.run(
        [*LBMSOLVE, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done
