"""The Liger-Kernel ops of liger.json, as a back end. It needs `pip install liger-kernel`."""

import importlib.metadata
import os
from typing import Any

import torch

import ulpgate

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"
    import triton.language as tl
    from triton.language.extra import libdevice

    # The interpreter has no libdevice.
    libdevice.rsqrt = lambda x: tl.rsqrt(x)

from liger_kernel.transformers import functional as liger

ulpgate.backend(version=importlib.metadata.version("liger-kernel"))


@ulpgate.kernel("group_norm", framework="torch", device=DEVICE)
def group_norm(x: torch.Tensor, w: torch.Tensor, b: torch.Tensor, groups: int, eps: float) -> Any:
    return liger.liger_group_norm(x, w, b, x.shape[1], groups, eps)


@ulpgate.kernel("group_norm_bias_grad", framework="torch", device=DEVICE)
def group_norm_bias_grad(x: torch.Tensor, dy: torch.Tensor) -> Any:
    w, b = x.new_ones(x.shape[1]), x.new_zeros(x.shape[1]).requires_grad_()
    return torch.autograd.grad(group_norm(x, w, b, 1, 1e-5), b, dy)[0]


@ulpgate.kernel("jsd_grad", framework="torch", device=DEVICE)
def jsd_grad(log_q: torch.Tensor, log_p: torch.Tensor, dy: torch.Tensor) -> Any:
    return torch.autograd.grad(liger.liger_jsd(log_q.requires_grad_(), log_p), log_q, dy)[0]
