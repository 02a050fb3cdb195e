"""Loads a Python back end, and serves the harness with it.

The warm process of harness/worker/warm_python.h starts in the same way, but then only forks.
"""

import ctypes
import os
import re
import socket
import struct
import sys
import types
from pathlib import Path

from ulpgate._errors import InputError
from ulpgate._machine import follow_exact_allocations, limit_isa
from ulpgate._native import PREFIX, library

_DESCRIPTORS = (3, 4, 5)  # as in harness/worker/protocol.h


def _load(file: Path) -> None:
    from ulpgate._kernels import registered

    # As for a script. A shipped file has the name of the library that it imports.
    shipped = PREFIX / "lib/ulpgate/on-request" / file.name
    is_shipped = shipped.resolve() == file.resolve()
    if not is_shipped:
        sys.path.insert(0, str(file.parent))
    name = "ulpgate_backend" if is_shipped or file.stem in sys.modules else file.stem
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(file)
    sys.argv = [str(file)]
    # Cached bytecode goes by whole seconds, and could hide an edit.
    exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), module.__dict__)  # noqa: S102
    if not registered.kernels:
        raise InputError("it has no function under @ulpgate.kernel")
    if len(devices := sorted({kernel.device for kernel in registered.kernels})) > 1:
        raise InputError(f"its kernels are on {' and '.join(devices)}; give each device a file")


def _can_fork() -> bool:
    """A fork loses the other threads, such as CUDA's. OpenBLAS ends its own at the first fork."""
    if (trial := os.fork()) == 0:
        os._exit(0)
    os.waitpid(trial, 0)
    return len(os.listdir("/proc/self/task")) == 1


def _fork_workers() -> None:
    """Returns in each worker."""
    harness = socket.socket(fileno=_DESCRIPTORS[0])
    if not _can_fork():
        os._exit(0)
    while descriptors := socket.recv_fds(harness, 1, len(_DESCRIPTORS))[1]:
        reader, writer = os.pipe()
        if (parent := os.fork()) == 0:
            if (worker := os.fork()) == 0:
                break
            os.setpgid(worker, worker)
            os.write(writer, struct.pack("i", worker))
            os._exit(0)
        # Only once its parent has gone is the worker the harness's child.
        os.waitpid(parent, 0)
        os.close(writer)
        harness.sendall(os.read(reader, 4))
        for descriptor in (reader, *descriptors):
            os.close(descriptor)
    else:
        os._exit(0)
    os.setpgid(0, 0)
    harness.detach()
    for descriptor, number in zip(descriptors, _DESCRIPTORS, strict=True):
        os.dup2(descriptor, number)
    for descriptor in (reader, writer, *descriptors):
        os.close(descriptor)


def main(file: str, threads: int, isa: str, device: int) -> None:
    library().ulpgate_end_with_the_harness()
    is_warm = os.environ.pop("ULPGATE_WARM", None)
    # A program that the import starts must not keep the socket open.
    os.set_inheritable(_DESCRIPTORS[0], False)
    limit_isa(isa)
    follow_exact_allocations()
    try:
        from ulpgate._kernels import registered
        from ulpgate._plugin import Plugin
    except ModuleNotFoundError as error:
        sys.exit(f"{sys.executable}: {error}; install it, or set ULPGATE_PYTHON to another Python")

    failure = None
    try:
        _load(Path(file))
    except BaseException as error:  # noqa: BLE001
        failure = error
    if is_warm:
        _fork_workers()
    # Otherwise PyTorch would use no more threads than there are cores.
    if "torch" in sys.modules and sys.modules["torch"].get_num_threads() < threads:
        sys.modules["torch"].set_num_threads(threads)
    name = registered.name or re.sub(r"[^A-Za-z0-9_.+-]", "_", Path(file).stem).lstrip("_.+-")
    plugin = Plugin(registered, name or "python", device, failure)
    library().ulpgate_serve(ctypes.byref(plugin.struct), threads, isa.encode(), device)
