import concurrent.futures

import ml_dtypes
import numpy as np
import pytest
import torch

import ulpgate

RNG = np.random.default_rng(1)
A = RNG.standard_normal((8, 64), np.float32)
B = RNG.standard_normal((64, 24), np.float32)


def test_a_failure_reads_as_that_of_the_program(project):
    wrong = A @ B
    wrong[3, 5] += 1
    for name, array in {"a": A, "b": B, "y": wrong}.items():
        np.save(project.folder / name, array)
    project.run("check", "--op", "matmul", "a=a.npy", "b=b.npy", "y=y.npy")
    result = ulpgate.check(wrong, "matmul", a=A, b=B)
    assert (result.passed, bool(result), result.verdict) == (False, False, "fail")
    assert result.message.startswith("FAIL  test_check/test_a_failure_reads")
    assert "y[3,5]" in result.message
    for line in project.results["matmul"]["message"].splitlines():
        assert f"\n      {line}" in result.message


class OnlyDlpack:
    """On a device, as far as its consumer can tell."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return (2, 0)

    def __dlpack__(self, *, dl_device=None):
        assert dl_device == (1, 0)
        return self.array.__dlpack__()


LAYOUTS = {
    "transposed": np.asfortranarray,
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "big-endian": lambda a: a.astype(">f4"),
    "unaligned": lambda a: np.frombuffer(b"0" + a.tobytes(), "f4", offset=1).reshape(a.shape),
    "torch with gaps": lambda a: torch.tensor(a).repeat_interleave(3, 1)[:, 1::3],
    "torch parameter": lambda a: torch.nn.Parameter(torch.tensor(a).T.contiguous()).T,
    "on a device": lambda a: OnlyDlpack(a[::-1].copy()[::-1]),
}


@pytest.mark.parametrize("lay_out", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_the_same_result(lay_out):
    y = A @ B
    plain = ulpgate.check(y, "matmul", A, B)
    other = ulpgate.check(lay_out(y), "matmul", lay_out(A), lay_out(B))
    assert other.passed
    assert (other.rms, other.largest) == (plain.rms, plain.largest)


def test_jax_arrays():
    jnp = pytest.importorskip("jax.numpy")
    a, b = jnp.asarray(A, jnp.bfloat16), jnp.asarray(B, jnp.bfloat16)
    ulpgate.assert_computes(a @ b, "matmul", a, b)
    ulpgate.assert_computes(a @ b, lambda a, b: a @ b, a, b)
    assert not ulpgate.check(a @ b * 1.1, "matmul", a, b).passed
    small = jnp.arange(-8, 8).astype(jnp.int4)
    ulpgate.assert_computes(np.arange(-8, 8, dtype="i4"), "y = x + 0", x=small)


@pytest.mark.parametrize(
    "name", ["bfloat16", "float16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "int8"]
)
def test_each_tensor_has_its_own_type(name):
    narrow = (A * 4).astype(getattr(ml_dtypes, name, name))
    y = narrow.astype("f4") @ B
    ulpgate.assert_computes(y, "matmul", narrow, B)
    ulpgate.assert_computes(y, "matmul", torch.tensor(A * 4).to(getattr(torch, name)), B)
    assert not ulpgate.check((A * 4) @ B, "matmul", narrow, B).passed


def test_four_bit_weights_with_scales():
    q = RNG.integers(-8, 8, B.shape).astype(ml_dtypes.int4)
    s = RNG.uniform(1, 2, (2, 24)).astype("f4")
    y = A @ (q.astype("f4") * s.repeat(32, 0))
    ulpgate.assert_computes(y, "matmul", a=A, b=q, s=s, quantization={"b": {"scale": "s"}})
    pairs = torch.tensor([0x21, 0xF7], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    ulpgate.assert_computes(np.float32([0.5, 1, 6, -6]), "y = x", x=pairs)


def test_scalars_and_empty_tensors():
    ulpgate.assert_computes(A.sum(), "reduce_sum", A, keepdims=False)
    ulpgate.assert_computes(torch.zeros(0, 24), "matmul", torch.zeros(0, 64), B)
    assert not ulpgate.check(A.sum() + 1, "y = sum(x)", x=A).passed


def test_the_keys_of_a_case():
    coarse = A.astype(ml_dtypes.bfloat16).astype("f4") @ B
    assert not ulpgate.check(coarse, "matmul", A, B).passed
    ulpgate.assert_computes(coarse, "matmul", A, B, arithmetic={"inputs": "bf16"})
    ulpgate.assert_computes(coarse, "matmul", A, B, tolerance={"atol": 0.5})
    ulpgate.assert_computes(A @ A.T, "matmul", A, A, attrs={"transpose_b": True})
    ulpgate.assert_computes(np.maximum(A @ B, 0), "matmul", A, B, epilogue=[{"op": "relu"}])


def test_several_outputs():
    formula = ["h = x + shift", "y = h * h"]
    ulpgate.assert_computes({"h": A + 2, "y": (A + 2) ** 2}, formula, x=A, shift=2)
    dy = A @ B
    ulpgate.assert_computes((dy @ B.T, A.T @ dy), "matmul_grad", a=A, b=B, dy=dy)
    assert "db: " in ulpgate.check({"db": B}, "matmul_grad", a=A, b=B, dy=dy).message


def test_an_inconclusive_result_has_not_passed():
    x = np.float32([1e8, 1, -1e8])
    result = ulpgate.check(np.float32(0), "y = sum(x)", x=x)
    assert (result.verdict, result.passed) == ("inconclusive", False)


def test_the_callers_flushing_does_not_reach_the_reference():
    x = np.float64([1e-310, 1e-300])
    expected = ulpgate.check(x * 0, "y = x * 1e10", x=x).message.splitlines()[1:-1]
    zeros = x * 0
    assert torch.set_flush_denormal(True)
    try:
        assert ulpgate.check(zeros, "y = x * 1e10", x=x).message.splitlines()[1:-1] == expected
        assert (x * 1)[0] == 0
    finally:
        torch.set_flush_denormal(False)


def test_threads_may_check_at_once():
    def passes(factor):
        return ulpgate.check(A @ B * factor, "matmul", A, B).passed

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(passes, [1, 2] * 20)) == [True, False] * 20


@pytest.mark.parametrize(
    ("actual", "reference", "given", "words"),
    [
        (A, "matmull", {"a": A}, 'did you mean "matmul"'),
        (A, "matmul", {"a": A, "b": B}, "y has the shape [8,64], but the op gives [8,24]"),
        (A, "matmul", {"a": A}, '"b"'),
        (A, "softmax", {"x": A, "axsi": 0}, 'did you mean "axis"'),
        (A, "x * 2", {"x": A}, '"y = x * 2"'),
        (A, "y = z", {"x": A}, 'unknown name "z"'),
        ((A, A), "y = x", {"x": A}, "a dict can name"),
        (A, "relu", {"x": A.astype("c8")}, "x: ulpgate has no type for complex64"),
        (None, "relu", {"x": A}, "must be a tensor"),
        ({}, "relu", {"x": A}, "no output"),
        (A, A, {}, "the reference must be"),
        (A, "y = x * k", {"x": A, "k": float("inf")}, "finite"),
        (A, "y = x[i]", {"x": A, "i": np.arange(1, 9)}, "out of range"),
    ],
)
def test_a_bad_request_is_named(actual, reference, given, words):
    with pytest.raises(ulpgate.InputError) as caught:
        ulpgate.check(actual, reference, **given)
    assert words in str(caught.value)
    assert "request:" not in str(caught.value)
