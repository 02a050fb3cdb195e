"""browser_test.py ULPGATE opens a report in headless Chromium and uses it."""

import html
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ULPGATE = sys.argv[1]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or sys.exit(77)
MARKUP = '</script><!--<img src=x onerror="document.title=1">&amp; {data}'

# It runs after the page's own script, and leaves what it saw as the body's text.
USER = """<script>
const all = (query) => [...document.querySelectorAll(query)];
const texts = (query) => all(query).map((node) => node.textContent);
function set(id, key, value) {
  document.getElementById(id)[key] = value;
  document.getElementById(id).dispatchEvent(new Event("input", {bubbles: true}));
}
const seen = {title: document.title, images: all("img").length, repro: texts("#repro")[0]};
seen.first = texts("#matrix tbody tr:first-child > *");
seen.drawn = ["#heat-map rect.bad", "#histogram rect", "#losses polyline"].map((q) => all(q).length);
seen.comparison = texts("#comparison tbody tr:first-child > *");
seen.rows = [all("#matrix tbody tr").length];
all("#more")[0].click();
seen.rows.push(all("#matrix tbody tr").length);
set("failing", "checked", true);
seen.rows.push(all("#matrix tbody tr").length);
set("failing", "checked", false);
set("search", "value", "FINE/149:");
seen.found = texts("#details h2");
set("verdict", "value", "fail");
seen.nothing = texts("#details");
document.body.textContent = JSON.stringify(seen);
</script>"""


def ulpgate(command, status):
    done = subprocess.run([ULPGATE, *command.split()], capture_output=True, text=True, check=False)
    assert done.returncode == status, done


def write_report():
    """Of a failure that has a baseline and loss curves, and 150 passes. Returns the failure."""
    inputs = {"a": {"shape": [4, 64]}, "b": {"shape": [64, 8]}}
    names = [f"fine/{i}" for i in range(150)] + [MARKUP]
    cases = [{"name": name, "op": "matmul", "inputs": inputs} for name in names]
    Path("main.json").write_text(json.dumps({"format": 1, "cases": cases}))
    ulpgate("baseline update main.json --backend faulty --baselines stored", 0)
    cases[-1]["options"] = {"faulty": {"fault": "tf32_inputs"}}
    Path("main.json").write_text(json.dumps({"format": 1, "cases": cases}))
    ulpgate("run main.json --backend faulty --baselines stored --json results.json", 1)
    results = json.loads(Path("results.json").read_text())
    results["results"][-1] |= {"losses": [2, 1.5, "nan"], "reference_losses": [2, 1.4, 1]}
    Path("results.json").write_text(json.dumps(results))
    ulpgate("report results.json --html report.html", 1)
    return results["results"][-1]


def use_page(page):
    page.write_text(page.read_text().replace("</body>", USER + "</body>"))
    flags = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--disable-quic"]
    flags += [f"--user-data-dir={page.parent}/profile"] + ["--no-sandbox"] * (os.geteuid() == 0)
    command = [CHROMIUM, *flags, "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    failure = write_report()
    seen = use_page(Path(folder, "report.html"))

outside = sum(z > 10 for line in failure["picture"]["map"] for z in line)
assert outside > 0
assert seen == {
    "title": "ulpgate FAILED: 1 of 151 results",
    "images": 0,
    "repro": failure["repro"],
    "first": [MARKUP, "1 fail"],
    "drawn": [outside, 10, 2],
    "comparison": ["verdict", "pass", "fail"],
    "rows": [100, 151, 1],
    "found": ["pass fine/149:f32:seed=1"],
    "nothing": ["No result matches."],
}, seen
