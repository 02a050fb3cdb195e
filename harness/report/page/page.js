// Only a page of cases is in the document at a time, which keeps a large run quick.
const pageSize = 100;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const tones = ["faint", "good", "odd", "bad"];

// An index into `tones`.
function severityOf(verdict, baseline, failing) {
  if (failing) return 3;
  if (["inconclusive", "xpass"].includes(verdict) || ["drift", "worse"].includes(baseline)) return 2;
  return verdict === "pass" ? 1 : 0;
}

const results = data.results.map(([id, source, platform, verdict, baseline, failing, details]) => ({
  id, source: data.cases[source], platform: data.platforms[platform],
  verdict, baseline, failing, details, severity: severityOf(verdict, baseline, failing),
})).sort((a, b) => b.severity - a.severity);

const labelOf = ({ verdict, baseline, severity }) =>
  verdict === "pass" && severity > 1 ? baseline : verdict;

function tally(items, keyOf) {
  const counts = new Map();
  for (const item of items) counts.set(keyOf(item), (counts.get(keyOf(item)) ?? 0) + 1);
  return [...counts];
}

// A button that stays marked until another in its group is pressed.
function choice(group, result, text, action) {
  const button = html("button", { class: tones[result.severity] }, text);
  button.onclick = () => {
    byId(group).querySelector("[aria-pressed]")?.removeAttribute("aria-pressed");
    button.setAttribute("aria-pressed", "true");
    action();
  };
  return button;
}

function reproLine(command) {
  const text = html("pre", { id: "repro" }, command);
  const button = html("button", {}, "Copy");
  button.onclick = async () => {
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(command);
      button.textContent = "Copied";
    } catch {
      // There is no clipboard on a page served over plain HTTP.
      button.textContent = "Press Ctrl-C";
    }
  };
  return html("div", { class: "repro" }, text, button);
}

const recordRows = {
  "verdict": (record) => record.verdict,
  "rms error": (record) => record.error?.rms,
  "largest error": (record) => record.error?.max,
  "implementation": (record) => record.implementation,
  "arithmetic": (record) => JSON.stringify(record.arithmetic),
  "sampled values": (record) => record.samples?.join(", "),
  "output digest": (record) => record.output_digest,
};

function comparison(stored, now) {
  const rows = Object.entries(recordRows).map(([name, read]) => {
    const [before, after] = [stored, now].map((record) => String(read(record) ?? ""));
    return (before || after) && html("tr", {}, html("th", {}, name), html("td", {}, before),
      html("td", { class: before === after ? "" : "odd" }, after));
  });
  const head = html("tr", {}, ["", "baseline", "now"].map((name) => html("th", {}, name)));
  return [html("h3", {}, "Baseline against now"),
    html("table", { id: "comparison" }, html("thead", {}, head), html("tbody", {}, rows))];
}

function showResult(result) {
  const { lines, repro, now, stored, map, histogram: counts } = result.details;
  const curves = [["baseline", "odd", stored?.losses], ["now", "calm", now?.losses],
    ["f64", "faint", now?.reference_losses]].filter((curve) => curve[2]);
  const facts = Object.entries(result.platform.facts).map((fact) => fact.join(" "));
  byId("details").replaceChildren(html("div", {},
    html("h2", {}, html("span", { class: tones[result.severity] }, labelOf(result)), " ", result.id),
    html("p", { class: "faint" }, [result.source.place, result.platform.key,
      result.baseline && `baseline: ${result.baseline}`].filter(Boolean).join(" · ")),
    lines.length > 0 && html("pre", {}, lines.join("\n")),
    repro && reproLine(repro),
    html("div", { class: "charts" },
      map && [heatMap(result.details, data.limit), histogram(counts, data.bucket_ends, data.limit)],
      curves.length > 0 && lossCurves(curves)),
    stored && comparison(stored, now),
    facts.length > 0 && [html("h3", {}, "Fingerprint"), html("small", {}, facts.join("; "))]));
}

function showInstances(cell) {
  const buttons = cell.slice(0, pageSize).map((result) =>
    choice("instances", result, result.id.slice(result.id.indexOf(":") + 1), () => showResult(result)));
  const rest = cell.length - buttons.length;
  byId("instances").replaceChildren(...buttons,
    rest > 0 ? `and ${withCommas(rest)} more, which the filter can find` : "");
  buttons[0].click();
}

function matrixRow([source, cells], platforms) {
  return html("tr", {}, html("th", { scope: "row", title: source.place }, source.name),
    platforms.map((platform) => {
      const cell = cells.get(platform);
      if (!cell) return html("td");
      const text = tally(cell, labelOf).map(([name, count]) => `${withCommas(count)} ${name}`);
      return html("td", {}, choice("matrix", cell[0], text.join(", "), () => showInstances(cell)));
    }));
}

function selectedResults() {
  const [verdict, baseline, platform, search] =
    ["verdict", "baseline", "platform", "search"].map((id) => byId(id).value);
  const words = search.trim().toLowerCase();
  const failingOnly = byId("failing").checked;
  const holdsWords = ({ id, source }) =>
    [id, source.name, source.place].some((text) => text.toLowerCase().includes(words));
  return results.filter((result) => (!failingOnly || result.failing) &&
    (!verdict || result.verdict === verdict) && (!baseline || result.baseline === baseline) &&
    (!platform || result.platform.key === platform) && (!words || holdsWords(result)));
}

function showMatrix() {
  const selected = selectedResults();
  // The results are sorted, so the worst comes first among the rows and in each cell.
  const byCase = new Map();
  for (const result of selected) {
    if (!byCase.has(result.source)) byCase.set(result.source, new Map());
    const cells = byCase.get(result.source);
    if (!cells.has(result.platform)) cells.set(result.platform, []);
    cells.get(result.platform).push(result);
  }
  const waiting = [...byCase];
  const platforms = data.platforms.filter(({ key }) => ["", key].includes(byId("platform").value));
  const body = html("tbody");
  byId("matrix").replaceChildren(html("thead", {}, html("tr", {}, html("th", {}, "case"),
    platforms.map(({ key, summary }) => html("th", {}, key, html("small", {}, summary))))), body);
  byId("more").onclick = () => {
    body.append(...waiting.splice(0, pageSize).map((row) => matrixRow(row, platforms)));
    byId("more").hidden = waiting.length === 0;
  };
  byId("more").onclick();
  byId("count").textContent = `${withCommas(selected.length)} of ${withCommas(results.length)} results`;
  byId("instances").replaceChildren();
  byId("details").replaceChildren(html("p", { class: "faint" }, "No result matches."));
  if (selected.length > 0) body.querySelector(`button.${tones[selected[0].severity]}`).click();
}

function addOptions(id, keyOf) {
  for (const [value, count] of tally(results, keyOf)) {
    if (value) byId(id).append(html("option", { value }, `${value} (${withCommas(count)})`));
  }
  byId(id).hidden = byId(id).length === 1;
}

document.title = `ulpgate ${data.outcome}`;
filled(byId("outcome"), { class: data.outcome.startsWith("OK") ? "good" : "bad" }, [data.outcome]);
addOptions("verdict", (result) => result.verdict);
addOptions("baseline", (result) => result.baseline);
addOptions("platform", (result) => result.platform.key);
byId("filters").oninput = showMatrix;
showMatrix();
