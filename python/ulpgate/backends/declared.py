"""What PyTorch's kernels round to f16 or bf16 in a problem of that type, and why.

A sum that is itself kept in 16 bits is no rounding to declare. Those are in python/cases/torch.json.
"""

from dataclasses import dataclass

from ulpgate._native import Json

EVERY_INNER_RESULT: tuple[str, ...] = ()


@dataclass(frozen=True)
class Declared:
    ops: tuple[str, ...]
    values: tuple[str, ...]
    reason: str
    # Otherwise it follows from autograd's formulas, or from what all its kernels save.
    only_on_cpu: bool = False


DECLARED = [
    Declared(
        ("exp_grad", "sigmoid_grad", "tanh_grad", "softmax_grad", "log_softmax_grad"),
        EVERY_INNER_RESULT,
        "the gradient is made from the forward output, which is saved in the problem's type",
    ),
    Declared(
        ("softmax_cross_entropy", "softmax_cross_entropy_grad"),
        EVERY_INNER_RESULT,
        "the loss is log_softmax and then nll_loss, with a tensor between them",
    ),
    Declared(
        ("mul_grad",),
        EVERY_INNER_RESULT,
        "a broadcast operand's gradient is stored for each element, and then summed",
    ),
    Declared(
        ("matmul_grad",),
        ("partial_sums",),
        "a broadcast operand's gradient is stored for each matrix, and then summed",
    ),
    Declared(
        ("attention_grad",),
        ("dscores", "partial_sums"),
        "the flash kernel multiplies 16-bit operands, and stores each block's and head's share",
    ),
    Declared(
        ("layer_norm_grad", "batch_norm", "batch_norm_grad"),
        ("mean", "inv_std_dev"),
        "the statistics are kept in the parameters' type",
        only_on_cpu=True,
    ),
]


# On another AMD GPU the matrix unit has no model.
_MODELLED_GPUS = ("sm_", "gfx90a", "gfx942")


def tensor_cores(op: str, gpu: str) -> list[Json]:
    """For a problem in f16 or bf16. `gpu` is the architecture, such as sm_90."""
    multiplies = op.startswith(("matmul", "conv", "attention"))
    return [{"tensor_core": gpu}] if multiplies and gpu.startswith(_MODELLED_GPUS) else []


def _rows(op: str, device: str) -> list[Declared]:
    return [row for row in DECLARED if op in row.ops and (device == "cpu" or not row.only_on_cpu)]


def values_rounded_by_torch(op: str, device: str) -> list[str]:
    return [name for row in _rows(op, device) for name in row.values]


def declarations(op: str, dtype: str, device: str) -> list[Json]:
    return [
        {"may_round": dict.fromkeys(row.values, dtype)} if row.values else {"intermediates": dtype}
        for row in _rows(op, device)
    ]
