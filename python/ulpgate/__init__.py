"""Judges numerical kernels against a wide reference, with no tolerance to set.

ulpgate.assert_computes(y, reference, x, w)
"""

import importlib
from typing import TYPE_CHECKING

from ulpgate._errors import InputError, TraceError, UncheckedValues, Unsupported

if TYPE_CHECKING:
    from ulpgate._check import Result, assert_computes, check
    from ulpgate._kernels import Call, Step, TensorInfo, backend, kernel
    from ulpgate._tracing import Trace as Trace
    from ulpgate._tracing import trace as trace
    from ulpgate.capture.cases import Cases
    from ulpgate.capture.torch_module import cases_from as cases_from

# Without those that need PyTorch.
__all__ = [
    "Call",
    "Cases",
    "InputError",
    "Result",
    "Step",
    "TensorInfo",
    "TraceError",
    "UncheckedValues",
    "Unsupported",
    "assert_computes",
    "backend",
    "check",
    "kernel",
]

# PyTorch is optional, and the program and every pytest run import this file.
_MODULES = {
    **dict.fromkeys(["Result", "assert_computes", "check"], "_check"),
    **dict.fromkeys(["Call", "Step", "TensorInfo", "backend", "kernel"], "_kernels"),
    **dict.fromkeys(["Trace", "trace"], "_tracing"),
    "Cases": "capture.cases",
    "cases_from": "capture.torch_module",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'ulpgate' has no attribute {name!r}")
    found = globals()[name] = getattr(importlib.import_module(f"ulpgate.{_MODULES[name]}"), name)
    return found
