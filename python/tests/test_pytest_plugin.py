import pytest

TESTS = """
    import os
    import numpy as np, pytest, ulpgate

    def noisy(x):
        # NOISE is in units of an f32 rounding.
        ripple = np.random.default_rng(2).uniform(-1, 1, x.shape)
        return np.float32(np.exp(np.float64(x)) * (1 + float(os.getenv("NOISE", 1.5)) * 2**-24 * ripple))

    @pytest.mark.parametrize("label", ["a", "<b>::&", "long" * 400])
    def test_exp(label):
        x = np.random.default_rng(1).uniform(-1, 1, 4096).astype("f4")
        ulpgate.assert_computes(noisy(x), "exp", x)
        ulpgate.assert_computes(x + x, "add", x, x)

    @pytest.fixture(scope="module", autouse=True)
    def shared():
        ulpgate.assert_computes(np.ones(1), "exp", np.zeros(1))

    class TestOnPurpose:
        def test_wrong(self, monkeypatch, tmp_path):
            monkeypatch.chdir(tmp_path)
            assert not ulpgate.check(np.float32([5]), "exp", np.float32([0])).passed
"""
BASELINE = "baselines/*/tests/test_exp.py.json"


@pytest.fixture
def tests(project):
    project.write("pytest.ini", "")
    project.write("tests/test_exp.py", TESTS)
    project.pytest = lambda *flags, **env: project.python("-m", "pytest", "-q", *flags, **env)
    return project


def test_the_summary_and_the_reports(tests):
    status, output = tests.pytest("--ulpgate-html=out/a.html", "--ulpgate-json=results.json")
    assert status == 0
    assert "6 results: 6 pass" in output
    assert output.count("%") > 3
    assert "  test_exp/test_exp[a]\n" in output
    page = (tests.folder / "out/a.html").read_text()
    assert "test_exp[a]/2" in page
    assert "<b>::&" not in page
    assert tests.ulpgate("report", "results.json")[0] == 0
    assert not (tests.folder / "baselines").exists()


def test_a_failure_has_a_repro_line_and_is_not_recorded(tests):
    status, output = tests.pytest("--ulpgate-update", NOISE="1000")
    assert status == 1
    assert "repro  pytest 'tests/test_exp.py::test_exp[a]'" in output
    assert "3 refused" in output
    assert not list(tests.folder.glob(BASELINE))


def test_a_loss_of_accuracy_is_a_regression_until_it_is_accepted(tests):
    assert tests.pytest("--ulpgate-fail-on=new")[0] == 1
    assert "6 added" in tests.pytest("--ulpgate-update")[1]
    [file] = tests.folder.glob(BASELINE)
    recorded = file.read_text()
    assert "baselines: 6 same" in tests.pytest("--ulpgate-fail-on=new,drift")[1]

    status, output = tests.pytest("--ulpgate-update", NOISE="5")
    assert (status, "REGRESSED" in output, file.read_text()) == (1, True, recorded)
    assert "--ulpgate-accept-regressions" in output
    accept = "--ulpgate-accept-regressions=a faster exp"
    assert tests.pytest("--ulpgate-update", accept, NOISE="5")[0] == 0
    assert "a faster exp" in file.read_text()
    assert tests.pytest(NOISE="5")[0] == 0


def test_xdist_records_the_same_file_and_prune_keeps_it(tests):
    assert tests.pytest("--ulpgate-update")[0] == 0
    [file] = tests.folder.glob(BASELINE)
    alone = file.read_text()
    file.unlink()
    status, output = tests.pytest("--ulpgate-update", "-n", "2")
    assert (status, "6 results: 6 pass" in output, file.read_text()) == (0, True, alone)

    tests.write_cases({"name": "r", "op": "relu", "inputs": {"x": {"shape": [1]}}})
    assert tests.ulpgate("baseline", "prune")[0] == 0
    assert file.read_text() == alone
    (tests.folder / "tests/test_exp.py").unlink()
    assert tests.ulpgate("baseline", "prune")[0] == 0
    assert not file.exists()


def test_bad_flags_and_an_unwritable_report(tests):
    assert 'did you mean "drift"' in tests.pytest("--ulpgate-fail-on=drfit")[1]
    status, output = tests.pytest("--ulpgate-html=pytest.ini/page.html")
    assert (status, "6 results: 6 pass" in output) == (1, True)


def test_a_run_without_checks_is_left_alone(tests):
    tests.write("other.py", "import sys\ndef test_it(): assert 'numpy' not in sys.modules\n")
    status, output = tests.pytest("other.py")
    assert (status, "ulpgate" in output) == (0, False)
