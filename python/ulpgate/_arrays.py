"""Any library's tensor as a NumPy array on the host, and back to PyTorch."""

import ctypes
import sys
from typing import TYPE_CHECKING, Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ulpgate._abi import DLTensor
from ulpgate._errors import InputError

if TYPE_CHECKING:
    import torch

Array = NDArray[Any]

# Our name, NumPy's or ml_dtypes' type, and DLPack's code and bits.
_TYPES: list[tuple[str, Any, int, int]] = [
    ("f64", np.float64, 2, 64),
    ("f32", np.float32, 2, 32),
    ("f16", np.float16, 2, 16),
    ("bf16", ml_dtypes.bfloat16, 4, 16),
    ("f8e4m3", ml_dtypes.float8_e4m3fn, 10, 8),
    ("f8e4m3fnuz", ml_dtypes.float8_e4m3fnuz, 11, 8),
    ("f8e5m2", ml_dtypes.float8_e5m2, 12, 8),
    ("f8e5m2fnuz", ml_dtypes.float8_e5m2fnuz, 13, 8),
    ("f8e8m0", ml_dtypes.float8_e8m0fnu, 14, 8),
    ("f4e2m1", ml_dtypes.float4_e2m1fn, 17, 4),
    ("i64", np.int64, 0, 64),
    ("i32", np.int32, 0, 32),
    ("i8", np.int8, 0, 8),
    ("u8", np.uint8, 1, 8),
    ("i4", ml_dtypes.int4, 0, 4),
    ("u4", ml_dtypes.uint4, 1, 4),
    ("bool", np.bool_, 6, 8),
]
DTYPES = {name: np.dtype(dtype) for name, dtype, _, _ in _TYPES}
TYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}
TYPES_BY_CODE = {(code, bits): name for name, _, code, bits in _TYPES}
PLAIN_FLOATS = ("f64", "f32", "f16", "bf16")
FOUR_BITS = ("f4e2m1", "i4", "u4")

_DLPACK_CPU = 1

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def is_float(name: str) -> bool:
    return name.startswith(("f", "bf"))


def is_torch(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_tensor(value: object) -> bool:
    return hasattr(value, "__dlpack__") or hasattr(value, "__array__")


def span(shape: tuple[int, ...], strides: tuple[int, ...]) -> int:
    """Elements from the first to the last, gaps included."""
    steps = zip(shape, strides, strict=True)
    return 0 if 0 in shape else 1 + sum((size - 1) * abs(stride) for size, stride in steps)


def bytes_at(address: int, count: int) -> Array:
    if count == 0:
        return np.empty(0, np.uint8)
    return np.frombuffer(memoryview((ctypes.c_char * count).from_address(address)), np.uint8)


def strided(
    values: Array, shape: tuple[int, ...], strides: tuple[int, ...], first: int = 0
) -> Array:
    steps = [stride * values.itemsize for stride in strides]
    return np.ndarray(shape, values.dtype, values.view(np.uint8), first * values.itemsize, steps)


def unpacked(pairs: Array) -> Array:
    """A byte for each four-bit value. The first of a pair is in the low half."""
    return np.stack([pairs & 15, pairs >> 4], axis=-1).reshape(*pairs.shape[:-1], -1)


def _from_dlpack(producer: Any) -> Array:
    on_host = producer.__dlpack_device__()[0] == _DLPACK_CPU
    capsule = producer.__dlpack__() if on_host else producer.__dlpack__(dl_device=(_DLPACK_CPU, 0))
    tensor = DLTensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    in_pairs = (tensor.bits, tensor.lanes) == (4, 2)
    if tensor.code in (0, 1) and tensor.bits > 8 and tensor.lanes == 1:
        dtype = np.dtype(f"{'iu'[tensor.code]}{tensor.bits // 8}")
    elif (tensor.code, tensor.bits) in TYPES_BY_CODE and tensor.bits * tensor.lanes >= 8:
        dtype = DTYPES[TYPES_BY_CODE[tensor.code, tensor.bits]]
    else:
        raise BufferError(f"ulpgate has no type for {getattr(producer, 'dtype', 'this tensor')}")
    shape, strides = tensor.layout()
    if 0 in shape:
        return np.empty(shape, dtype)
    before = sum((size - 1) * -step for size, step in zip(shape, strides, strict=True) if step < 0)
    start = tensor.data + tensor.byte_offset - before * dtype.itemsize
    storage = bytes_at(start, span(shape, strides) * dtype.itemsize).view(dtype)
    # The capsule owns the memory, and ends here.
    values = strided(storage, shape, strides, before).copy()
    return unpacked(values.view(np.uint8)).view(dtype) if in_pairs else values


def _on_host(value: Any) -> Array:
    if is_torch(value):
        # The copy makes real what PyTorch only notes, such as a negation or all zeros.
        tensor = value.detach().to("cpu", copy=True)
        name = type_name_of(tensor.dtype)
        # PyTorch 2.7 has no DLPack form of these.
        if name.startswith("f8"):
            return _from_dlpack(tensor.view(torch_dtype("u8"))).view(DTYPES[name])
        return _from_dlpack(tensor)
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return np.asarray(value)
    try:
        return _from_dlpack(value)
    except (BufferError, RuntimeError, TypeError):
        # JAX has no DLPack form of a sharded array, or of its four-bit types.
        if not hasattr(value, "__array__"):
            raise
        return np.asarray(value)


def as_array(value: Any, name: str) -> Array:
    """Dense, aligned and of one of our types. Errors call it `name`."""
    __tracebackhide__ = True
    if not is_tensor(value):
        raise InputError(f"{name} must be a tensor, and is {type(value).__name__}")
    try:
        array = _on_host(value)
    except BufferError as error:
        raise InputError(f"{name}: {error}") from error
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    if dtype not in TYPE_NAMES and dtype.kind in "iu" and array.max(initial=0) < 2**63:
        dtype = DTYPES["i64"]
    if dtype not in TYPE_NAMES:
        raise InputError(f"{name}: ulpgate has no type for {array.dtype}")
    array = np.require(array, dtype, ["C", "ALIGNED"])
    if TYPE_NAMES[dtype] in FOUR_BITS:
        return np.asarray(array.view(np.uint8) & 15).view(dtype)
    return array


def torch_dtype(name: str) -> "torch.dtype":
    """PyTorch has no four-bit elements, so a wider type holds their values."""
    import torch

    wider = {"f4e2m1": "f32", "i4": "i8", "u4": "u8"}.get(name, name)
    dtype: torch.dtype = getattr(torch, DTYPES[wider].name)
    return dtype


def type_name_of(dtype: "torch.dtype") -> str:
    """Of the type in which `as_array` gives such a tensor."""
    names = {each.name: name for name, each in DTYPES.items()}
    return names.get(str(dtype).removeprefix("torch.").removesuffix("_x2"), "i64")


def to_torch(array: Array) -> "torch.Tensor":
    """Shares the memory, unless the type has four bits."""
    import torch

    name = TYPE_NAMES[array.dtype]
    if name in FOUR_BITS:
        return torch.from_numpy(array.astype(np.float32)).to(torch_dtype(name))
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(torch_dtype(name))
