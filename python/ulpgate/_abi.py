"""The structs of ulpgate/plugin.h and DLPack."""

import itertools
import math
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char_p,
    c_double,
    c_int32,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

VERSION = 1
OK, UNSUPPORTED, OUT_OF_MEMORY, ERROR = range(4)
DETERMINISTIC = 1
BAD_PLUGIN = -1  # as in harness/worker/protocol.h


def items(pointers: Any) -> list[Any]:
    """Of a list that ends with a null pointer."""
    every = map(pointers.__getitem__, itertools.count())
    return [pointer.contents for pointer in itertools.takewhile(bool, every)]


class DLTensor(Structure):
    _fields_ = (
        ("data", c_size_t),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )

    def layout(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        shape = tuple(self.shape[: self.ndim])
        if self.strides:
            return shape, tuple(self.strides[: self.ndim])
        return shape, dense_strides(shape)


def dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class Tensor(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("tensor", DLTensor),
        ("flags", c_uint32),
        ("alias", c_char_p),
        ("scale", c_char_p),
        ("zero_point", c_char_p),
        ("block", POINTER(c_int64)),
    )


class Attribute(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("name", c_char_p),
        ("count", c_size_t),
        ("integers", POINTER(c_int64)),
        ("reals", POINTER(c_double)),
        ("text", c_char_p),
        ("is_list", c_int32),
    )


class Step(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("op", c_char_p),
        ("attributes", POINTER(POINTER(Attribute))),
        ("input", c_char_p),
    )


class Problem(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("op", c_char_p),
        ("inputs", POINTER(POINTER(Tensor))),
        ("outputs", POINTER(POINTER(Tensor))),
        ("attributes", POINTER(POINTER(Attribute))),
        ("epilogue", POINTER(POINTER(Step))),
        ("options", POINTER(POINTER(Attribute))),
        ("flags", c_uint32),
    )


class Host(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("report", CFUNCTYPE(None, c_void_p, c_char_p, c_char_p)),
        ("allocate", CFUNCTYPE(c_size_t, c_void_p, c_size_t)),
        ("stream", c_void_p),
    )


class Device(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("type", c_int32),
        ("stream", CFUNCTYPE(c_void_p)),
        ("allocate", CFUNCTYPE(c_int32, POINTER(Host), c_size_t, POINTER(c_size_t))),
        ("release", CFUNCTYPE(None, c_size_t)),
        ("upload", CFUNCTYPE(c_int32, POINTER(Host), c_size_t, c_size_t, c_size_t)),
        ("download", CFUNCTYPE(c_int32, POINTER(Host), c_size_t, c_size_t, c_size_t)),
        ("synchronize", CFUNCTYPE(c_int32, POINTER(Host))),
    )


class Plugin(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("abi_version", c_uint32),
        ("name", c_char_p),
        ("open", CFUNCTYPE(c_int32, POINTER(Host), c_void_p)),
        ("prepare", CFUNCTYPE(c_int32, POINTER(Host), POINTER(Problem), c_void_p)),
        ("execute", CFUNCTYPE(c_int32, POINTER(Host), POINTER(Problem), c_void_p)),
        ("release", CFUNCTYPE(None, c_void_p)),
        ("device", POINTER(Device)),
        ("own_ops", POINTER(c_char_p)),
    )


def with_callbacks(struct: Any, **functions: Any) -> Any:
    """Sets the struct's function pointers, which it then keeps alive."""
    for name, kind in struct._fields_:
        if name in functions:
            setattr(struct, name, kind(functions[name]))
    return struct
