"""Gathers a model's ops, and keeps one case of each."""

import json
import os
import textwrap
from collections import Counter
from pathlib import Path
from typing import Any

from ulpgate._arrays import PLAIN_FLOATS
from ulpgate._cases import add_tensors, render_case
from ulpgate._errors import InputError
from ulpgate._native import Json, ask

NO_SUCH_OP = "no built-in op"
NO_ARITHMETIC = "it only moves or makes values"
NO_FLOATS = "it works on integers"


class Cases(dict[str, Any]):
    """A case file's JSON. `left_out` counts the ops that it lacks, by name and reason."""

    def __init__(self, title: str) -> None:
        super().__init__(format=1, cases=[])
        self.left_out: Counter[tuple[str, str]] = Counter()
        self._title = title
        self._problems: Counter[str] = Counter()
        self._names: Counter[str] = Counter()

    def add(self, source: str, op: str, inputs: dict[str, Json], attributes: Json, y: Json) -> None:
        """`source` is the model's name for the op."""
        if not any(each["dtype"] in PLAIN_FLOATS for each in inputs.values()):
            return self.leave_out(source, NO_FLOATS)
        case: Json = {"op": op, **({"attrs": attributes} if attributes else {})}
        add_tensors(case, inputs, {"y": y})
        if y == {"dtype": case["dtypes"]}:
            del case["outputs"]
        problem = json.dumps(case, sort_keys=True)
        if problem not in self._problems:
            shapes = ["x".join(map(str, each["shape"])) or "scalar" for each in inputs.values()]
            name = "-".join([f"{self._title}/{op}", *shapes[:2]])
            try:
                ask("validate", case | {"name": name})
            except InputError as error:
                return self.leave_out(source, str(error))
            self._names[name] += 1
            suffix = f".{self._names[name]}" if self._names[name] > 1 else ""
            self["cases"].append({"name": name + suffix} | case)
        self._problems[problem] += 1

    def leave_out(self, source: str, reason: str) -> None:
        self.left_out[source, reason] += 1

    def summary(self) -> str:
        lines = [f"{len(self['cases'])} cases, from {self._problems.total()} ops"]
        for reason in sorted({reason for _, reason in self.left_out}):
            counts = sorted((op, n) for (op, why), n in self.left_out.items() if why == reason)
            lines.append(f"left out ({reason}): {', '.join(f'{n} {op}' for op, n in counts)}")
        return "\n".join(lines)

    def __str__(self) -> str:
        cases = textwrap.indent(",\n".join(map(render_case, self["cases"])), "  ")
        return f'{{"format": 1, "cases": [\n{cases}\n]}}\n'

    def write(self, path: str | os.PathLike[str]) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(str(self), encoding="utf-8")
