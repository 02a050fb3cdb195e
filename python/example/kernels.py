"""A Triton kernel, and the same function as a back end: `ulpgate run --backend kernels.py`.

Without a GPU, Triton's interpreter runs it on the CPU. That truncates to bf16 where a GPU rounds.
"""

import os

import torch

import ulpgate

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"

# Triton reads that variable as it is imported.
import triton
import triton.language as tl


@triton.jit
def add_rmsnorm_row(
    x: tl.tensor,
    residual: tl.tensor,
    w: tl.tensor,
    y: tl.tensor,
    h: tl.tensor,
    width: int,
    eps: float,
    BLOCK: tl.constexpr,
) -> None:
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    places = tl.program_id(0) * width + columns
    total = tl.load(x + places, inside, 0).to(tl.float32)
    total += tl.load(residual + places, inside, 0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(total * total) / width + eps)
    tl.store(h + places, total, inside)
    tl.store(y + places, total * scale * tl.load(w + columns, inside, 0).to(tl.float32), inside)


# `y` and `h` are named after the outputs, so the harness passes its own guarded buffers.
@ulpgate.kernel("add_rmsnorm", framework="torch", device=DEVICE)
def add_rmsnorm(
    x: torch.Tensor,
    residual: torch.Tensor,
    w: torch.Tensor,
    y: torch.Tensor,
    h: torch.Tensor,
    *,
    eps: float,
) -> None:
    rows, width = x.shape
    add_rmsnorm_row[(rows,)](x, residual, w, y, h, width, eps, BLOCK=triton.next_power_of_2(width))
