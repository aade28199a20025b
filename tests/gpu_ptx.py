"""Compiles every GPU kernel to PTX for sm_90, with the arguments of a real run. Needs no GPU."""

from types import SimpleNamespace

import numba
import numpy as np
from numba import cuda
from numba.cuda import dispatcher

from lbmsolve.engines.gibbs.cuda import engine as gibbs
from lbmsolve.engines.gibbs.cuda.warm import warm


class OnHost(np.ndarray):
    def copy_to_host(self):
        return np.array(self)


def compile_kernels():
    """Yields each kernel's name and PTX, once for every signature."""
    launches = set()

    def recorder(function):
        return lambda *arguments: launches.add((function, tuple(map(numba.typeof, arguments))))

    # numba-cuda asks the card what to compile a helper for, even when the kernel's target is given.
    dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))
    cuda.to_device = lambda array: array.view(OnHost)
    cuda.device_array = lambda size, dtype: np.zeros(size, dtype).view(OnHost)
    cuda.synchronize = lambda: None
    for name, member in list(vars(gibbs).items()):
        if hasattr(member, "kernel_function"):
            setattr(gibbs, name, recorder(member.kernel_function))
    warm()
    for function, signature in launches:
        yield function.__name__, cuda.compile_ptx(function, signature, cc=(9, 0))[0]


if __name__ == "__main__":
    for name, ptx in compile_kernels():
        assert ".target sm_90" in ptx
        print(name)
