"""The signals that ask a run to end."""

import signal

STOP_SIGNALS = frozenset({signal.SIGHUP, signal.SIGINT, signal.SIGTERM})
