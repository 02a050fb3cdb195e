import json
import shutil

import pytest

HEAD = "import ctypes, os, time\nimport numpy as np\nimport ulpgate\n"


def write_backend(project, text):
    project.write("mine.py", text)
    (project.folder / "mine.py").write_text(HEAD + (project.folder / "mine.py").read_text())


def doubling(name, **keys):
    return {
        "name": name,
        "op": name,
        "formula": "y = 2 * x",
        "inputs": {"x": {"shape": [4, 16]}},
    } | keys


MISBEHAVIOUR = {
    "guarded": ("x, y", "y[...] = 2 * x", "pass", ""),
    "returns": ("x", "return 2 * x", "pass", "the memory checks could not apply"),
    "wrong": ("x", "return 3 * x", "fail", "outside the rounding budget"),
    "unwritten": ("x, y", "y[1:] = 2 * x[1:]", "fail", "never written"),
    "overruns": ("x, y", "y[...] = 2 * x; ctypes.memset(y.ctypes.data + y.nbytes, 0, 4)", "fail", "past the end of y"),
    "overreads": ("x", "ctypes.string_at(x.ctypes.data + x.nbytes, 256)", "crash", "past the end of x"),
    "scribbles": ("x", "x *= 2; return x", "fail", "the input x was overwritten"),
    "scratch": ("x, call", "ctypes.memset(call.allocate([4]).ctypes.data, 0, 99); return 2 * x", "fail", "scratch buffer 1"),
    "rounds_up": ("x", "ctypes.CDLL('libm.so.6').fesetround(0x800); return 2 * x", "fail", "the rounding mode"),
    "remembers": ("x, seen={}", "return seen.setdefault(0, 2 * x)", "fail", "an old result"),
    "raises": ("x", "raise ValueError('no luck')", "fail", 'ValueError: no luck\nTraceback (most recent call last):\n  File "'),
    "exits": ("x", "raise SystemExit(0)", "fail", "SystemExit"),
    "dies": ("x", "os._exit(7)", "crash", "exited with status 7"),
    "declines": ("x", "raise ulpgate.Unsupported('not today')", "skip", "not today"),
    "forgets": ("x", "pass", "fail", "returned no y"),
    "widens": ("x", "return 2 * x.astype('f8')", "fail", "returned float64 [4, 16] for y, which is float32"),
    "broadcasts": ("x", "return 2 * x[0]", "fail", "returned float32 [16] for y"),
    "misnames": ("input", "return 2 * input", "fail", "has the parameter input, and this misnames has only x, y"),
}  # fmt: skip


def test_a_python_kernel_gets_every_check_and_is_imported_once(project):
    functions = (
        f"@ulpgate.kernel('{name}')\ndef {name}({parameters}): {body}\n"
        for name, (parameters, body, _, _) in MISBEHAVIOUR.items()
    )
    write_backend(project, "print('imported')\n" + "".join(functions))
    project.write_cases(*map(doubling, MISBEHAVIOUR))
    status, output = project.run("run", "--backend", "mine.py")
    assert (status, output.count("imported")) == (1, 1)
    for name, (_, _, verdict, words) in MISBEHAVIOUR.items():
        result = project.results[name]
        assert (name, result["verdict"]) == (name, verdict)
        assert words in result["message"]
    assert "memory" in project.results["guarded"]["checks"]
    assert "unguarded" not in project.results["guarded"]
    assert "memory" not in project.results["returns"]["checks"]
    assert project.results["returns"]["unguarded"]
    assert "_plugin.py" not in project.results["raises"]["message"]
    repro = project.results["raises"]["repro"].split()[1:]
    assert "no luck" in project.ulpgate(*repro)[1]


def test_a_mistyped_op_is_pointed_out(project):
    write_backend(project, "@ulpgate.kernel('log_sofmax')\ndef mine(x): return x")
    project.write_cases({"name": "s", "op": "log_softmax", "inputs": {"x": {"shape": [4]}}})
    status, output = project.ulpgate("run", "--backend", "mine.py")
    assert (status, 'its "log_sofmax" is another op' in output) == (2, True)


def test_a_kernel_that_hangs_is_killed(project):
    write_backend(project, "@ulpgate.kernel('hangs')\ndef hangs(x): time.sleep(1000)")
    project.write_cases(doubling("hangs"))
    project.run("run", "--backend", "mine.py", "--timeout", "0.3")
    assert project.verdicts() == {"hangs": "timeout"}


def test_a_file_that_starts_threads_is_not_forked(project):
    write_backend(
        project,
        """
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(1)
        pool.submit(int).result()

        @ulpgate.kernel("pooled")
        def pooled(x): return pool.submit(np.multiply, x, 2).result()
        """,
    )
    project.write_cases(doubling("pooled"))
    assert project.run("run", "--backend", "mine.py", "--timeout", "20")[0] == 0


def test_a_kernel_sees_the_whole_problem(project):
    write_backend(
        project,
        """
        import ml_dtypes
        from helper import LIBRARY
        ulpgate.backend("acme", version="1.2", versions=LIBRARY, options=["mode"])

        @ulpgate.kernel("matmul", dtypes="f64")
        def wide(a, b): return a @ b

        @ulpgate.kernel("matmul")
        def general(a, b, call, transpose_a, s=None):
            assert transpose_a is False
            call.name_implementation(call.options.get("mode", "plain"))
            if call.inputs["b"].scale:
                assert b.dtype == ml_dtypes.int4
                b = b.astype("f4") * s.repeat(call.inputs["b"].block[0], 0)
            if call.options:
                call.declare({"inputs": "bf16"})
                a = a.astype(ml_dtypes.bfloat16).astype("f4")
            return np.maximum(a @ b, 0) if call.epilogue else a @ b

        @ulpgate.kernel("own")
        def own(x, y, *, axes, k, flag: bool):
            assert (axes, k, x.strides) == ([1], 2.5, (4, 32)) and flag is True
            x *= k
            return {"z": np.clip(np.round(x), -8, 7).astype(ml_dtypes.int4)}

        @ulpgate.kernel("rms_norm")
        def no_bias(x, scale): ...
        """,
    )
    project.write("helper.py", "LIBRARY = {'blas': '9'}")
    product = {"op": "matmul", "inputs": {"a": {"shape": [5, 64]}, "b": {"shape": [64, 3]}}}
    quantised = {"b": {"shape": [64, 3], "dtype": "i4", "scale": "s"}, "s": {"shape": [2, 3]}}
    project.write_cases(
        product | {"name": "wide", "dtypes": "f64"},
        product | {"name": "fused", "epilogue": [{"op": "relu"}]},
        product | {"name": "coarse", "options": {"acme": {"mode": "fast"}}},
        product | {"name": "quantised", "inputs": product["inputs"] | quantised},
        {
            "name": "own",
            "op": "own",
            "attrs": {"axes": [1], "k": 2.5, "flag": True},
            "formula": ["y = k * x", "z = y"],
            "inputs": {"x": {"shape": [3, 5], "strides": [1, 8]}},
            "outputs": {"y": {"alias": "x"}, "z": {"dtype": "i4"}},
        },
        {
            "name": "bias",
            "op": "rms_norm",
            "inputs": {n: {"shape": [4]} for n in ("x", "scale", "bias")},
        },
    )
    project.write("ulpgate.json", '{"plugins": ["mine.py"]}')
    assert project.run("baseline", "update", "--backend", "mine")[0] == 0
    assert [name for name, verdict in project.verdicts().items() if verdict != "pass"] == ["bias"]
    assert project.results["bias"]["message"] == "no_bias takes no bias"
    assert project.results["wide"]["probe"] == "pass"
    assert [project.results[n]["implementation"] for n in ("wide", "coarse")] == ["wide", "fast"]
    [platform] = project.file["platforms"].values()
    assert platform["fingerprint"]["versions"].items() >= {"acme": "1.2", "blas": "9"}.items()
    assert project.run("run", "--backend", "mine", "--strict")[0] == 0
    assert project.results["fused"]["reused"]


def test_a_hunt_finds_and_shrinks_a_fault(project):
    write_backend(
        project,
        """
        @ulpgate.kernel("relu", dtypes="f32")
        def relu(x): return np.maximum(x, 0) if x.size < 5 else x
        """,
    )
    hunt = ["hunt", "--backend", "mine.py", "--op", "relu", "--dtype", "f32", "--seeds", "5"]
    status, output = project.ulpgate(*hunt)
    assert (status, "shrunk to" in output) == (1, True)


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        ("def broken(:", 2, "SyntaxError"),
        ("import no_such_module", 2, 'mine.py", line 4'),
        ("", 2, "no function under @ulpgate.kernel"),
        ("@ulpgate.kernel\ndef relu(x): ...", 2, "name the op"),
        ("os.abort()", 2, "while it was loading"),
        ("raise ulpgate.Unsupported('no such chip')", 3, "no such chip"),
    ],
)
def test_a_file_that_does_not_load(project, text, status, words):
    write_backend(project, text)
    found, output = project.ulpgate("platform", "--backend", "mine.py")
    assert (found, words in output) == (status, True)


def test_a_device_has_copies_with_canaries(project):
    """The CPU stands in for a device here."""
    write_backend(
        project,
        """
        import torch, ulpgate._plugin
        ulpgate._plugin.HOST_DEVICES = ()

        @ulpgate.kernel("writes", framework="torch")
        def writes(x, y, call): torch.add(x, call.allocate(x.shape, "bf16").copy_(x), out=y)

        @ulpgate.kernel("returns", framework="torch")
        def returns(x): return 2 * x

        @ulpgate.kernel("overruns", framework="torch")
        def overruns(x, y): y.as_strided([65], [1]).zero_(); y.copy_(2 * x)
        """,
    )
    padded = {"outputs": {"y": {"strides": [20, 1]}}, "dtypes": "bf16"}
    project.write_cases(
        doubling("writes", **padded), doubling("returns", **padded), doubling("overruns")
    )
    project.run("run", "--backend", "mine.py")
    assert project.verdicts() == {"writes": "pass", "returns": "pass", "overruns": "fail"}
    assert "past the end of y" in project.results["overruns"]["message"]


def test_the_triton_example_catches_the_interpreters_truncation(project, shipped):
    pytest.importorskip("triton")
    shutil.copytree(shipped / "python/example", project.folder, dirs_exist_ok=True)
    no_gpu = {"CUDA_VISIBLE_DEVICES": ""}
    assert project.run("run", "--backend", "kernels.py", **no_gpu)[0] == 0
    for result in project.file["results"]:
        is_bf16 = ":bf16:" in result["id"]
        assert result["verdict"] == ("xfail" if is_bf16 else "pass")
        assert ("truncated" in result["message"], "memory" in result["checks"]) == (is_bf16, True)
    assert "Triton's interpreter" in json.dumps(project.file["platforms"])
    status, output = project.python("-m", "pytest", "-q", **no_gpu)
    assert (status, "4 passed, 2 xfailed" in output) == (0, True)
