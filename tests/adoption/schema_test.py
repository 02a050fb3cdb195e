"""schema_test.py ULPGATE checks that cases.schema.json says what the loader does."""

import json
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

try:
    import jsonschema
except ImportError:
    sys.exit(77)

ULPGATE = sys.argv.pop(1)
ROOT = Path(__file__).resolve().parents[2]
SCHEMA = json.loads((ROOT / "cases.schema.json").read_text())
DEFINITIONS = SCHEMA["definitions"]
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)
# No valid word is near it, so the loader lists them all.
UNKNOWN = "#" * 30
STEP = {"op": "relu", "inputs": {"x": "x"}, "outputs": {"y": "y"}}
FORMULA = ["h = x * gain", "y = h + 1"]


def case_file(**keys):
    case = {"name": "a", "op": "softmax", "inputs": {"x": {"shape": [2, 3]}}} | keys
    return {
        "format": 1,
        "cases": [{key: value for key, value in case.items() if value is not None}],
    }


def with_input(**keys):
    return case_file(inputs={"x": {"shape": [2]} | keys})


def with_steps(step, **keys):
    return case_file(op=None, steps=[step], **keys)


def with_formula(formula=FORMULA, **keys):
    return case_file(**{"op": "own", "formula": formula, "attrs": {"gain": 0.5}} | keys)


def load(document):
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(document, file)
        file.flush()
        command = [ULPGATE, "list", file.name, "--backend", "faulty"]
        return subprocess.run(command, capture_output=True, text=True, check=False)


def valid_words(document):
    error = load(document).stderr.strip().split(" (")[0]
    return set() if "there are none" in error else set(error.split("one of ")[1].split(", "))


def branch(definition, op):
    (found,) = (
        b for b in DEFINITIONS[definition]["allOf"] if op in b["if"]["properties"]["op"]["enum"]
    )
    return found["then"]["properties"]


class SchemaTest(unittest.TestCase):
    def test_shipped_cases_are_valid(self):
        jsonschema.Draft7Validator.check_schema(SCHEMA)
        files = [f for top in ("cases", "harness", "kernels") for f in (ROOT / top).rglob("*.json")]
        files = [file for file in files if "cases" in file.relative_to(ROOT).parts]
        self.assertGreater(len(files), 10)
        for file in files:
            with self.subTest(file):
                text = re.sub(r'("(?:\\.|[^"\\])*")|//.*', r"\1", file.read_text())
                VALIDATOR.validate(json.loads(text))

    def test_each_object_has_the_loaders_keys(self):
        stray = {UNKNOWN: 1}
        places = {
            "case": case_file(**stray),
            "input": with_input(**stray),
            "fill": with_input(fill=stray),
            "output": case_file(outputs={"y": stray}),
            "fused_step": case_file(epilogue=[stray]),
            "op_step": with_steps(stray),
            "repeated_steps": with_steps({"repeat": 1} | stray),
            "train": with_steps(STEP, train=stray),
            "tolerance": case_file(tolerance=stray),
            "arithmetic": case_file(arithmetic=stray),
            "rule": case_file(platforms=[stray]),
            "condition": case_file(platforms=[{"when": stray}]),
        }
        self.assertEqual(set(SCHEMA["properties"]), valid_words(stray))
        for name, document in places.items():
            with self.subTest(name):
                self.assertEqual(set(DEFINITIONS[name]["properties"]), valid_words(document))

    def test_it_has_the_loaders_types(self):
        self.assertEqual(set(DEFINITIONS["type"]["enum"]), valid_words(with_input(dtype=UNKNOWN)))

    def test_each_op_has_the_loaders_inputs_and_attributes(self):
        ops = valid_words(case_file(op=UNKNOWN))
        self.assertEqual(set(DEFINITIONS["op"]["enum"]), ops)
        for op in ops:
            for key, definition in ("attrs", "attributes_by_op"), ("inputs", "inputs_by_op"):
                with self.subTest(op=op, key=key):
                    self.assertEqual(
                        set(branch(definition, op)[key]["properties"]),
                        valid_words(case_file(op=op, **{key: {UNKNOWN: 1}})),
                    )

    def test_both_accept(self):
        for document in (
            case_file(dtypes="bf16", seeds=3, deterministic=1, attrs={"axis": 0}),
            case_file(tolerance={"rtol": 1, "atol": 0}, arithmetic={"winograd_tile": 4}),
            case_file(platforms={"when": {"threads": [1, "2*"]}, "expect": "crash", "reason": "r"}),
            case_file(op="own", golden=True, attrs={"any": 1}, outputs={"z": {"shape": 1}}),
            with_steps(STEP, fallback="faulty"),
            with_input(values=["nan", 1]),
            case_file(
                sweep={"N": [1, 2], "axis": 0},
                inputs={"x": {"shape": ["2*N"], "strides": ["N"]}},
                platforms={"when": {"N": 1}, "seeds": 2},
            ),
            with_input(fill={"constant": "-inf"}, strides=[0]),
            with_formula(outputs={"h": {}, "y": {"dtype": "bf16"}}),
            with_formula("y = x * gain"),
            with_formula(op="matmul"),
            with_formula(arithmetic={"may_round": {"h": "bf16"}}),
            with_steps(STEP | {"op": "own", "formula": FORMULA, "attrs": {"gain": 2}}),
            with_steps(STEP | {"formula": FORMULA, "attrs": {"gain": 2}}),
        ):
            with self.subTest(document):
                self.assertEqual(load(document).stderr, "")
                VALIDATOR.validate(document)

    def test_both_refuse(self):
        for document in (
            {"format": 2, "cases": []},
            case_file(name=""),
            case_file(op="own"),
            case_file(op=None),
            case_file(op="matmul"),
            case_file(attrs={"axis": "last"}),
            case_file(dtypes=["f8"]),
            case_file(seeds=[1, 1]),
            case_file(tolerance={"rtol": 1, "ulps": 1}),
            case_file(arithmetic={"winograd_tile": 3}),
            case_file(platforms=[{"expect": "pass", "reason": "r"}]),
            case_file(platforms=[{"when": {"device": "tpu"}}]),
            case_file(platforms=[{"when": {"N": 1}}]),
            case_file(sweep=[]),
            with_input(shape=[-1]),
            with_input(scale=0.5),
            with_input(fill={"normal": [0]}),
            with_formula(op=None),
            with_formula(op=None, attrs=None, steps=[STEP]),
            with_formula([]),
            with_formula([1]),
            with_formula(arithmetic={"may_round": {"h": "i8"}}),
            with_formula(arithmetic={"may_round": {"x * gain": "bf16"}}),
            with_steps(STEP | {"op": "own"}),
        ):
            with self.subTest(document):
                self.assertEqual(load(document).returncode, 2)
                self.assertFalse(VALIDATOR.is_valid(document))


unittest.main()
