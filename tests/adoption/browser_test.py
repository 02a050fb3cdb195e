"""browser_test.py ULPGATE opens reports in headless Chromium and uses them."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
from chromium import Browser

ULPGATE = sys.argv.pop(1)
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or sys.exit(77)
MARKUP = '</script><!--<img src=x onerror="document.title=1">&amp; {data} é'
INPUTS = {"a": {"shape": [4, 64]}, "b": {"shape": [64, 8]}}
FAULTY = "--backend faulty --baselines stored"


def ulpgate(command, status):
    done = subprocess.run([ULPGATE, *command.split()], capture_output=True, text=True, check=False)
    assert done.returncode == status, done


def write_cases(cases):
    cases = [{"op": "matmul", "inputs": INPUTS} | case for case in cases]
    Path("main.json").write_text(json.dumps({"format": 1, "cases": cases}))


def write_report():
    """Of 150 cases that pass on six platforms, and one that fails on the last. Returns that."""
    cases = [{"name": f"fine/{i}", "seeds": [1, 2]} for i in range(150)] + [{"name": MARKUP}]
    write_cases(cases)
    ulpgate(f"baseline update main.json {FAULTY} --threads 6", 0)
    ulpgate(f"run ./main.json {FAULTY} --threads 1,2,3,4,5 --json first.json", 0)
    cases[-1] |= {"options": {"faulty": {"fault": "tf32_inputs"}}, "tolerance": {"atol": 2e-3}}
    write_cases(cases)
    ulpgate(f"run main.json {FAULTY} --threads 6 --json last.json", 1)
    results = json.loads(Path("last.json").read_text())
    losses = {"losses": [2.0002], "reference_losses": [2], "loss_limits": [1e-4]}
    results["results"][-1] |= losses
    Path("last.json").write_text(json.dumps(results))
    ulpgate("report first.json last.json --html report.html", 1)
    return results["results"][-1]


class PageTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        cls.addClassCleanup(folder.cleanup)
        os.chdir(folder.name)
        cls.failure = write_report()
        cls.page = Browser(CHROMIUM, Path("profile").resolve())
        cls.addClassCleanup(cls.page.close)

    def setUp(self):
        self.open("report.html")

    def open(self, file):
        self.page.open(Path(file).resolve().as_uri())

    def each(self, query, what="node.textContent"):
        nodes = f"[...document.querySelectorAll({json.dumps(query)})]"
        return self.page.value(f"{nodes}.map((node) => {what})")

    def set(self, name, value):
        event = "new Event('input', {bubbles: true})"
        key = "checked" if name == "failing" else "value"
        self.each(f"#{name}", f"(node.{key} = {json.dumps(value)}, node.dispatchEvent({event}))")

    def chosen(self):
        return self.each("#details h2")[0]

    def test_the_failure_comes_first_and_its_text_stays_text(self):
        self.assertEqual(self.page.value("document.title"), "ulpgate FAILED: 1 of 1,806 results")
        self.assertEqual(self.each("img"), [])
        self.assertEqual(self.each("#matrix tbody tr:first-child > *")[:2], [MARKUP, "1 fail"])
        self.assertEqual(self.chosen(), f"fail {MARKUP}:f32:seed=1")
        self.assertEqual(self.each("#repro"), [self.failure["repro"]])
        self.assertIn("kernel: loops", self.each("#details p")[0])
        self.assertEqual(
            self.each("#comparison tbody tr:first-child > *"), ["verdict", "pass", "fail"]
        )

    def test_charts_show_the_tolerance_indices_and_small_differences(self):
        shares = self.failure["picture"]["in_tolerance"]["map"]
        outside = sum(share > 1 for line in shares for share in line)
        self.assertTrue(0 < outside < 32)
        self.assertEqual(len(self.each("#heat-map rect.bad")), outside)
        self.assertRegex(self.each("#heat-map title")[-1], r"^y\[3,7\]: .* the tolerance \(rtol")
        self.assertEqual(self.each("#histogram h3"), ["Errors against the tolerance"])
        self.assertEqual(len(self.each("#losses circle")), 2)
        # The tolerance's two ends, the f64 run and this one.
        self.assertEqual(len(set(self.each("#loss-gaps circle", "node.cy.baseVal.value"))), 4)

    def test_it_fits_and_names_stay_in_sight(self):
        self.assertEqual(self.each("section + section", "node.scrollWidth - node.clientWidth"), [0])
        self.assertGreater(self.each("section", "(node.scrollLeft = 9999, node.scrollLeft)")[0], 0)
        self.assertEqual(self.each("#matrix tbody th", "node.getBoundingClientRect().left")[0], 0)

    def test_filters(self):
        self.assertEqual(len(self.each("#matrix tbody tr")), 100)
        self.each("#more", "node.click()")
        self.assertEqual(len(self.each("#matrix tbody tr")), 151)
        self.set("search", "FINE/14?:*=[2-3]")
        self.assertEqual(len(self.each("#matrix tbody tr")), 10)
        self.assertEqual(self.each("#verdict option")[1:], ["fail (0)", "pass (60)"])
        self.set("verdict", "fail")
        self.assertEqual(self.each("#details"), ["No result matches."])
        self.each("#clear", "node.click()")
        self.assertEqual(self.each("#count"), ["1,806 of 1,806 listed"])
        self.set("failing", True)
        self.assertEqual(len(self.each("#matrix tbody tr")), 1)

    def test_a_link_a_reload_and_back_keep_the_state(self):
        failure = self.chosen()
        self.set("search", "fine/99")
        self.each("#instances button:last-of-type", "node.click()")
        self.set("search", "")
        self.set("verdict", "pass")
        choice = "pass fine/99:f32:seed=2"
        self.assertEqual(self.chosen(), choice)
        self.page.reload()
        self.assertEqual((self.chosen(), self.each("#verdict", "node.value")), (choice, ["pass"]))
        link = self.page.value("location.href")
        self.page.back()
        self.assertEqual((self.chosen(), self.each("#verdict", "node.value")), (choice, [""]))
        self.page.back()
        self.page.back()
        self.assertEqual((self.chosen(), self.each("#search", "node.value")), (failure, [""]))
        self.page.open(link)
        self.assertEqual(self.chosen(), choice)
        self.assertEqual(len(self.each("#matrix [aria-pressed]")), 1)

    def test_keyboard(self):
        self.each("#matrix [aria-pressed]", "node.focus()")
        for _ in range(3):
            self.page.press("Tab")
        self.assertEqual(self.page.value("document.activeElement.id"), "copy")
        self.each("#matrix [aria-pressed]", "node.focus()")
        self.page.press("ArrowDown")
        self.assertEqual(self.chosen(), "pass fine/0:f32:seed=1")
        self.page.press("Tab")
        self.page.press("Enter")
        self.assertEqual(len(self.each("#matrix tbody tr")), 151)
        self.each("#instances [aria-pressed]", "node.focus()")
        self.page.press("ArrowRight")
        self.assertEqual(self.chosen(), "pass fine/0:f32:seed=2")

    def test_a_gate_gives_its_reason_and_a_clean_hunt_its_trials(self):
        write_cases([{"name": "added", "seeds": 3}])
        ulpgate(f"run main.json {FAULTY} --threads 6 --strict --html strict.html", 1)
        self.open("strict.html")
        self.assertEqual(self.each("#reason"), ["baseline new: --strict fails the run on that"])
        self.assertEqual(self.each("#baseline option")[1:], ["new (1)", "missing (301)"])
        ulpgate("hunt main.json --backend faulty --seeds 100 --html hunt.html", 0)
        self.open("hunt.html")
        self.assertIn("0 of 100 trials failed: 0% (95% interval 0% to 3.7%)", self.each("h1")[0])


unittest.main()
