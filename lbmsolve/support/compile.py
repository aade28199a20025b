"""The compile policy. Importing this imports numba, so only files of kernels do.

Kernels release the GIL and ignore signals: call them in short slices.
"""

from collections.abc import Callable
from contextlib import suppress
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
from numba import extending
from numba.core import event
from numba.core.caching import FunctionCache

from lbmsolve.support.cache import cache_root, fingerprint
from lbmsolve.support.loading import LOADING

Function = TypeVar("Function", bound=Callable[..., Any])


class _TimeCompiler(event.Listener):  # type: ignore[misc]
    """numba holds its compiler lock both to compile and to load from the cache."""

    def on_start(self, _: object) -> None:
        LOADING.__enter__()

    def on_end(self, _: object) -> None:
        LOADING.__exit__()


event.register("numba:compiler_lock", _TimeCompiler())


class Forgiving:
    """Mixed into a numba cache: a damaged or full one costs a compilation, and never the run."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)  # type: ignore[misc]
        except Exception:
            with suppress(OSError):
                self.flush()  # type: ignore[attr-defined]
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError, EOFError, UnpicklingError):
            super().save_overload(signature, result)  # type: ignore[misc]


class _CpuCache(Forgiving, FunctionCache):  # type: ignore[misc]
    pass


def kernel(function: Function) -> Function:
    """Compile on first call, and keep the result on disk where that is possible."""
    compiled = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    keep_on_disk(compiled, _CpuCache)
    return cast(Function, compiled)


def keep_on_disk(compiled: Any, cache_class: Callable[[Any], Forgiving]) -> None:
    function = compiled.py_func
    if root := cache_root():
        # numba reads the folder here, once; the user's own functions keep their setting.
        users_folder = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(root / fingerprint(function.__module__))
        try:
            compiled._cache = cache_class(function)
        except RuntimeError:
            pass  # Nowhere to write after all: each process compiles for itself.
        finally:
            numba.config.CACHE_DIR = users_folder


def borrowing_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references to its many arrays."""
    compiled = kernel(function)
    compiled.targetoptions["_nrt"] = False  # type: ignore[attr-defined]
    return compiled


def inlined(function: Function) -> Function:
    """A helper for kernels, compiled into each caller."""
    return cast(
        Function,
        numba.njit(
            function,
            error_model="numpy",
            forceinline=True,
            no_cfunc_wrapper=True,
            no_cpython_wrapper=True,
        ),
    )


def intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """An operation for kernels that is written in LLVM's own instructions."""
    return cast(Callable[..., Any], extending.intrinsic(typer))
