"""The registered kernels behind the plugin ABI, so that the C++ worker runs them as any others."""

import ctypes
import difflib
import json
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ulpgate import _abi
from ulpgate._arrays import DTYPES, FOUR_BITS, TYPES_BY_CODE, bytes_at, is_tensor
from ulpgate._errors import InputError, Unsupported
from ulpgate._kernels import Backend, Call, Kernel, Step, TensorInfo
from ulpgate._machine import LIBRARIES, emulation_facts, gpu_facts
from ulpgate._memory import DeviceMemory, HostMemory, storage_bytes
from ulpgate._native import signatures

HOST_DEVICES = ("cpu",)
_DLPACK_OTHER_DEVICE = 12


def describe(error: BaseException) -> str:
    """The exception, and then its traceback from the first frame that is not ours."""
    if isinstance(error, InputError):
        return str(error)
    frames = error.__traceback__
    while frames and Path(frames.tb_frame.f_code.co_filename).parent == Path(__file__).parent:
        frames = frames.tb_next
    headline = f"{type(error).__name__}: {error}".splitlines()[0]
    return "".join([headline, "\n", *traceback.format_exception(None, error, frames)]).rstrip()


def _text(value: bytes | None) -> str | None:
    return None if value is None else value.decode()


def _attributes(op: str, pointers: Any) -> dict[str, Any]:
    flags = signatures()[op]["flags"] if op in signatures() else []
    found: dict[str, Any] = {}
    for each in _abi.items(pointers):
        name = each.name.decode()
        if each.text is not None:
            found[name] = each.text.decode()
            continue
        numbers = (each.integers or each.reals)[: each.count] if each.count else []
        found[name] = numbers if each.is_list else bool(numbers[0]) if name in flags else numbers[0]
    return found


def _info(tensor: Any) -> TensorInfo:
    shape, strides = tensor.tensor.layout()
    return TensorInfo(
        TYPES_BY_CODE[tensor.tensor.code, tensor.tensor.bits],
        shape,
        strides,
        _text(tensor.scale),
        _text(tensor.zero_point),
        tuple(tensor.block[: len(shape)]) if tensor.block else None,
        _text(tensor.alias),
    )


def _tensors(pointers: Any) -> dict[str, TensorInfo]:
    return {each.name.decode(): _info(each) for each in _abi.items(pointers)}


def _addresses(pointers: Any) -> dict[str, int]:
    return {each.name.decode(): each.tensor.data for each in _abi.items(pointers)}


class Plugin:
    def __init__(self, backend: Backend, name: str, device: int, failure: BaseException | None):
        """`failure` is what importing the back end's file raised."""
        self._backend = backend
        self._device_index = device
        self._failure = failure
        self._memory = HostMemory()
        self._host: Any = None
        self._plan: tuple[Kernel, Call] | None = None
        ops = sorted({kernel.op.encode() for kernel in backend.kernels})
        self.struct = _abi.with_callbacks(
            _abi.Plugin(ctypes.sizeof(_abi.Plugin), _abi.VERSION, name.encode()),
            open=self._guarded(self._open, _abi.BAD_PLUGIN if failure else _abi.ERROR),
            prepare=self._guarded(self._prepare),
            execute=self._guarded(self._execute),
            release=lambda _: None,
        )
        self.struct.own_ops = (ctypes.c_char_p * (len(ops) + 1))(*ops)

    def _report(self, key: str, value: str) -> None:
        text = value.replace("\0", "\\0").encode(errors="backslashreplace")
        self._host.contents.report(self._host, key.encode(), text)

    def _guarded(self, action: Callable[..., None], failed: int = _abi.ERROR) -> Callable[..., int]:
        """Exceptions stop at the C boundary."""

        def guarded(host: Any, *arguments: Any) -> int:
            self._host = host
            try:
                action(*arguments)
            except Unsupported as reason:
                self._report("message", str(reason))
                return _abi.UNSUPPORTED
            except BaseException as error:  # noqa: BLE001
                # PyTorch's is no MemoryError.
                lacks_memory = (
                    isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
                )
                self._report("message", "out of memory" if lacks_memory else describe(error))
                return _abi.OUT_OF_MEMORY if lacks_memory and failed == _abi.ERROR else failed
            return _abi.OK

        return guarded

    def _open(self, _settings: int) -> None:
        if self._failure:
            raise self._failure
        kernels = self._backend.kernels
        facts = [
            *((f"version.{n}", sys.modules[n].__version__) for n in LIBRARIES if n in sys.modules),
            *emulation_facts().items(),
            *self._open_device(kernels[0].device).items(),
            *(("tensor_type", name) for name in DTYPES),
            *(("tensor_feature", name) for name in ("scale", "zero_point", "nested_scale")),
            *(("attribute", f"{k.op}.{form}") for k in kernels for form in k.later_forms()),
            *self._backend.facts,
        ]
        if "torch" in sys.modules:
            facts.append(("threads", str(sys.modules["torch"].get_num_threads())))
        for key, value in facts:
            self._report(key, str(value))

    def _open_device(self, name: str) -> dict[str, str]:
        if name.partition(":")[0] in HOST_DEVICES:
            return {}
        import torch

        device = torch.device(name if ":" in name else f"{name}:{self._device_index}")
        runtime = torch.get_device_module(device)
        if not runtime.is_available() or device.index >= runtime.device_count():
            raise Unsupported(f"PyTorch has no device {device} here")
        try:
            if hasattr(runtime, "set_device"):
                runtime.set_device(device)
            # A GPU that is taken, or too old for this PyTorch, shows only when a kernel runs.
            torch.ones(1, device=device).cpu()
        except RuntimeError as error:
            reason = str(error).partition("\n")[0]
            raise Unsupported(f"PyTorch cannot use {device}: {reason}") from error
        self._memory = memory = DeviceMemory(device)

        def allocate(count: int, address: Any) -> None:
            address[0] = memory.allocate(count)

        def download(target: int, source: int, count: int) -> None:
            bytes_at(target, count)[:] = memory.read(source, count)

        calls = _abi.with_callbacks(
            _abi.Device(ctypes.sizeof(_abi.Device), _DLPACK_OTHER_DEVICE),
            stream=lambda: None,
            allocate=self._guarded(allocate),
            release=memory.release,
            upload=self._guarded(lambda to, source, n: memory.write(to, bytes_at(source, n))),
            download=self._guarded(download),
            synchronize=self._guarded(memory.synchronize),
        )
        self.struct.device = ctypes.pointer(calls)
        return gpu_facts(device)

    def _prepare(self, pointer: Any, _plan: int) -> None:
        problem = pointer.contents
        op = problem.op.decode()
        call = Call(
            op,
            _tensors(problem.inputs),
            _tensors(problem.outputs),
            _attributes(op, problem.attributes),
            [
                Step(s.op.decode(), _attributes(s.op.decode(), s.attributes), _text(s.input))
                for s in _abi.items(problem.epilogue)
            ],
            _attributes("", problem.options),
            self._report,
            self._allocate,
            deterministic=bool(problem.flags & _abi.DETERMINISTIC),
        )
        kernel = self._kernel_for(call)
        self._plan = kernel, call
        self._report("implementation", kernel.name)
        if kernel.arithmetic:
            self._report("arithmetic", json.dumps(kernel.arithmetic))

    def _kernel_for(self, call: Call) -> Kernel:
        candidates = [kernel for kernel in self._backend.kernels if kernel.op == call.op]
        if not candidates:
            own = {kernel.op for kernel in self._backend.kernels} - signatures().keys()
            near = difflib.get_close_matches(call.op, own, 1, 0.9)
            hint = f'; its "{near[0]}" is another op' if near else ""
            raise Unsupported(f"no {call.op}{hint}")
        reasons: list[Exception] = []
        for kernel in candidates:
            try:
                kernel.require_fit(call)
                return kernel
            except (Unsupported, InputError) as reason:
                reasons.append(reason)
        # A slip in a signature must not pass for a skip.
        raise next((each for each in reasons if isinstance(each, InputError)), reasons[-1])

    def _allocate(self, shape: tuple[int, ...], dtype: str) -> Any:
        assert self._plan
        info = TensorInfo(dtype, shape, _abi.dense_strides(shape))
        address = self._host.contents.allocate(self._host, storage_bytes(info))
        if not address:
            raise MemoryError
        return self._memory.array(address, info, self._plan[0].framework)

    def _execute(self, pointer: Any, _plan: int) -> None:
        assert self._plan
        kernel, call = self._plan
        sources = _addresses(pointer.contents.inputs)
        targets = _addresses(pointer.contents.outputs)
        inputs = {
            name: self._memory.array(sources[name], info, kernel.framework)
            for name, info in call.inputs.items()
        }
        # An output that overwrites an input is that input's array.
        buffers = {
            name: inputs[info.alias]
            if info.alias
            else self._memory.array(targets[name], info, kernel.framework)
            for name, info in call.outputs.items()
            if name in kernel.parameters or info.alias
        }
        returned = _by_name(kernel, call, kernel.run(call, inputs, buffers))
        for name, info in call.outputs.items():
            result = returned.get(name, buffers.get(name))
            if result is None:
                raise _missing(kernel, name)
            if result is not buffers.get(name) or info.dtype in FOUR_BITS:
                self._memory.store(targets[name], info, name, result)
                self._report("unguarded", name)


def _optional_outputs(op: str) -> list[str]:
    return signatures()[op]["optional_outputs"] if op in signatures() else []


def _by_name(kernel: Kernel, call: Call, returned: Any) -> Mapping[str, Any]:
    if isinstance(returned, Mapping):
        return returned
    if not is_tensor(returned) and not isinstance(returned, tuple | list):
        return {}
    wanted = [name for name in call.outputs if name not in _optional_outputs(call.op)]
    if len(wanted) > 1:
        wanted = [name for name in wanted if name not in kernel.parameters]
    if len(wanted) == 1 and is_tensor(returned):
        return {wanted[0]: returned}
    if not wanted:
        return {}
    raise InputError(f"{kernel.name} must return a dict of its outputs: {', '.join(call.outputs)}")


def _missing(kernel: Kernel, output: str) -> Exception:
    if output in _optional_outputs(kernel.op):
        return Unsupported(f"{kernel.name} gives no {output}")
    return InputError(f"{kernel.name} returned no {output}, and has no parameter of that name")
