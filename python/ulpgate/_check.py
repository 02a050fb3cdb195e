"""`check` and `assert_computes`: a call's tensors as a case, for the C++ judge."""

import functools
import importlib.metadata
import importlib.util
import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ulpgate import _current_test
from ulpgate._arrays import PLAIN_FLOATS, TYPE_NAMES, Array, as_array, is_float, is_tensor, is_torch
from ulpgate._cases import add_tensors
from ulpgate._errors import InputError, UncheckedValues
from ulpgate._machine import LIBRARIES, gpu_facts
from ulpgate._native import Json, ask, gradients_of, signatures

Reference = Callable[..., Any] | str | list[str] | tuple[str, ...]


@dataclass(frozen=True)
class Result:
    """`rms` and `largest` are the errors, in units of the expected noise."""

    passed: bool
    verdict: str
    message: str
    rms: float
    largest: float
    # Values on which anything would have passed, such as those that an index in doubt picks.
    unlimited: int
    case: Json = field(repr=False)

    @property
    def formula(self) -> list[str] | str | None:
        """As it was given or traced; None for a built-in op."""
        return self.case.get("formula")

    def __bool__(self) -> bool:
        return self.passed


def _leaves(actual: Any) -> list[Any]:
    """Without the None that stands for a gradient that there is not."""
    if isinstance(actual, Mapping):
        return _leaves(list(actual.values()))
    if not isinstance(actual, tuple | list):
        return [actual]
    return [leaf for part in actual if part is not None for leaf in _leaves(part)]


def _copied(actual: Any) -> Any:
    __tracebackhide__ = True
    if isinstance(actual, Mapping):
        return {name: as_array(value, f"the output {name}") for name, value in actual.items()}
    return [as_array(value, "an output") for value in _leaves(actual)]


def _by_name(actual: Any, names: list[str]) -> dict[str, Any]:
    __tracebackhide__ = True
    if isinstance(actual, Mapping):
        return dict(actual)
    tensors = _leaves(actual)
    if len(tensors) != len(names):
        raise InputError(
            f"the reference gives {', '.join(names)}, and the first argument holds {len(tensors)}; "
            "a dict can name which they are"
        )
    return dict(zip(names, tensors, strict=True))


def _outputs_of(op: str, inputs: Mapping[str, Any], actual: Any) -> list[str]:
    if op.endswith("_grad"):
        return gradients_of(op, inputs)
    return ["y", *signatures()[op]["optional_outputs"][: len(_leaves(actual)) - 1]]


def _written_case(
    reference: Any, actual: Any, args: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[Json, dict[str, Any], dict[str, Any]]:
    """For a built-in op or a formula. Keywords that are no tensors are attributes."""
    __tracebackhide__ = True
    is_op = isinstance(reference, str) and "=" not in reference
    if not isinstance(reference, str | list | tuple):
        raise InputError("the reference must be a PyTorch function, an op's name or a formula")
    if is_op and reference not in signatures():
        if not str(reference).isidentifier():
            raise InputError(f'a formula assigns its result: "y = {reference}"')
        ask("validate", {"name": reference, "op": reference, "inputs": {}})
    names = signatures()[reference]["inputs"] if isinstance(reference, str) and is_op else []
    if len(args) > len(names):
        raise InputError(
            f"{reference} takes {', '.join(names)}" if is_op else "name a formula's inputs: x=x"
        )
    given = dict(zip(names, args, strict=False))
    if twice := given.keys() & keywords.keys():
        raise InputError(f"{min(twice)} is given twice")
    given = {name: value for name, value in (given | keywords).items() if value is not None}
    attributes = signatures()[str(reference)]["attributes"] if is_op else []
    inputs = {
        n: v for n, v in given.items() if n in names or (is_tensor(v) and n not in attributes)
    }
    case: Json = {"op": reference} if is_op else {"op": "formula", "formula": reference}
    case["attrs"] = {name: value for name, value in given.items() if name not in inputs}
    outputs = _outputs_of(case["op"], inputs, actual) if is_op else ["y"]
    return case, inputs, _by_name(actual, outputs)


def _described(arrays: Mapping[str, Array], scales: Mapping[str, Json]) -> dict[str, Json]:
    return {
        name: {"shape": list(array.shape), "dtype": TYPE_NAMES[array.dtype], **scales.get(name, {})}
        for name, array in arrays.items()
    }


@functools.cache
def _versions() -> dict[str, str]:
    """Of what is installed, since what is imported depends on which tests have run."""
    found = (next(iter(importlib.metadata.distributions(name=name)), None) for name in LIBRARIES)
    return {name: each.version for name, each in zip(LIBRARIES, found, strict=True) if each}


def _fingerprint(actual: Any) -> Json:
    threads = os.environ.get("OMP_NUM_THREADS") or len(os.sched_getaffinity(0))
    gpus = [each.device for each in _leaves(actual) if is_torch(each) and not each.is_cpu]
    facts = {"device": "cpu", "threads": str(threads)} | (gpu_facts(gpus[0]) if gpus else {})
    versions = {
        key.removeprefix("version."): facts.pop(key)
        for key in list(facts)
        if key.startswith("version.")
    }
    return {**facts, "versions": _versions() | versions}


def check(
    actual: Any,
    reference: Reference,
    /,
    *args: Any,
    attrs: Mapping[str, Any] | None = None,
    arithmetic: Mapping[str, Any] | None = None,
    tolerance: Mapping[str, Any] | None = None,
    epilogue: list[Json] | None = None,
    quantization: Mapping[str, Json] | None = None,
    **keywords: Any,
) -> Result:
    """Judges what a kernel gave for these inputs: a tensor, or a tuple or a dict of them.

    The reference is a PyTorch function of the arguments, a built-in op's name or a formula.
    `attrs`, `arithmetic`, `tolerance` and `epilogue` are as in a case, and `quantization` gives a
    tensor's "scale", "zero_point" and "block". Raises InputError if these do not fit together.
    """
    __tracebackhide__ = True
    keywords = {**(attrs or {}), **keywords}
    if not callable(reference):
        case, inputs, outputs = _written_case(reference, actual, args, keywords)
    elif importlib.util.find_spec("torch") is None:
        raise InputError("a function is traced with PyTorch; install it, or write a formula")
    else:
        from ulpgate._tracing import trace

        # The reference may write to them, as `backward` does to a parameter's gradient.
        copies = _copied(actual)
        traced = trace(reference, *args, **keywords)
        case = {"op": "formula", "formula": traced.formula}
        inputs, outputs = traced.inputs, _by_name(copies, list(traced.outputs))
    if not outputs:
        raise InputError("there is no output to check")
    sources = {name: as_array(value, name) for name, value in inputs.items()}
    results = {name: as_array(value, f"the output {name}") for name, value in outputs.items()}
    scales = quantization or {}
    for name, keys in scales.items():
        if name not in sources | results or keys.keys() - {"scale", "zero_point", "block"}:
            raise InputError(
                f'quantization gives a tensor a "scale", "zero_point" or "block": {name}'
            )
    add_tensors(case, _described(sources, scales), _described(results, scales))
    if callable(reference):
        for name, output in case["outputs"].items():
            own = traced.outputs.get(name, output)["dtype"]
            if own in PLAIN_FLOATS and not is_float(output["dtype"]) and name not in scales:
                raise InputError(f"{name} holds {output['dtype']}, and the reference gives {own}")
        arithmetic = traced.arithmetic_for(case["outputs"], arithmetic or {})
    settings = {"arithmetic": arithmetic, "tolerance": tolerance, "epilogue": epilogue}
    case |= {key: value for key, value in settings.items() if value}

    test = _current_test.running
    title = getattr(reference, "__name__", case["op"])
    request = {
        "case": case | {"name": test.next_name() if test else title},
        "fingerprint": _fingerprint(actual),
        **({"test": test.settings} if test else {}),
    }
    arrays = [each[name] for each in (sources, results) for name in sorted(each)]
    answer = ask("check", request, [array.ctypes.data for array in arrays])
    if test:
        test.results.append((answer["passed"], answer["results"]))
    message = answer["message"]
    if callable(reference) and not answer["passed"]:
        message += "\n" + traced.describe(indent=6)
    return Result(
        passed=answer["passed"],
        verdict=answer["verdict"],
        message=message,
        rms=float(answer["rms"]),
        largest=float(answer["largest"]),
        unlimited=int(answer["unlimited"]),
        case={"name": title} | case,
    )


def assert_computes(actual: Any, reference: Reference, /, *args: Any, **keywords: Any) -> None:
    """Raises AssertionError, with the diagnosis, unless `check` passes on the same arguments."""
    __tracebackhide__ = True
    result = check(actual, reference, *args, **keywords)
    if not result.passed:
        raise AssertionError(result.message)
    if result.unlimited:
        warnings.warn(result.message, UncheckedValues, stacklevel=2)
