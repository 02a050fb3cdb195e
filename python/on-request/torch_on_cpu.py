"""PyTorch's own kernels, on the CPU."""

from ulpgate.backends import register_torch

register_torch(on_gpu=False)
