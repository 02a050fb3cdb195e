"""The back ends that are shipped in Python."""

import importlib.util

from ulpgate._errors import Unsupported


def register_torch(on_gpu: bool) -> None:
    if importlib.util.find_spec("torch") is None:
        raise Unsupported("PyTorch is not installed; install it, or set ULPGATE_PYTHON")
    from ulpgate.backends.torch_backend import register

    register(on_gpu)
