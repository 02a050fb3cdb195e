"""The PyTorch check under pytest, one test a case of the file that WORKLOAD names."""

import os

import pytest
from torch_check import Case, check, load


@pytest.mark.parametrize("case", load(os.environ["WORKLOAD"]))
def test_case(case: Case) -> None:
    check(case)
