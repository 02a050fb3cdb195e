"""The parts of a fingerprint that only Python can see."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ulpgate._native import ask

if TYPE_CHECKING:
    import torch

LIBRARIES = ("numpy", "torch", "triton", "jax")

# They change a GPU's results. ulpgate/cuda.hpp has the same, but for PyTorch's and Triton's own.
_GPU_VARIABLES = (
    "NVIDIA_TF32_OVERRIDE",
    "CUBLAS_EMULATE_SINGLE_PRECISION",
    "CUBLAS_EMULATE_DOUBLE_PRECISION",
    "CUBLAS_EMULATION_STRATEGY",
    "CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT",
    "CUBLAS_WORKSPACE_CONFIG",
    "CUDA_FORCE_PTX_JIT",
    "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE",
    "TRITON_F32_DEFAULT",
)
_NVIDIA_DRIVER = Path("/sys/module/nvidia/version")


def limit_isa(isa: str) -> None:
    """PyTorch reads these once, so this comes before its import."""
    if isa:
        os.environ.update(ask("limit_isa", {"isa": isa}))


def follow_exact_allocations() -> None:
    """A sanitizer cannot tell apart the tensors that PyTorch carves from one allocation."""
    if os.environ.get("ULPGATE_EXACT_ALLOCATIONS") == "1":
        os.environ.setdefault("PYTORCH_NO_CUDA_MEMORY_CACHING", "1")


def emulation_facts() -> dict[str, str]:
    interprets = "triton" in sys.modules and os.environ.get("TRITON_INTERPRET") == "1"
    return {"emulated": "Triton's interpreter"} if interprets else {}


def gpu_facts(device: "torch.device") -> dict[str, str]:
    import torch

    if device.type != "cuda":
        return {"device": "gpu", "gpu": device.type}
    found = torch.cuda.get_device_properties(device)
    name = (
        found.gcnArchName.split(":")[0] if torch.version.hip else f"sm_{found.major}{found.minor}"
    )
    # Among the versions, so that a baseline still gates the machine and names them in a difference.
    versions = {variable: os.environ.get(variable, "") for variable in _GPU_VARIABLES}
    versions["multiprocessors"] = str(found.multi_processor_count)
    if _NVIDIA_DRIVER.exists():
        versions["NVIDIA driver"] = _NVIDIA_DRIVER.read_text().strip()
    facts = {f"version.{key}": value for key, value in versions.items() if value}
    return {"device": "gpu", "gpu": name, "gpu_model": found.name, **facts}
