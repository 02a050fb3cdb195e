"""Writes an ONNX model's distinct ops as cases, and lists what it leaves out."""

import argparse
import importlib.util
import sys
from pathlib import Path

from ulpgate._errors import InputError


def _size(text: str) -> tuple[str, int]:
    name, _, number = text.rpartition("=")
    if not name or not number.isdecimal() or int(number) > 2**40:
        raise argparse.ArgumentTypeError(f"expected NAME=NUMBER, found {text!r}")
    return name, int(number)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ulpgate.capture", description=__doc__)
    parser.add_argument("model", type=Path, help="an .onnx file")
    parser.add_argument("--output", type=Path, metavar="FILE", help="default: standard output")
    parser.add_argument(
        "--size",
        type=_size,
        action="append",
        default=[],
        metavar="NAME=N",
        help="a size that the model leaves open; default: 1 on a first axis, and 128 on others",
    )
    arguments = parser.parse_args()
    if importlib.util.find_spec("onnx") is None:
        parser.exit(3, "ulpgate.capture: this needs onnx; pip install onnx\n")
    from ulpgate.capture.onnx_model import cases_of

    output = arguments.output
    try:
        if output and output.exists() and output.samefile(arguments.model):
            raise InputError(f"--output {output} would overwrite the model")
        cases, sizes = cases_of(arguments.model, dict(arguments.size))
        if not cases["cases"]:
            raise InputError(cases.summary())
        if output:
            cases.write(output)
        else:
            print(cases, end="")
    except (InputError, OSError) as error:
        parser.exit(2, f"ulpgate.capture: {error}\n")
    report = sys.stdout if output else sys.stderr
    if sizes:
        print("with", *(f"--size {name}={size}" for name, size in sizes.items()), file=report)
    print(cases.summary(), file=report)


if __name__ == "__main__":
    main()
