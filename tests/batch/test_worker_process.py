import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from lbmsolve.batch.worker_process import Worker, WorkerError, _children
from tests.waiting import TIMEOUT


def test_the_memory_limit_counts_a_child_that_another_thread_started():
    with ThreadPoolExecutor(1) as pool:
        child = pool.submit(subprocess.Popen, ["sleep", str(TIMEOUT)]).result(timeout=TIMEOUT)
        try:
            assert child.pid in [each.pid for each in _children(psutil.Process())]
        finally:
            child.kill()
            child.wait(timeout=TIMEOUT)


def test_the_memory_limit_holds_where_only_root_may_read_the_details(monkeypatch):
    def refuse(process):
        raise psutil.AccessDenied(process.pid)

    monkeypatch.setattr(psutil.Process, "memory_full_info", refuse)
    worker = Worker()
    try:
        assert worker.run(bool, lambda: False, memory_limit=2**40) is True
        with pytest.raises(WorkerError, match="past the memory limit"):
            worker.run(wait_until_stopped, lambda: False, memory_limit=2**20)
    finally:
        worker.close()


def wait_until_stopped(link):
    link.stop.wait(timeout=TIMEOUT)
