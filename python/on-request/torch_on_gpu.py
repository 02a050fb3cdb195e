"""PyTorch's own kernels, on whichever accelerator it was built for."""

from ulpgate.backends import register_torch

register_torch(on_gpu=True)
