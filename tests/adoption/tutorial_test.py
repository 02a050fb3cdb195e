"""tutorial_test.py ULPGATE [PAGE] follows docs/tutorial.md, and checks what the page shows.

A code block after "Save this as `PATH`:" is written to that file. In a `console` block, a line that
starts with "$ " is a command, and the lines below it must be among its output, in that order.
A command must exit with 0, unless `echo $?` follows it and shows another status.
"""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

TUTORIAL = Path(__file__).resolve().parents[2] / "docs/tutorial.md"
BLOCK = re.compile(
    r"(?:Save this as `([^`]+)`:\n\n)?^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE
)
# What a shown line may differ in: omitted text, the time, and this machine's names.
VARYING = {r"\.\.\.": ".*", r"in \d+\.\d s": r"in [^:]+", "x86_64": r"\w+", "avx2": r"\w+"}


@dataclass
class File:
    path: str
    text: str


@dataclass
class Command:
    text: str
    shown: list[str]
    status: int = 0


def read_steps(page):
    steps = []
    for path, language, body in BLOCK.findall(page):
        if path:
            steps.append(File(path, body))
            continue
        if language != "console" or not body.startswith("$ "):
            sys.exit(f"this block is neither a file nor commands, so it is not tested:\n{body}")
        for entry in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
            text, *shown = entry.splitlines()
            if text == "echo $?":
                steps[-1].status = int(shown[0])
            else:
                steps.append(Command(text, shown))
    return steps


def pattern_of(line):
    for varying, pattern in VARYING.items():
        if found := re.search(varying, line):
            return pattern_of(line[: found.start()]) + pattern + pattern_of(line[found.end() :])
    return re.escape(line)


def check(command, folder, environment):
    ran = subprocess.run(
        # A reader pastes their own repro line, which has their machine's ISA.
        ["bash", "-c", command.text.replace(" --isa avx2", "")],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    transcript = f"$ {command.text}\n{ran.stdout}\n"
    if ran.returncode != command.status:
        sys.exit(f"{transcript}The status is {ran.returncode}, and the page has {command.status}.")
    remaining = iter(ran.stdout.splitlines())
    for line in command.shown:
        if not any(re.fullmatch(pattern_of(line), printed) for printed in remaining):
            sys.exit(f"{transcript}This line of the page is absent, or out of order:\n{line}")


def reader_environment(ulpgate):
    """Puts this build on PATH, and keeps out the CI system's and the user's own settings."""
    return {name: value for name, value in os.environ.items() if not name.startswith("GIT")} | {
        "PATH": f"{ulpgate.parent}{os.pathsep}{os.environ['PATH']}",
        "CMAKE_GENERATOR": "Ninja",  # the set-up scripts install no make
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_AUTHOR_NAME": "test",
        "GIT_COMMITTER_NAME": "test",
        "EMAIL": "test@example.invalid",
    }


def main(ulpgate, page=TUTORIAL):
    steps = read_steps(Path(page).read_text())
    if not steps:
        sys.exit(f"{page} has no commands")
    environment = reader_environment(Path(ulpgate).resolve())
    with tempfile.TemporaryDirectory() as home:
        folder = Path(home)
        for step in steps:
            if isinstance(step, File):
                (folder / step.path).write_text(step.text)
            elif moved := re.fullmatch(r"cd (\S+)", step.text):
                folder /= moved[1]
            else:
                check(step, folder, environment)
    print(f"followed {len(steps)} steps")


main(*sys.argv[1:])
