"""numpy_test.py ULPGATE [SEED [COUNT]] checks that random formulas mean what they do in NumPy.

NumPy's f64 outputs must pass `ulpgate check`, and must fail once one value is changed. Formula i
depends only on SEED + i, so the seed that a failure names, with a COUNT of 1, draws it alone.
"""

import ast
import json
import math
import random
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

try:
    import numpy as np
except ImportError:
    sys.exit(77)

DEFAULT_COUNT = 250
FORMULAS_A_FILE = 400
LARGE_EVERY = 25
MOST_ELEMENTS = 300_000
ATTRIBUTES = {"eps": 0.125, "n": 3}
DTYPES = {"f": "f64", "i": "i64", "b": "bool"}
# Significant bits, the exponent of the smallest normal number, and the largest number.
FLOATS = {
    "f32": (24, -126, math.inf),
    "f16": (11, -14, math.inf),
    "bf16": (8, -126, math.inf),
    "f8e4m3": (4, -6, 448),
    "f8e5m2": (3, -14, 57344),
    "f8e4m3fnuz": (4, -7, 240),
    "f4e2m1": (2, 0, 6),
}
INTEGERS = {"i32": (-(2**31), 2**31 - 1), "i8": (-128, 127), "u8": (0, 255), "i4": (-8, 7)}


def cast(x, dtype):
    if dtype in INTEGERS:
        return np.clip(np.rint(x * 1.0), *INTEGERS[dtype]).astype(np.int64)
    bits, lowest, largest = FLOATS[dtype]
    spacing = 2.0 ** (np.maximum(np.frexp(x * 1.0)[1], lowest + 1) - bits)
    return np.clip(np.rint(x / spacing) * spacing, -largest, largest)


def logsumexp(x, axis=None, keepdims=False):
    top = np.max(x, axis, keepdims=True)
    total = np.log(np.sum(np.exp(x - top), axis, keepdims=keepdims))
    return total + top.reshape(total.shape)


def softmax(x, axis=-1):
    weights = np.exp(x - np.max(x, axis, keepdims=True))
    return weights / np.sum(weights, axis, keepdims=True)


def layer_norm(x, scale, bias=0, *, epsilon):
    centred = x - np.mean(x, -1, keepdims=True)
    return centred / np.sqrt(np.var(x, -1, keepdims=True) + epsilon) * scale + bias


NUMPY_NAMES = """inf pi abs sqrt exp exp2 expm1 log log2 log1p sin cos tanh maximum minimum clip where
    sum mean var max min cumsum sort reshape transpose swapaxes concatenate stack repeat
    broadcast_to take_along_axis arange tril triu"""
LANGUAGE = {name: getattr(np, name) for name in NUMPY_NAMES.split()} | {
    "floor": lambda x: np.floor(x * 1.0),  # NumPy 2.1 began to keep integers
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": np.vectorize(math.erf, otypes=[float]),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "logsumexp": logsumexp,
    "cast": cast,
    "relu": lambda x: np.maximum(x, 0),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "softmax": softmax,
    "layer_norm": layer_norm,
    "matmul": lambda a, b, transpose_b=False: a @ (np.swapaxes(b, -1, -2) if transpose_b else b),
}


def require(condition):
    if not condition:
        raise ValueError("draw again")


class Term:
    """A value in the making. Rules write its name; `text` has replaced the names of other terms."""

    def __init__(self, name, text, value):
        self.name, self.text, self.value = name, text, np.asarray(value)
        self.shape, self.rank, self.kind = self.value.shape, self.value.ndim, self.value.dtype.kind

    def __str__(self):
        return self.name


class Formula(random.Random):
    """Each rule wraps a term in text. A draw that NumPy refuses is dropped, so rules may be rash."""

    def __init__(self, seed):
        super().__init__(seed)
        self.numbers = np.random.RandomState(seed)
        self.large = seed % LARGE_EVERY == 0
        self.terms, self.inputs, self.lines = {}, {}, []
        self.named = [self.input(self.first_shape(), self.choice("fffffiib"))]
        for line in range(self.randint(1, 5)):
            term = self.choice(self.named[-2:])
            for _ in range(self.randint(1, 3)):
                term = self.grow(term, self.RULES)
            # Python prints only the parentheses that precedence needs, and those of a ** (-b).
            text = ast.unparse(ast.parse(f"t{line} = {term.text}"))
            self.lines.append(re.sub(r"\*\* \((-\w+)\)(?![.\[]| \*\*)", r"** \1", text))
            self.named.append(self.add(f"t{line}", f"t{line}", term.value))
        source = "\n".join(self.lines)
        self.inputs = {k: v for k, v in self.inputs.items() if re.search(rf"\b{k}\b", source)}
        values = LANGUAGE | ATTRIBUTES | self.inputs
        exec(source, values)  # noqa: S102
        names = [term.name for term in self.named[1:]]
        names = [name for name in names if name == names[-1] or self.random() < 0.4]
        self.outputs = {name: np.asarray(values[name]) for name in names}

    def add(self, name, text, value):
        self.terms[name] = Term(name, text, value)
        return self.terms[name]

    def term(self, text):
        """Evaluates it, unless rounding could matter: beside a pole, a tie or a jump."""
        operands = [self.terms[name] for name in re.findall(r"\b[xt_]\d+\b", text)]

        def evaluate(nudge):
            values = LANGUAGE | ATTRIBUTES
            for i, x in enumerate(operands):
                rounded = x.kind == "f" and x.name not in self.inputs
                values[x.name] = x.value + nudge * 2**i * (1 + abs(x.value)) if rounded else x.value
            return np.asarray(eval(text, values))

        value = evaluate(0)
        require(value.size <= MOST_ELEMENTS and value.ndim <= 5 and np.all(abs(value) < 1e4))
        require(all(np.allclose(evaluate(nudge), value, 1e-6, 1e-6) for nudge in (-1e-11, 1e-11)))
        whole = re.sub(r"\b_\d+\b", lambda name: f"({self.terms[name[0]].text})", text)
        return self.add(f"_{len(self.terms)}", whole, value)

    def grow(self, x, rules):
        while True:
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("error", RuntimeWarning)
                    grown = self.term(self.choice(rules)(self, x))
                # Most formulas should neither run empty nor shrink from many tiles to one.
                keeps = grown.value.size >= min(x.value.size, 10_000 if self.large else 1)
                require(keeps or self.random() < 0.1)
                return grown
            except (ArithmeticError, IndexError, TypeError, ValueError, RuntimeWarning):
                continue

    # Operands

    def size(self):
        return self.choices([0, 1, 2, 3, 4, 5, 6, 17], [1, 8, 8, 8, 8, 4, 4, 2])[0]

    def first_shape(self):
        if not self.large:
            return [self.size() for _ in range(self.choice([0, 1, 2, 2, 2, 3, 3, 4]))]
        shape = [self.choice([2, 3, 8, 33, 60]) for _ in range(self.randint(0, 2))]
        shape.append(self.randint(20_000, 200_000) // math.prod(shape))
        return self.sample(shape, len(shape))

    def input(self, shape, kind, bounds=(-9, 10)):
        require(math.prod(shape) <= MOST_ELEMENTS)
        value = np.asarray(self.numbers.normal(0, 1.5, shape))
        if kind == "i":
            value = self.numbers.randint(*bounds, shape, np.int64)
        elif kind == "b":
            value = value > -0.5
        elif self.random() < 0.25:
            value = np.rint(value * 4) / 4  # with ties and zeros
        term = self.add(f"x{len(self.terms)}", f"x{len(self.terms)}", value)
        self.inputs[term.name] = term.value
        return term

    def tensor(self, shape, kinds="fffi"):
        kind = self.choice(kinds)
        known = [x for x in self.named if x.shape == tuple(shape) and x.kind == kind]
        x = self.choice(known) if known and self.random() < 0.7 else self.input(shape, kind)
        if self.random() < 0.3 and len(self.terms) < 60:
            grown = self.grow(x, self.ELEMENTWISE)
            return grown if grown.shape == x.shape and grown.kind in kinds else x
        return x

    def narrowed(self, shape):
        """A shape that broadcasts to this one."""
        kept = shape[self.choice([0, 0, self.randint(0, len(shape))]) :]
        return [size if self.random() < 0.8 else 1 for size in kept]

    def beside(self, x, kinds="fffi"):
        """A number, or a tensor that broadcasts with x."""
        if "f" in kinds and self.random() < 0.3:
            size = f"{x}.shape[{self.axis(x)}]" if x.rank else "1"
            return self.choice(["2", "(-3)", "0.5", "1.25e-1", "3.0", "pi", "eps", "n", size])
        shape = [self.size() if size == 1 else size for size in x.shape]
        return self.tensor(self.narrowed([2] * (self.random() < 0.05) + shape), kinds)

    def number(self, x):
        return x if x.kind != "b" else self.term(f"{x} * {self.choice(['2', '1.5'])}")

    def real(self, x):
        return x if x.kind == "f" else self.term(f"{x} / 4")

    def mask(self, x):
        return x if x.kind == "b" else self.term(self.compare(x))

    def axis(self, x):
        return self.randrange(-x.rank, x.rank)

    def indices(self, shape, size):
        if len(shape) == 1 and self.random() < 0.3:
            return self.term(f"arange({shape[0]}) * 7 % {size}")
        return self.input(shape, "i", (-size, size))

    # Rules

    def arithmetic(self, x):
        a, b = self.sample([self.number(x), self.beside(x, "fffffiib")], 2)
        operator = self.choice(["+", "+", "-", "-", "*", "*", "/", "//", "%"])
        if operator in ("/", "//", "%") and self.random() < 0.5:
            b = f"(abs({b}) + 1)"
        return f"{a} {operator} {b}"

    def power(self, x):
        x, other = self.number(x), self.beside(x)
        return self.choice(
            [f"-{x}", f"+{x}", f"-{x} ** 2", f"{x} ** n", f"(-{x}) ** 3", f"{x} ** 0", f"{x} ** -1"]
            + [f"1.5 ** -{x}", f"(abs({x}) + 0.5) ** {other}", f"2 ** tanh({x}) ** 2"]
        )

    def compare(self, x):
        return f"{x} {self.choice(['<', '<=', '>', '>=', '==', '!='])} {self.beside(x)}"

    def logic(self, x):
        a, b, c = self.mask(x), self.beside(x, "b"), self.beside(x, "b")
        return self.choice([f"~{a}", f"{a} & {b}", f"{b} | {a}", f"{a} | {b} & ~{c}"])

    def function(self, x):
        x = self.number(x)
        if self.random() < 0.35:
            name = self.choice(["sqrt", "rsqrt", "log", "log2", "log1p"])
            return f"{name}({x if np.all(x.value > 0) else f'abs({x}) + eps'})"
        names = ["abs", "exp", "exp2", "expm1", "sin", "cos", "tanh", "erf", "sigmoid", "floor"]
        return f"{self.choice(names)}({x})"

    def select(self, x):
        a, b = self.beside(x), self.beside(x)
        if self.random() < 0.3:
            return f"where({self.mask(x)}, {a}, {b})"
        x, mask = self.number(x), self.beside(x, "b")
        return self.choice(
            [f"maximum({x}, {a})", f"minimum({a}, {x})", f"clip({x}, {a}, {b})"]
            + [f"clip({x}, -inf, 1)", f"where({mask}, {x}, {a})", f"exp(where({mask}, {x}, -inf))"]
        )

    def rounding(self, x):
        scaled = self.choice(["", "", " * 100", " / 64"])
        return f"cast({self.number(x)}{scaled}, '{self.choice([*FLOATS, *INTEGERS])}')"

    def reduce(self, x):
        name = self.choice(["sum", "sum", "mean", "var", "max", "min", "logsumexp"])
        axes = self.sample(range(x.rank), self.randint(0, x.rank))
        axes = tuple(axis - self.choice([0, x.rank]) for axis in axes)
        words = [self.number(x) if name == "logsumexp" else x]
        if self.random() < 0.85:
            words.append(self.choice([f"axis={axes}", f"axis={self.axis(x)}", self.axis(x)]))
        words += ["ddof=1"] * (name == "var" and self.random() < 0.4)
        words += self.choice([[], ["keepdims=False"], ["keepdims=True"], ["keepdims=True"]])
        call = f"{name}({', '.join(map(str, words))})"
        return self.choice([call, f"{x} - {call}"]) if "keepdims=True" in words else call

    def scan(self, x):
        axis = self.axis(x)
        return self.choice([f"cumsum({x}, axis={axis})", f"sort({x}, axis={axis})", f"sort({x})"])

    def product(self, x):
        x, batch, size = self.number(x), self.narrowed(x.shape[:-2]), self.size()
        if self.random() < 0.3:
            inner = x.shape[-2:][0]
            return f"{self.tensor(self.choice([[inner], [*batch, size, inner]]))} @ {x}"
        inner = x.shape[-1]
        return f"{x} @ {self.tensor(self.choice([[inner], [inner, size], [*batch, inner, size]]))}"

    def built_in(self, x):
        x, row, form = self.real(x), x.shape[-1:], self.randrange(6)
        if form == 0:
            return f"{self.choice(['relu', 'silu'])}({x})"
        if form == 1:
            return f"softmax({x}, axis={self.axis(x)})"
        if form == 2:
            require(x.rank)
            return f"softmax(where({self.beside(x, 'b')}, {x}, -inf))"
        if form == 3:
            weights = ", ".join(self.tensor(row, "f").name for _ in range(self.randint(1, 2)))
            return f"layer_norm({x}, {weights}, epsilon=eps)"
        if form == 4:
            return f"matmul({x}, {self.tensor([*row, self.size()], 'f')})"
        return f"matmul({x}, {self.tensor([self.size(), *row], 'f')}, transpose_b=True)"

    def index(self, x):
        def end(size):
            return self.choice(["", "", self.randint(-size - 1, size + 1)])

        picked = [self.size() for _ in range(self.randint(0, 2))]
        parts = []
        for size in x.shape:
            form = self.choice(["all", "slice", "slice", "integer", "tensor", "tensor"])
            if form == "integer":
                parts.append(str(self.randrange(-size, size)))
            elif form == "tensor":
                shape = self.choice([self.narrowed(picked)] * 3 + [[size]])
                parts.append(self.indices(shape, size).name)
            else:
                step = self.choice(["", "", ":2", ":3", ":-1", ":-2"])
                parts.append(":" if form == "all" else f"{end(size)}:{end(size)}{step}")
        first, last = sorted(self.randint(0, x.rank) for _ in range(2))
        parts = self.choice([parts, parts, parts[:last], [*parts[:first], "...", *parts[last:]]])
        while not parts or self.random() < 0.25:
            parts.insert(self.randint(0, len(parts)), "None")
        return f"{x}[{', '.join(parts)}]"

    def reshape(self, x):
        shape, left = [], x.value.size
        for _ in range(self.randint(0, 3)):
            shape.append(self.choice([size for size in range(1, 70) if left % size == 0]))
            left //= shape[-1]
        shape.insert(self.randint(0, len(shape)), self.choice([left, -1]))
        forms = [tuple(shape), shape, -1, f"{x}.shape[:-1] + (-1, 2)", f"(-1,) + {x}.shape[2:]"]
        return f"reshape({x}, {self.choice([*forms, f'{x}.shape[::-1]'])})"

    def unpack(self, x):
        x = self.named[-1]
        require(x.rank > 1)
        sizes = [f"d{len(self.terms)}_{axis}" for axis in range(x.rank)]
        self.lines.append(f"{', '.join(sizes)} = {x}.shape")
        merged = ", ".join([" * ".join(sizes[:2]), *sizes[2:]])
        value = x.value.reshape(x.shape[0] * x.shape[1], *x.shape[2:])
        return self.add(f"_{len(self.terms)}", f"reshape({x}, ({merged},))", value).name

    def permute(self, x):
        order = tuple(self.sample(range(x.rank), x.rank))
        swapped = f"swapaxes({x}, {self.axis(x)}, {self.axis(x)})"
        return self.choice([f"{x}.T", f"transpose({x})", f"transpose({x}, {order})", swapped])

    def join(self, x):
        name, axis, shape = self.choice(["concatenate", "stack"]), self.axis(x), list(x.shape)
        if name == "concatenate":
            shape[axis] = self.choice([shape[axis], self.size()])
        else:
            axis = self.randint(-x.rank - 1, x.rank)
        parts = [x] + [self.tensor(shape, x.kind * 5 + "f") for _ in range(self.randint(0, 2))]
        listed = "".join(f"{part}, " for part in self.sample(parts, len(parts)))
        return f"{name}({self.choice(['[{}]', '({})']).format(listed)}, axis={axis})"

    def spread(self, x):
        shape = (self.size(), *(self.size() if size == 1 else size for size in x.shape))
        if self.random() < 0.4:
            return f"broadcast_to({x}, {shape})"
        return f"repeat({x}, {self.choice([0, 1, 2, 2, 'n'])}, axis={self.axis(x)})"

    def take(self, x):
        axis, shape = self.axis(x), [size if self.random() < 0.8 else 1 for size in x.shape]
        shape[axis] = self.choice([x.shape[axis], self.size()])
        return f"take_along_axis({x}, {self.indices(shape, x.shape[axis])}, axis={axis})"

    def triangle(self, x):
        require(x.rank > 1)
        k = self.randint(-2, 2)
        return f"{self.choice(['tril', 'triu'])}({x}{self.choice(['', f', {k}', f', k={k}'])})"

    def count(self, x):
        size = f"{x}.shape[-1]"
        limits = self.choice([size, f"0, 2 * {size}, 2", f"{size}, 0, -1", f"-1, {size} - 1"])
        return f"{x} {self.choice(['+', '*', '<'])} arange({limits}) % 11"

    ELEMENTWISE = (arithmetic, arithmetic, power, compare, logic, function, select)
    RULES = (
        *ELEMENTWISE,
        *(arithmetic, function, rounding, reduce, reduce, scan, product, built_in, count),
        *(index, index, index, reshape, unpack, permute, join, spread, take, triangle),
    )


def changed(formula):
    """The outputs with one value wrong, if they have any."""
    names = [name for name, value in formula.outputs.items() if value.size]
    if not names:
        return None
    name = formula.choice(names)
    value = formula.outputs[name].copy()
    at = formula.randrange(value.size)
    if value.dtype.kind == "f":
        value.flat[at] += 1e-4 * (1 + abs(value.flat[at]))
    else:
        value.flat[at] ^= True
    return formula.outputs | {name: value}


def save(folder, prefix, tensors):
    for name, value in tensors.items():
        np.save(folder / f"{prefix}-{name}.npy", value)
    return {
        name: {"file": f"{prefix}-{name}.npy", "dtype": DTYPES[value.dtype.kind]}
        for name, value in tensors.items()
    }


def check(ulpgate, folder, cases):
    """A verdict and a message for each case. One that spoils the whole file is found by halving."""
    file, results = folder / "cases.json", folder / "results.json"
    file.write_text(json.dumps({"format": 1, "cases": cases}))
    command = [ulpgate, "check", file, "--json", results]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode in (0, 1):
        found = {r["id"].split(":")[0]: r for r in json.loads(results.read_text())["results"]}
        return [(found[c["name"]]["verdict"], found[c["name"]].get("message", "")) for c in cases]
    if len(cases) == 1:
        return [(f"status {done.returncode}", done.stderr)]
    half = len(cases) // 2
    return check(ulpgate, folder, cases[:half]) + check(ulpgate, folder, cases[half:])


def disagreements(ulpgate, folder, seeds):
    cases, expected = [], []
    for seed in seeds:
        formula = Formula(seed)
        case = {"op": "drawn", "dtypes": "f64", "attrs": ATTRIBUTES, "formula": formula.lines}
        case["inputs"] = save(folder, seed, formula.inputs)
        shapes = [f"{k}: {v.dtype} {list(v.shape)}" for k, v in formula.inputs.items()]
        # Failing is slow, so a large formula shows by a tolerance that its pass means something.
        if formula.large:
            case["tolerance"] = {"rtol": 1e-6, "atol": 1e-6}
        # What cancels to nothing cannot be told from zeros.
        vanishes = any(np.all(abs(value) < 1e-9) for value in formula.outputs.values())
        for name, outputs, verdicts in (
            (f"seed-{seed}", formula.outputs, ["pass"] + ["inconclusive"] * vanishes),
            (f"seed-{seed}-changed", None if formula.large else changed(formula), ["fail"]),
        ):
            if outputs:
                cases.append(case | {"name": name, "outputs": save(folder, name, outputs)})
                expected.append((seed, name, verdicts, [", ".join(shapes), *formula.lines]))
    found = {}
    for (seed, name, verdicts, lines), (verdict, message) in zip(
        expected, check(ulpgate, folder, cases), strict=True
    ):
        if verdict not in verdicts:
            heading = f"{name}: {verdict} in place of {verdicts[0]}"
            found.setdefault(seed, "\n  ".join([heading, *lines, message]))
    return found.values()


def main(ulpgate, seed=1, count=DEFAULT_COUNT):
    seeds = range(int(seed), int(seed) + int(count))
    failed = 0
    for start in range(0, len(seeds), FORMULAS_A_FILE):
        with tempfile.TemporaryDirectory() as folder:
            for text in disagreements(ulpgate, Path(folder), seeds[start:][:FORMULAS_A_FILE]):
                print(text, flush=True)
                failed += 1
    print(f"{len(seeds) - failed} formulas agree with NumPy, and {failed} do not")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
