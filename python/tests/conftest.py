"""These tests run on an installed package. scripts/test-python installs the wheel for them."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from ulpgate._native import PREFIX


class Project:
    """A user's folder."""

    def __init__(self, folder):
        self.folder = folder
        self.results = {}

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text))

    def write_cases(self, *cases):
        self.write("cases/main.json", json.dumps({"format": 1, "cases": cases}))

    def python(self, *arguments, **environment):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        print(done.stdout)
        return done.returncode, done.stdout

    def ulpgate(self, *arguments, **environment):
        return self.python("-m", "ulpgate", *arguments, **environment)

    def run(self, *arguments, **environment):
        """For a command that takes --json. `results` then has them by id and by case."""
        ran = self.ulpgate(*arguments, "--json", "results.json", **environment)
        self.read_results()
        return ran

    def read_results(self):
        self.file = json.loads((self.folder / "results.json").read_text())
        self.results = {each[key]: each for each in self.file["results"] for key in ("id", "case")}

    def verdicts(self):
        return {each["case"]: each["verdict"] for each in self.file["results"]}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def shipped():
    """The cases and the example, as they are installed."""
    installed = PREFIX / "share/ulpgate"
    return installed if (installed / "python").is_dir() else Path(__file__).parent.parent.parent
