"""What `device="cuda"` changes in a run: one core drives the GPU's chains."""

from importlib.util import find_spec

from lbmsolve.engines.protocol import CUDA_GIBBS
from lbmsolve.solve.portfolio import PROVER, Shares
from lbmsolve.solve.settings import Settings
from lbmsolve.support.errors import MissingExtraError
from lbmsolve.support.loading import LOADING

# Of a core that it must share, the GPU gets at least this much of the engines' time.
_LEAST_SHARE = 0.15


def require_device(device: str) -> None:
    """Fail before the search, so that a missing GPU does not pass whenever a prover is quick."""
    if device == "cpu":
        return
    if find_spec("numba_cuda") is None:
        raise MissingExtraError("cuda")
    with LOADING:
        from lbmsolve.engines.gibbs.cuda.runtime import require_gpu

        require_gpu()


def plan_for_device(plan: list[Shares], settings: Settings) -> list[Shares]:
    if settings.device == "cpu":
        return plan
    if settings.engine == "gibbs":
        return [{CUDA_GIBBS: 1.0}]
    *others, last = plan
    if others and PROVER not in last:
        return [*others, {CUDA_GIBBS: 1.0}]
    shared = {CUDA_GIBBS if name == "gibbs" else name: share for name, share in last.items()}
    shared[CUDA_GIBBS] = max(shared.get(CUDA_GIBBS, 0.0), _LEAST_SHARE)
    return [*others, shared]
