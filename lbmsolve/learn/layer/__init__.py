"""The parts of `lbmsolve.learn.torch`. The kernels and the search need no PyTorch."""

from lbmsolve.support.errors import MissingExtraError


class MissingTorchError(MissingExtraError, ImportError):
    """Also an ImportError, since an import raises it."""
