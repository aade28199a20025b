import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil

from lbmsolve.batch.supervisor import _children


def test_the_memory_limit_counts_a_child_that_another_thread_started():
    with ThreadPoolExecutor(1) as pool:
        child = pool.submit(subprocess.Popen, ["sleep", "60"]).result()
        try:
            assert child.pid in [each.pid for each in _children(psutil.Process())]
        finally:
            child.kill()
            child.wait()
