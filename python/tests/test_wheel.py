"""Of the installed wheel alone."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ulpgate._native import PREFIX

pytestmark = pytest.mark.skipif(PREFIX.name != "native", reason="this is no wheel")

PROGRAMS = Path(sys.executable).parent
# What a library's package is called, if that is not in the library's name.
PACKAGES = {"dnnl": "dnn", "stdc": "stdc", "quadmath": "gcc|quadmath", "OpenCL": "ocl"}


def test_the_program_needs_no_compiler_or_checkout(project):
    run = [PROGRAMS / "ulpgate", "run", "--backend", "onednn", "--filter", "tails/*"]
    subprocess.run(run, cwd=project.folder, env={}, check=True)
    binaries = [PREFIX / "bin/ulpgate", *PREFIX.glob("lib/**/*.so")]
    listing = subprocess.run(["ldd", *binaries], check=True, capture_output=True, text=True).stdout
    outside = re.findall(rf"(\S+) => (?!{re.escape(str(PREFIX))})", listing)
    system = r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so|.*-[0-9a-f]{8}\."
    assert [name for name in outside if not re.match(system, name)] == []


def test_it_needs_only_numpy_and_ml_dtypes(project):
    project.write(
        "alone.py",
        """
        import sys
        sys.modules.update(dict.fromkeys(["torch", "jax", "onnx", "pytest"]))
        import numpy as np
        from ulpgate import *
        assert check(np.ones(2), "exp", np.zeros(2)).passed
        check(np.ones(2), np.exp, np.zeros(2))
        """,
    )
    assert "traced with PyTorch; install it" in project.python("alone.py")[1]


def test_what_is_bundled_has_its_licence():
    licences = PREFIX / "share/doc/ulpgate/licences"
    packages = " ".join(path.parent.name for path in licences.glob("*/*") if path.stat().st_size)
    bundled = [*PREFIX.glob("lib/ulpgate/runtime/*"), *PREFIX.glob("../../ulpgate.libs/*")]
    names = {re.match(r"lib([A-Za-z]+)", library.name)[1] for library in bundled}
    assert {"dnnl", "sleef"} <= names
    for name in names | {"cli11", "nlohmann", "dlpack"}:
        assert re.search(PACKAGES.get(name, name), packages), name


def test_cmake_finds_the_sdk(project):
    project.ulpgate("init", ".")
    path = {"PATH": f"{PROGRAMS}:{os.environ['PATH']}"}
    subprocess.run(["cmake", "-B", "build"], cwd=project.folder, env=os.environ | path, check=True)
    assert str(PROGRAMS.parent) in (project.folder / "build/CMakeCache.txt").read_text()
