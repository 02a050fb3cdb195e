import json
import math
import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

import ulpgate


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)


def rope(x):
    d = x.shape[-1]
    angle = torch.outer(torch.arange(x.shape[-2]), 100 ** (-torch.arange(0, d, 2) / d))
    out = torch.empty_like(x)
    out[..., 0::2] = x[..., 0::2] * angle.cos() - x[..., 1::2] * angle.sin()
    out[..., 1::2] = x[..., 1::2] * angle.cos() + x[..., 0::2] * angle.sin()
    return out


def complex_rope(x):
    turns = torch.polar(torch.ones(6, 4), torch.outer(torch.arange(6.0), 0.5 ** torch.arange(4)))
    pairs = torch.view_as_complex(x.reshape(*x.shape[:-1], -1, 2))
    return torch.view_as_real(pairs * turns[None, None]).flatten(3)


def unfused_attention(x):
    scores = x @ x.mT / math.sqrt(x.shape[-1])
    scores.masked_fill_(~torch.ones(6, 6, dtype=torch.bool).tril(), -math.inf)
    return scores.softmax(-1) @ x


def routing(x):
    weights, experts = x.softmax(-1).topk(2)
    return torch.zeros_like(x).scatter(-1, experts, weights / weights.sum(-1, keepdim=True))


LABELS = torch.tensor([1, 0, -100, 7] * 6)
FUNCTIONS = {
    "rope": rope,
    "unfused attention": unfused_attention,
    "routing": routing,
    "complex rope": complex_rope,
    "one-hot": lambda x: (x * F.one_hot(x.argmax(-1), 8)).sum(-1),
    "checkpoint": lambda x: checkpoint(lambda h: F.rms_norm(h, [8]).sin(), x, use_reentrant=False),
    "attention": lambda x: F.scaled_dot_product_attention(x, x[:, :1], x[:, 1:], enable_gqa=True),
    "swiglu": lambda x: F.silu(x.chunk(2, -1)[0]) * x.chunk(2, -1)[1],
    "layer norm": lambda x: F.layer_norm(x, [6, 8], eps=0.1),
    "rms norm": lambda x: F.rms_norm(x * 1e-3, [8], x[0, 0, 0]),
    "group norm": lambda x: F.group_norm(x, 2),
    "batch norm": lambda x: F.batch_norm(x, None, None, training=True),
    "loss": lambda x: F.cross_entropy(x.reshape(-1, 8), LABELS),
    "smoothed loss": lambda x: F.cross_entropy(x.reshape(-1, 8), LABELS, label_smoothing=0.1),
    "convolution": lambda x: F.conv2d(x[0], x[..., :3, :2], x[0, 0, 0, :2], 2, 1),
    "pools": lambda x: F.avg_pool2d(F.max_pool2d(x, 3, 1, 1), 2, ceil_mode=True),
    "einsum": lambda x: torch.einsum("bhqd,bhkd->bqk", x, x.flip(2)),
    "embedding": lambda x: F.embedding(LABELS.clamp(min=0), x.reshape(-1, 8)),
    "moves": lambda x: F.pad(x.roll(1, 2).repeat(1, 2, 1, 1), (1, -2)).diagonal(1, 2, 3),
    "statistics": lambda x: x.var(2) + x.logsumexp(2) * x.amax(2) - x.cumsum(-1).mean(2),
    "activations": lambda x: F.gelu(x) + F.softplus(x) + F.leaky_relu(x) + F.mish(x).clamp(max=1),
}


def with_gradient(function):
    def both(x, dy):
        y = function(x.requires_grad_())
        return y, *torch.autograd.grad(y, x, dy)

    return both


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_eager_passes_with_its_gradient_and_a_small_error_does_not(function):
    x = torch.randn(2, 2, 6, 8)
    dy = torch.randn_like(function(x))
    reference = with_gradient(function)
    y, dx = reference(x.clone(), dy)
    ulpgate.assert_computes((y, dx), reference, x, dy)
    result = ulpgate.check((y * 1.001, dx), reference, x, dy)
    assert (result.verdict, "dx: " in result.message) == ("fail", False)
    assert "dx: " in ulpgate.check((y, dx * 1.001), reference, x, dy).message


STEPS = [
    lambda a, b: a + b * 0.3,
    lambda a, b: a * b.sigmoid(),
    lambda a, b: a / (b.abs() + 1),
    lambda a, b: a - b.mean(0, keepdim=True),
    lambda a, b: a.T.contiguous().flip(0),
    lambda a, b: (a @ b) / 4,
    lambda a, b: (a.float().tanh() * b).to(a.dtype),
    lambda a, b: torch.cat([a[:, 5:], b[:, :5]], 1),
    lambda a, b: a.softmax(-1) + b,
    lambda a, b: a.clone().mul_(b).relu_(),
]


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16, torch.bfloat16])
def test_random_programs_pass_as_written_and_when_computed_wider(dtype):
    for seed in range(5):

        def program(*values, seed=seed):
            rng, values = random.Random(seed), list(values)
            for _ in range(6):
                values.append(rng.choice(STEPS)(values[-1], rng.choice(values)))
            return values[-1]

        a, b = torch.randn(2, 16, 16, dtype=dtype)
        wide = program(a.double(), b.double())
        ulpgate.assert_computes(program(a, b), program, a, b)
        ulpgate.assert_computes(wide.to(dtype), program, a, b)
        assert not ulpgate.check((wide * 1.25).to(dtype), program, a, b).passed


def test_the_written_types_are_the_declaration():
    def in_f32(x, r):
        h = x.float() + r
        return (h * h.sigmoid()).to(x.dtype)

    def in_bf16(x, r):
        h = (x + r).float()
        return (h * h.sigmoid()).to(x.dtype)

    x, r = torch.randn(2, 8, 512).bfloat16()
    ulpgate.assert_computes(in_f32(x, r), in_bf16, x, r)
    ulpgate.assert_computes(in_bf16(x, r), in_bf16, x, r)
    assert "with h rounded to bf16" in ulpgate.check(in_bf16(x, r), in_f32, x, r).message
    ulpgate.assert_computes(in_bf16(x, r), in_f32, x, r, arithmetic={"may_round": {"h": "bf16"}})


@pytest.mark.parametrize(
    "quantise",
    [
        lambda x: x.to(torch.float8_e4m3fn),
        lambda x: x.round().clamp(-128, 127).to(torch.int8),
        lambda x: x.to(torch.int8),
    ],
)
def test_a_narrow_cast_is_required(quantise):
    def reference(x):
        return quantise(x * 16).float() / 16

    x = torch.randn(256)
    ulpgate.assert_computes(reference(x), reference, x)
    assert ulpgate.check(x, reference, x).verdict == "fail"


def test_bytes_wrap_as_in_pytorch():
    def unpack(q):
        return torch.stack([(q & 15) - 8, q >> 4, (q << 4).to(torch.int8) >> 4])

    q = torch.arange(256, dtype=torch.uint8)
    ulpgate.assert_computes(unpack(q), unpack, q)


def test_wide_integers_wrap_too():
    def signed_nibble(q):
        return (q << 28) >> 28

    q = torch.arange(16, dtype=torch.int32)
    ulpgate.assert_computes(signed_nibble(q), signed_nibble, q)
    assert not ulpgate.check(q, signed_nibble, q).passed


def test_bits_that_are_viewed_as_another_type():
    def dequantise(q, exponents):
        return q[1:].view(torch.float8_e4m3fn).float() * (exponents.int() << 23).view(torch.float32)

    q = torch.randn(33).to(torch.float8_e4m3fn).view(torch.uint8)
    exponents = torch.tensor([125], dtype=torch.uint8)
    ulpgate.assert_computes(dequantise(q, exponents), dequantise, q, exponents)
    assert not ulpgate.check(q[1:] / 4, dequantise, q, exponents).passed


def test_an_assignment_to_data_is_seen():
    def step(p, g):
        p.data = p.data - 0.1 * g
        return p

    p, g = torch.randn(2, 8)
    ulpgate.assert_computes(p - 0.1 * g, step, p, g)
    assert not ulpgate.check(p, step, p, g).passed


def test_integers_do_not_pass_for_floats():
    x = torch.randn(8)
    with pytest.raises(ulpgate.InputError, match="y holds i64, and the reference gives f32"):
        ulpgate.check(x.sigmoid().round().long(), torch.sigmoid, x)


@pytest.mark.parametrize("width", [6, 3000])
def test_tied_indices_are_left_to_the_kernel(width):
    x = F.pad(torch.tensor([[3.0, 3.0, 1.0], [1.0, 2.0, 3.0]]), (0, width - 3))
    for first, second, passes in [
        ([0, 1], [2, 1], True),
        ([1, 0], [2, 1], True),
        ([0, 5], [2, 1], False),
        ([0, 1], [1, 2], False),
    ]:
        indices = torch.tensor([first, second])
        assert ulpgate.check(indices, lambda x: x.topk(2)[1], x).passed == passes


def test_what_an_index_in_doubt_picks_is_not_passed_in_silence():
    def pick(x, table):
        return table[(x * 1.1).argmax(-1)]

    x, table = torch.tensor([[1, 1.01], [1, 2]]).bfloat16(), torch.randn(2, 4)
    with pytest.warns(ulpgate.UncheckedValues, match="4 values had no useful limit"):
        ulpgate.assert_computes(pick(x, table), pick, x, table)


def test_fused_ops_stay_whole():
    def reference(q, k, v, dy):
        y = F.scaled_dot_product_attention(q.softmax(-1), k, v, is_causal=True)
        return {"out": y, "dv": torch.autograd.grad(y, v, dy)[0]}

    assert ulpgate.trace(reference, *torch.randn(4, 2, 8, 4)).formula == [
        "t1 = softmax(q, axis=-1)",
        "out = attention(t1, k, v, is_causal=True)",
        "dv = attention_grad(t1, k, v, dy=dy, is_causal=True)[2]",
    ]


def test_the_cache_follows_closures_and_parameters():
    x, layer, factor = torch.randn(4, 8), nn.Linear(8, 8), 2.0

    def reference(x):
        return layer(x) * factor

    first = reference(x)
    ulpgate.assert_computes(first, reference, x)
    factor = 3.0
    assert not ulpgate.check(first, reference, x).passed
    second = reference(x)
    ulpgate.assert_computes(second, reference, x)
    nn.init.normal_(layer.weight)
    assert not ulpgate.check(second, reference, x).passed
    ulpgate.assert_computes(reference(x), reference, x)


def test_a_module_is_a_reference():
    block = nn.TransformerEncoderLayer(16, 2, 32, dropout=0, batch_first=True).eval()
    x = torch.randn(2, 5, 16)
    ulpgate.assert_computes(block(x), block, x)
    assert "linear1_weight" in ulpgate.trace(block, x).inputs


def test_the_arguments_are_not_written():
    x = torch.randn(8)
    before = x.clone()
    with torch.inference_mode():
        ulpgate.assert_computes(x * 2, lambda x: x.mul_(2), x)
    assert torch.equal(x, before)


def test_a_gradient_is_not_compared_with_itself():
    layer, x = nn.Linear(4, 4), torch.randn(3, 4)

    def reference(x):
        layer(x).sum().backward()
        return layer.weight.grad

    layer.weight.grad = torch.randn(4, 4)
    assert not ulpgate.check(layer.weight.grad, reference, x).passed


def test_the_printed_case_runs(project):
    def scaled(x, w):
        h = x * torch.tensor([0.5, -math.inf]).exp()[0]
        return F.silu(h) * w

    case = json.loads(str(ulpgate.trace(scaled, torch.randn(4, 8).bfloat16(), torch.randn(8))))
    project.write_cases(case)
    project.write(
        "mine.py",
        """
        import numpy as np, ulpgate
        @ulpgate.kernel("scaled")
        def scaled(x, w, constant):
            h = x.astype("f4") * np.exp(constant[0])
            return h / (1 + np.exp(-h)) * w
        """,
    )
    assert project.run("run", "--backend", "mine.py")[0] == 0
    assert project.verdicts() == {"scaled": "pass"}


def test_a_printed_case_draws_valid_labels(project):
    x = torch.randn(24, 8).bfloat16()
    project.write_cases(json.loads(str(ulpgate.trace(F.cross_entropy, x, LABELS))))
    assert project.ulpgate("list", "--backend", "faulty")[0] == 0


def branches(x):
    if x.sum() > 0:
        return x
    return -x


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        (branches, "control flow"),
        (lambda x: x / x.abs().max().item(), "depends on the data"),
        (lambda x: x[x > 0], "aten.index.Tensor"),
        (lambda x: torch.lgamma(x), "aten.lgamma"),
        (lambda x: F.dropout(x), "aten.bernoulli"),
        (lambda x: torch.tensor(x.tolist()), "tolist()"),
        (lambda x: torch.from_numpy(x.numpy() * 2), "numpy()"),
        (lambda x: x.repeat(1000).argsort()[:4], "a_sort_of_over_2048_values"),
        (lambda x: (x * 3).view(torch.int32), "view(torch.int32) of a computed value"),
        (lambda x: F.interpolate(x.byte().view(1, 1, 2, 2), 3, mode="bilinear"), "a float type"),
        (lambda x: F.interpolate(x.byte().view(1, 1, 2, 2), 3, mode="bicubic"), "a float type"),
    ],
)
def test_what_cannot_be_traced_is_named_with_its_line(reference, words):
    x = torch.randn(4)
    with pytest.raises(ulpgate.TraceError) as caught:
        ulpgate.check(x, reference, x)
    line = reference.__code__.co_firstlineno + (reference is branches)
    assert str(caught.value).startswith(f"{__file__}:{line}: ")
    assert words in str(caught.value).splitlines()[0]
