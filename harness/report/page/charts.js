// Strings become text nodes, so nothing from a results file is ever read as markup.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(2).filter(Boolean));
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const withCommas = (number) => number.toLocaleString("en-US");
const rounded = (value) => String(typeof value === "number" ? +value.toPrecision(4) : value);
const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);

function chart(id, title, caption, shapes) {
  return html("div", { id }, html("h3", {}, title),
    svg("svg", { width: 300, height: 160, role: "img", "aria-label": title }, shapes),
    html("small", {}, caption));
}

// Blue within the limit and red beyond it, each deeper as the error grows.
function heatMap({ map, output }, limit) {
  const cells = map.map((line, row) => line.map((error, column) => {
    const z = typeof error === "number" ? error : Infinity;
    const [width, height] = [300 / line.length, 160 / map.length];
    const depth = z > limit ? 0.45 + Math.log10(z / limit) / 5 : 0.12 + z / limit / 2;
    return svg("rect", {
      x: column * width, y: row * height, width: width - 1, height: height - 1,
      class: z > limit ? "bad" : "calm", opacity: Math.min(depth, 1),
    }, svg("title", {}, `${rounded(error)} times the expected noise`));
  }));
  return chart("heat-map", `Where the errors lie in ${output}`,
    "The last axis runs across, the others down. Red is beyond the budget.", cells);
}

function histogram(counts, ends, limit) {
  const width = 300 / counts.length;
  const tallest = Math.log1p(Math.max(1, ...counts));
  const firstOutside = ends.indexOf(limit) + 1;
  const brief = new Intl.NumberFormat("en-US", { notation: "compact" }).format;
  const bars = counts.map((count, i) => {
    const height = 118 * Math.log1p(count) / tallest;
    return [
      svg("rect", {
        x: i * width + 2, y: 146 - height, width: width - 4, height,
        class: i < firstOutside ? "calm" : "bad",
      }),
      count > 0 && label((i + 0.5) * width, 142 - height, "middle", brief(count)),
      i < ends.length && label((i + 1) * width, 158, "middle", brief(ends[i])),
    ];
  });
  const x = firstOutside * width;
  return chart("histogram", "Errors against the budget",
    "Values, on a log scale, by error in units of the expected noise.",
    [...bars, svg("polyline", { points: `${x},0 ${x},146`, class: "faint" }),
      label(x - 4, 9, "end", "budget")]);
}

// Each curve is [name, class, losses]. A loss that is not finite is a red dot at the top.
function lossCurves(curves) {
  const all = curves.flatMap((curve) => curve[2]);
  const finite = all.filter(Number.isFinite);
  const low = finite.reduce((a, b) => Math.min(a, b), finite[0] ?? 0);
  const high = finite.reduce((a, b) => Math.max(a, b), low);
  const iterations = Math.max(...curves.map((curve) => curve[2].length));
  const x = (i) => 50 + 246 * i / Math.max(iterations - 1, 1);
  const y = (loss) => 142 - 134 * (loss - low) / (high - low || 1);
  const lines = curves.map(([, tone, losses]) => [
    svg("polyline", {
      class: tone,
      points: losses.map((loss, i) => Number.isFinite(loss) ? `${x(i)},${y(loss)}` : "").join(" "),
    }),
    ...losses.map((loss, i) =>
      !Number.isFinite(loss) && svg("circle", { cx: x(i), cy: 4, r: 3, class: "bad" })),
  ]);
  return chart("losses", "Loss by iteration",
    curves.map(([name, tone]) => html("span", { class: tone }, `— ${name} `))
      .concat(finite.length < all.length && html("span", { class: "bad" }, "• not finite")),
    [...lines, label(44, 12, "end", rounded(high)), label(44, 145, "end", rounded(low)),
      label(50, 158, "start", "1"), label(296, 158, "end", String(iterations))]);
}
