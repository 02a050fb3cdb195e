// The panel of the chosen result.
function reproLine(command) {
  const text = html("pre", { id: "repro" }, command);
  const button = html("button", { id: "copy" }, "Copy");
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
  "best rms error": (record) => record.best?.[""],
  "largest error": (record) => record.error?.max,
  "implementation": (record) => record.implementation,
  "arithmetic": (record) => JSON.stringify(record.arithmetic),
  "sampled values": (record) => record.samples?.join(", "),
  "accepted because": (record) => record.accepted,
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

function detailsOf(result, budgetLimit) {
  const { lines, reason, kernel, repro, now, stored, picture } = result.details;
  const facts = Object.entries(result.platform.facts).map((fact) => fact.join(" "));
  const scale = picture && scaleOf(result.details, budgetLimit);
  return html("div", {},
    html("h2", {},
      html("span", { class: result.tone }, result.label), " ", result.shownId),
    html("p", { class: "faint" }, [result.source.place, result.platform.key, kernel && `kernel: ${kernel}`,
      result.baseline && `baseline: ${result.baseline}`].filter(Boolean).join(" · ")),
    reason && html("p", { id: "reason", class: "bad" }, reason),
    lines.length > 0 && html("pre", {}, lines.join("\n")),
    repro && reproLine(repro),
    html("div", { class: "charts" },
      picture && [heatMap(picture, scale), histogram(picture.bucket_ends, scale)], lossCharts(result.details)),
    stored && comparison(stored, now),
    facts.length > 0 && [html("h3", {}, "Fingerprint"), html("small", {}, facts.join("; "))]);
}
