"""Cases, as the JSON of a case file."""

import json
from collections.abc import Mapping

from ulpgate._arrays import PLAIN_FLOATS
from ulpgate._native import Json, signatures


def add_tensors(case: Json, inputs: Mapping[str, Json], outputs: Mapping[str, Json]) -> None:
    """The case has the type of its first output that is a plain float, or else of such an input."""
    statistics = signatures()[case["op"]]["optional_outputs"] if case["op"] in signatures() else []
    typical = [
        *(each for name, each in outputs.items() if name not in statistics),
        *inputs.values(),
    ]
    case["dtypes"] = next((t["dtype"] for t in typical if t["dtype"] in PLAIN_FLOATS), "f32")
    case["inputs"], case["outputs"] = dict(inputs), dict(outputs)


def render_case(case: Json) -> str:
    """As a person would write it: a line for each part, and no type that is the case's own."""

    def short(tensors: Json) -> Json:
        is_own = ("dtype", case["dtypes"]).__eq__
        return {n: dict(item for item in t.items() if not is_own(item)) for n, t in tensors.items()}

    tensors = {key: short(case[key]) for key in ("inputs", "outputs") if key in case}
    parts = {key: json.dumps(value) for key, value in (case | tensors).items()}
    if "formula" in parts:
        parts["formula"] = "[" + ",\n             ".join(map(json.dumps, case["formula"])) + "]"
    head = [f'"{key}": {parts.pop(key)}' for key in ("name", "op", "dtypes")]
    lines = [", ".join(head), *(f'"{key}": {text}' for key, text in parts.items())]
    return "{" + ",\n ".join(lines) + "}"
