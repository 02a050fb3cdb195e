"""What a Python back end's file uses: `kernel`, `backend` and `Call`."""

import inspect
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from ulpgate._arrays import DTYPES, is_float
from ulpgate._errors import InputError, Unsupported
from ulpgate._native import signatures

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class TensorInfo:
    """Strides count elements. `scale`, `zero_point` and `alias` name inputs."""

    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    scale: str | None = None
    zero_point: str | None = None
    block: tuple[int, ...] | None = None
    alias: str | None = None


@dataclass(frozen=True)
class Step:
    """An op of an epilogue. `input` names its second operand."""

    op: str
    attributes: dict[str, Any]
    input: str | None


@dataclass(frozen=True)
class Call:
    """The whole problem, for a kernel that has a parameter named `call`."""

    op: str
    inputs: dict[str, TensorInfo]
    outputs: dict[str, TensorInfo]
    attributes: dict[str, Any]
    epilogue: list[Step]
    options: dict[str, str]
    _report: Callable[[str, str], None] = field(repr=False)
    _allocate: Callable[[tuple[int, ...], str], Any] = field(repr=False)
    deterministic: bool = False
    """Whether the case needs the same bits from every call."""

    def allocate(self, shape: Sequence[int], dtype: str = "f32") -> Any:
        """A guarded and poisoned scratch array, until the kernel returns."""
        return self._allocate(tuple(shape), dtype)

    def declare(self, arithmetic: Mapping[str, Any]) -> None:
        """What this call may round, as in a case's "arithmetic"."""
        self._report("arithmetic", json.dumps(arithmetic))

    def name_implementation(self, name: str) -> None:
        self._report("implementation", name)


@dataclass
class Kernel:
    op: str
    function: Callable[..., Any]
    framework: str
    device: str
    dtypes: Collection[str] | None
    arithmetic: Mapping[str, Any] | None

    def __post_init__(self) -> None:
        self.name: str = getattr(self.function, "__name__", self.op)
        every = inspect.signature(self.function).parameters.values()
        self.takes_any = any(each.kind == each.VAR_KEYWORD for each in every)
        variadic = (inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL)
        self.parameters = {each.name: each for each in every if each.kind not in variadic}

    def later_forms(self) -> list[str]:
        """The harness sends a built-in op's newer attributes only to kernels that ask for them."""
        if self.op not in signatures():
            return []
        signature = signatures()[self.op]
        names = [*signature["optional_outputs"], *self.parameters]
        if self.takes_any:
            names += [*signature["inputs"], *signature["attributes"]]
        return names + (["short_mask"] if "call" in self.parameters else [])

    def require_fit(self, call: Call) -> None:
        tensors = call.inputs | call.outputs
        floats = {each.dtype for each in tensors.values() if is_float(each.dtype)}
        if self.dtypes is not None and (others := floats - set(self.dtypes)):
            raise Unsupported(f"{self.name} takes no {min(others)}")
        offered = [*call.inputs, *call.attributes, *call.outputs]
        for name, parameter in self.parameters.items():
            if name not in (*offered, "call") and parameter.default is parameter.empty:
                raise InputError(
                    f"{self.name} has the parameter {name}, and this {call.op} has only "
                    f"{', '.join(offered)}; rename it, or give it a default"
                )
        if call.epilogue and "call" not in self.parameters:
            raise Unsupported(f"{self.name} takes no epilogue")
        for name in () if self.takes_any else call.inputs:
            if name not in self.parameters:
                raise Unsupported(f"{self.name} takes no {name}")

    def run(self, call: Call, inputs: dict[str, Any], buffers: dict[str, Any]) -> Any:
        given = call.attributes | inputs
        keywords = dict(given) if self.takes_any else {}
        given = {"call": call} | buffers | given
        positional = []
        for name, parameter in self.parameters.items():
            value = given.get(name, parameter.default)
            # A case's true and false arrive as 1 and 0.
            is_flag = parameter.annotation in (bool, "bool") or isinstance(parameter.default, bool)
            keywords[name] = bool(value) if is_flag and isinstance(value, int) else value
            if parameter.kind == parameter.POSITIONAL_ONLY:
                positional.append(keywords.pop(name))
        return self.function(*positional, **keywords)


@dataclass
class Backend:
    name: str | None = None
    facts: list[tuple[str, str]] = field(default_factory=list)
    kernels: list[Kernel] = field(default_factory=list)


# Of the one file that a worker loads.
registered = Backend()


def kernel(
    op: str,
    *,
    framework: Literal["numpy", "torch"] = "numpy",
    device: Any = "cpu",
    dtypes: str | Collection[str] | None = None,
    arithmetic: Mapping[str, Any] | None = None,
) -> Callable[[Function], Function]:
    """Makes a function the back end's kernel for the cases of `op`, and leaves it as it is.

    It gets the inputs and attributes that its parameters name, and the harness's own buffers for
    those named after outputs. It returns any other output, or a dict of them by name. Problems
    with a float type that is not among `dtypes` go to the op's next kernel, or are skipped.
    """
    if not isinstance(op, str):
        raise InputError('name the op: @ulpgate.kernel("softmax")')
    if framework not in ("numpy", "torch"):
        raise InputError(f'the framework is "numpy" or "torch", not {framework!r}')
    if framework == "numpy" and str(device) != "cpu":
        raise InputError(f'NumPy has no device {device}; add framework="torch"')
    types = [dtypes] if isinstance(dtypes, str) else dtypes
    if unknown := [name for name in types or () if name not in DTYPES]:
        raise InputError(f"unknown type {unknown[0]!r}; expected one of {', '.join(DTYPES)}")

    def register(function: Function) -> Function:
        registered.kernels.append(Kernel(op, function, framework, str(device), types, arithmetic))
        return function

    return register


def backend(
    name: str | None = None,
    *,
    version: str | None = None,
    versions: Mapping[str, str] | None = None,
    options: Collection[str] = (),
) -> None:
    """Describes the back end, which otherwise has its file's name.

    Rules match `version`. `versions` adds libraries to the fingerprint, and `options` are the
    names that a case may set.
    """
    registered.name = name
    registered.facts += [("version", version)] if version else []
    registered.facts += [(f"version.{key}", value) for key, value in (versions or {}).items()]
    registered.facts += [("option", option) for option in options]
