"""Gives each check its test's name and baseline, and sums the run up.

Results travel on the tests' reports. So under xdist only the controlling process writes files.
"""

import hashlib
import os
import shlex
import uuid
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from ulpgate import _current_test
from ulpgate._errors import InputError
from ulpgate._native import ask

_LONGEST_NAME = 200


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("ulpgate").addoption
    add("--ulpgate-html", metavar="FILE", help="write the checks' results as one page")
    add("--ulpgate-json", metavar="FILE", help="write them as a results file")
    add("--ulpgate-update", action="store_true", help="record the right results as baselines")
    add(
        "--ulpgate-accept-regressions",
        metavar="REASON",
        help="with --ulpgate-update, also record those that are less accurate",
    )
    add("--ulpgate-baselines", metavar="DIR", help="default: baselines, in the root directory")
    add("--ulpgate-fail-on", metavar="LIST", default="", help="also fail on new,stale,drift,worse")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Run(config), "ulpgate-run")


def _name_of(item: pytest.Item) -> str:
    test, bracket, parameters = item.nodeid.partition("::")[2].partition("[")
    name = f"{item.path.stem}/{test.replace('::', '/')}{bracket}{parameters}"
    if len(name) <= _LONGEST_NAME:
        return name
    return name[:_LONGEST_NAME] + hashlib.sha256(name.encode()).hexdigest()[:8]


class Run:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._options = options = config.option
        if options.ulpgate_accept_regressions is not None and not options.ulpgate_update:
            raise pytest.UsageError("--ulpgate-accept-regressions goes with --ulpgate-update")
        gates = options.ulpgate_fail_on.replace(",", " ").split()
        try:
            if gates:
                ask("validate_gates", {"fail_on": gates})
        except InputError as error:
            raise pytest.UsageError(f"--ulpgate-fail-on: {error}") from None
        self._settings = {
            "token": uuid.uuid4().hex,
            "baselines": self._path(options.ulpgate_baselines)
            or str(config.rootpath / "baselines"),
            # An update is what mends these states.
            "fail_on": [] if options.ulpgate_update else gates,
            "accept_regressions": options.ulpgate_accept_regressions is not None,
        }
        self._results: dict[tuple[str, str], list[str]] = {}
        self._summary = ""

    def _path(self, given: str | None) -> str | None:
        """A test may change the working directory."""
        return given and str(self._config.invocation_params.dir / Path(given).expanduser())

    def _start(self, item: pytest.Item) -> _current_test.Test:
        root = self._config.rootpath
        inside = item.path.is_relative_to(root)
        file = item.path.relative_to(root) if inside else item.path
        from_here = os.path.relpath(item.path, self._config.invocation_params.dir)
        settings = self._settings | {
            "file": str(file),
            "line": (item.location[1] or 0) + 1,
            "baseline_file": f"{file if inside else file.name}.json",
            "repro": shlex.join(["pytest", from_here + "".join(item.nodeid.partition("::")[1:])]),
        }
        return _current_test.Test(_name_of(item), settings)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, Any, Any]:
        outer = _current_test.running
        try:
            return (yield)
        finally:
            _current_test.running = outer

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        _current_test.running = self._start(item)
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, Any]:
        """A fixture that tests share belongs to none of them."""
        test = _current_test.running
        _current_test.running = test if fixturedef.scope == "function" else None
        try:
            return (yield)
        finally:
            _current_test.running = test

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if (test := _current_test.running) and test.results:
            # A test that did not fail has expected its failing checks.
            kept = [text for passed, text in test.results if passed or report.failed]
            report.__dict__["ulpgate_results"] = kept
            test.results = []
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # A test that is run again replaces its results, and a subtest adds to them.
        if report.when == "setup":
            for phase in ("setup", "call", "teardown"):
                self._results.pop((report.nodeid, phase), None)
        if results := getattr(report, "ulpgate_results", None):
            self._results.setdefault((report.nodeid, str(report.when)), []).extend(results)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        options = self._options
        asked = options.ulpgate_html or options.ulpgate_json or options.ulpgate_update
        is_xdist_worker = hasattr(self._config, "workerinput")
        if is_xdist_worker or options.collectonly or not (self._results or asked):
            return
        request = {
            "results": [text for results in self._results.values() for text in results],
            "interrupted": exitstatus == pytest.ExitCode.INTERRUPTED,
            "html": self._path(options.ulpgate_html),
            "json": self._path(options.ulpgate_json),
            "update": options.ulpgate_update,
            "reason": options.ulpgate_accept_regressions,
            "baselines": self._settings["baselines"],
            "root": str(self._config.rootpath),
        }
        answer = ask("finish", request)
        self._summary = answer["summary"]
        if not answer["succeeded"] and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._summary:
            terminalreporter.section("ulpgate")
            terminalreporter.write(self._summary)
