"""The harness's buffers as a kernel's arrays, on the host or on a PyTorch device."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from ulpgate._arrays import (
    DTYPES,
    FOUR_BITS,
    Array,
    as_array,
    bytes_at,
    is_torch,
    span,
    strided,
    to_torch,
    torch_dtype,
    unpacked,
)
from ulpgate._errors import InputError
from ulpgate._kernels import TensorInfo

if TYPE_CHECKING:
    import torch


def storage_bytes(info: TensorInfo) -> int:
    count = span(info.shape, info.strides)
    return (count + 1) // 2 if info.dtype in FOUR_BITS else count * DTYPES[info.dtype].itemsize


class HostMemory:
    def read(self, address: int, count: int) -> Array:
        return bytes_at(address, count)

    def write(self, address: int, data: Array) -> None:
        bytes_at(address, data.size)[:] = data

    def array(self, address: int, info: TensorInfo, framework: str) -> Any:
        """The buffer itself or, of four-bit values, a copy with one to an element."""
        storage = self.read(address, storage_bytes(info))
        values = unpacked(storage) if info.dtype in FOUR_BITS else storage
        array = strided(values.view(DTYPES[info.dtype]), info.shape, info.strides)
        return to_torch(array) if framework == "torch" else array

    def store(self, address: int, info: TensorInfo, name: str, result: Any) -> None:
        """Copies what a kernel has returned into the output."""
        array = as_array(result, f"the output {name}")
        dtype = DTYPES[info.dtype]
        stands_in = is_torch(result) and result.dtype == torch_dtype(info.dtype)
        if stands_in and np.array_equal(array.astype(dtype).astype(array.dtype), array):
            array = array.astype(dtype)
        if (array.dtype, array.shape) != (dtype, info.shape):
            raise InputError(
                f"the kernel returned {array.dtype} {list(array.shape)} for {name}, "
                f"which is {dtype} {list(info.shape)}"
            )
        storage = self.read(address, storage_bytes(info))
        values = unpacked(storage) if info.dtype in FOUR_BITS else storage
        strided(values.view(dtype), info.shape, info.strides)[...] = array
        self.write(address, values if values is storage else values[::2] & 15 | values[1::2] << 4)


class DeviceMemory(HostMemory):
    """The harness only adds offsets to a device's addresses, and not every device has real ones.

    So block n has the made-up address n << 44.
    """

    _OFFSET_BITS = 44

    def __init__(self, device: "torch.device") -> None:
        self.device = device
        self._blocks: dict[int, torch.Tensor] = {}

    def allocate(self, count: int) -> int:
        import torch

        number = next(each for each in itertools.count(1) if each not in self._blocks)
        self._blocks[number] = torch.empty(count, dtype=torch.uint8, device=self.device)
        return number << self._OFFSET_BITS

    def release(self, address: int) -> None:
        del self._blocks[address >> self._OFFSET_BITS]

    def synchronize(self) -> None:
        import torch

        torch.get_device_module(self.device).synchronize()

    def _bytes(self, address: int, count: int) -> "torch.Tensor":
        number, offset = divmod(address, 1 << self._OFFSET_BITS)
        return self._blocks[number][offset : offset + count]

    def read(self, address: int, count: int) -> Array:
        return self._bytes(address, count).to("cpu", copy=True).numpy()

    def write(self, address: int, data: Array) -> None:
        self._bytes(address, data.size).copy_(to_torch(data))

    def array(self, address: int, info: TensorInfo, framework: str) -> Any:
        if info.dtype in FOUR_BITS:
            return super().array(address, info, framework).to(self.device)
        storage = self._bytes(address, storage_bytes(info)).view(torch_dtype(info.dtype))
        return storage.as_strided(info.shape, info.strides)
