"""The C++ harness, through the C interface of harness/python/entry.cpp."""

import ctypes
import functools
import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, TypedDict

from ulpgate._errors import InputError

Json = dict[str, Any]

# A wheel holds the installation in the package. Otherwise the package is in the installation.
_IN_A_WHEEL = Path(__file__).parent / "native"
PREFIX = _IN_A_WHEEL if _IN_A_WHEEL.is_dir() else Path(__file__).parent.parent.parent.parent.parent


class Signature(TypedDict):
    inputs: list[str]
    attributes: list[str]
    flags: list[str]
    optional_outputs: list[str]


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(PREFIX / "lib/ulpgate/python/libulpgate-python.so"))
    loaded.ulpgate_ask.restype = ctypes.c_char_p
    return loaded


def _as_plain_value(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise ValueError(repr(value))
    return value.tolist()


def ask(command: str, request: Json, addresses: Sequence[int] = ()) -> Json:
    __tracebackhide__ = True
    try:
        text = json.dumps(request, allow_nan=False, default=_as_plain_value)
    except ValueError as error:
        raise InputError(f"a case holds only finite numbers, texts and lists: {error}") from None
    data = (ctypes.c_void_p * len(addresses))(*addresses)
    answer: Json = json.loads(library().ulpgate_ask(command.encode(), text.encode(), data))
    if "error" not in answer:
        return answer
    kind = {"input": InputError, "memory": MemoryError}.get(answer["error"], RuntimeError)
    # The user has written no file, so a place in one would not help.
    raise kind(re.sub(r"^request:1: (/case(: |/))?", "", answer["message"]))


@functools.cache
def signatures() -> dict[str, Signature]:
    """Of the built-in ops."""
    return ask("signatures", {})


def gradients_of(op: str, inputs: Collection[str]) -> list[str]:
    """The outputs of a built-in op's gradient, in their order."""
    constants = ("dy", "ddx", "labels", "mask", "nonpad_kv_seqlen", "mean", "variance")
    varied = [name for name in signatures()[op]["inputs"] if name not in constants]
    return [f"d{name}" for name in varied if name in inputs]
