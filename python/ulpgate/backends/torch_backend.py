"""The `torch` and `torch-gpu` back ends. Gradients are autograd's."""

import re
from typing import Any

import torch
from torch import Tensor

from ulpgate._arrays import PLAIN_FLOATS
from ulpgate._errors import Unsupported
from ulpgate._kernels import Call, backend, kernel
from ulpgate._machine import gpu_facts
from ulpgate._native import signatures
from ulpgate.backends.declared import declarations, tensor_cores
from ulpgate.backends.torch_ops import OPS, adds_bias_apart


def _forward(call: Call, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
    if "lse" in call.outputs:
        raise Unsupported("scaled_dot_product_attention gives no lse")
    own = {name: inputs[name] for name in signatures()[call.op]["inputs"] if name in inputs}
    y = OPS[call.op](**own, **call.attributes, shape=call.outputs["y"].shape)
    for step in call.epilogue:
        y = OPS[step.op](y, *([inputs[step.input]] if step.input else []), **step.attributes)
    return {"y": y}


def _gradients(call: Call, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
    dy, ddx = inputs.pop("dy"), inputs.pop("ddx", None)
    varied = [inputs[name[1:]].requires_grad_() for name in call.outputs]
    y = OPS[call.op.replace("_grad", "")](**inputs, **call.attributes, shape=dy.shape)
    if call.op.endswith("_grad_grad"):
        [y] = torch.autograd.grad(y, varied, dy, create_graph=True)
        dy = torch.ones_like(y) if ddx is None else ddx
    return dict(zip(call.outputs, torch.autograd.grad(y, varied, dy), strict=True))


def _float_type(call: Call) -> str:
    """Norms may have f32 parameters beside it, as under autocast."""
    tensors = call.inputs | call.outputs
    if any(each.scale or each.zero_point for each in tensors.values()):
        raise Unsupported("no scales or zero points")
    first, *_ = signatures()[call.op]["inputs"]
    dtype = tensors[first].dtype
    apart = ["labels", "nonpad_kv_seqlen", "lse"]
    if "mask" in tensors and tensors["mask"].dtype not in PLAIN_FLOATS:
        apart.append("mask")
    parameters = [name for name in tensors if name not in ("x", "y", "dx", "dy")]
    is_norm = call.op.startswith(("layer_norm", "batch_norm")) and not call.epilogue
    if is_norm and dtype in ("f16", "bf16") and {tensors[n].dtype for n in parameters} == {"f32"}:
        apart += parameters
    if dtype not in PLAIN_FLOATS or any(
        t.dtype != dtype for n, t in tensors.items() if n not in apart
    ):
        raise Unsupported("no narrow or mixed types")
    return dtype


def _run(call: Call, **given: Any) -> dict[str, Tensor]:
    dtype = _float_type(call)
    call.name_implementation("autograd" if call.op.endswith("_grad") else "eager")
    torch.backends.cudnn.deterministic = call.deterministic
    inputs = {name: given[name] for name in call.inputs}
    device = next(iter(inputs.values())).device
    if dtype in ("f16", "bf16"):
        for arithmetic in tensor_cores(call.op, gpu_facts(device)["gpu"]):
            call.declare(arithmetic)
    # Not beside a norm's f32 parameters, which make its statistics f32 too.
    if dtype in ("f16", "bf16") and all(each.dtype != "f32" for each in call.inputs.values()):
        for arithmetic in declarations(call.op, dtype, device.type):
            call.declare(arithmetic)
        # These are ops of their own, with a tensor between each two.
        if call.epilogue or adds_bias_apart(call.op, inputs):
            call.declare({"intermediates": dtype})
    try:
        return (_gradients if call.op.endswith("_grad") else _forward)(call, inputs)
    except (RuntimeError, IndexError, TypeError) as error:
        reason = str(error).splitlines()[0]
        is_empty = any(0 in each.shape for each in (call.inputs | call.outputs).values())
        if is_empty or isinstance(error, NotImplementedError) or "not implemented for" in reason:
            raise Unsupported("PyTorch refuses an empty tensor" if is_empty else reason) from error
        raise


def _libraries(on_gpu: bool) -> dict[str, str]:
    if on_gpu:
        found = {"CUDA": torch.version.cuda, "ROCm": torch.version.hip}
        if not any(found.values()):
            return {}
        blas = str(torch.backends.cuda.preferred_blas_library()).rpartition(".")[2]
        found |= {"BLAS": blas, "cuDNN": str(torch.backends.cudnn.version())}
        return {name: version for name, version in found.items() if version}
    build = torch.__config__.show()
    patterns = {
        "BLAS": r"BLAS_INFO=(\w+)",
        "MKL": r"Math Kernel Library Version ([\d.]+)",
        "oneDNN": r"MKL-DNN v([\d.]+)",
    }
    matches = {name: re.search(pattern, build) for name, pattern in patterns.items()}
    return {name: match[1] for name, match in matches.items() if match}


def register(on_gpu: bool) -> None:
    device = torch.accelerator.current_accelerator() if on_gpu else torch.device("cpu")
    if device is None:
        raise Unsupported("this PyTorch has no accelerator")
    # Whether to use TF32 is the caller's choice, and would hide more.
    torch.backends.cudnn.allow_tf32 = False
    if on_gpu:
        # Or cuBLAS may keep the parts of a split sum in 16 bits.
        torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
        torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    backend(version=torch.__version__.partition("+")[0], versions=_libraries(on_gpu))
    for op in signatures():
        kernel(op, framework="torch", device=device.type)(_run)
