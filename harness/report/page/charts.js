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


// A picture's errors in the unit that decided the verdict.
function scaleOf({ picture, now }, budgetLimit) {
  return picture.in_tolerance
    ? { ...picture.in_tolerance, limit: 1, name: "tolerance", unit: `the tolerance (${now.tolerance || "exact"})` }
    : { ...picture, limit: budgetLimit, name: "budget", unit: "the expected noise" };
}

// The first and the last of `count` indices that fall in one of `cells` cells.
const spanOf = (cell, cells, count) =>
  [Math.ceil(cell * count / cells), Math.ceil((cell + 1) * count / cells) - 1];

function coordinates(index, shape) {
  return shape.map((_, axis) =>
    Math.floor(index / shape.slice(axis + 1).reduce((a, b) => a * b, 1)) % shape[axis]).join(",");
}

// Blue within the limit and red beyond it, each deeper as the error grows.
function heatMap({ output, shape }, { map, limit, name, unit }) {
  const [leading, columns] = [shape.slice(0, -1), shape.at(-1) ?? 1];
  const rows = leading.reduce((a, b) => a * b, 1);
  // The results of the first release have no shape.
  const hasIndices = shape.length > 0;
  const left = leading.length > 0 ? 8 + 5.5 * coordinates(rows - 1, leading).length : 0;
  const [width, height] = [(300 - left) / (map[0]?.length ?? 1), 146 / map.length];
  const rowSpan = (row) => spanOf(row, map.length, rows).map((i) => coordinates(i, leading));
  const columnSpan = (column) => spanOf(column, map[0].length, columns);
  const place = (row, column) => [...new Set([0, 1].map((end) =>
    `${output}[${[rowSpan(row)[end], String(columnSpan(column)[end])].filter(Boolean)}]`))].join(" to ");
  const cells = map.flatMap((line, row) => line.map((error, column) => {
    const share = (typeof error === "number" ? error : Infinity) / limit;
    const depth = share > 1 ? 0.45 + Math.log10(share) / 5 : 0.12 + share / 2;
    return svg("rect", {
      x: left + column * width, y: row * height, width: width - 1, height: height - 1,
      class: share > 1 ? "bad" : "calm", opacity: Math.min(depth, 1),
    }, svg("title", {}, `${hasIndices ? `${place(row, column)}: ` : ""}${rounded(error)} times ${unit}`));
  }));
  const ticks = (count) => [...Array(count).keys()].filter((i) => i % Math.ceil(count / 4) === 0);
  const axes = hasIndices && [
    ...ticks(map.length).map((row) => label(left - 4, row * height + 8, "end", rowSpan(row)[0])),
    ...ticks(map[0].length).map((column) =>
      label(left + column * width, 158, "start", String(columnSpan(column)[0]))),
  ];
  return chart("heat-map", `Where the errors lie in ${output}${hasIndices ? ` [${shape}]` : ""}`,
    `The last axis runs across, the others down. Red is beyond the ${name}.`, [cells, axes]);
}

function histogram(ends, { histogram: counts, limit, name, unit }) {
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
  return chart("histogram", `Errors against the ${name}`,
    `Values, on a log scale, by error in units of ${unit}.`,
    [...bars, svg("polyline", { points: `${x},0 ${x},146`, class: "faint" }), label(x - 4, 9, "end", name)]);
}

// Each curve is [name, class, values]. A value that is not finite is a red dot at the top.
function curvesChart(id, title, curves) {
  const all = curves.flatMap((curve) => curve[2]);
  const finite = all.filter(Number.isFinite);
  const low = finite.reduce((a, b) => Math.min(a, b), finite[0] ?? 0);
  const high = finite.reduce((a, b) => Math.max(a, b), low);
  const iterations = Math.max(...curves.map((curve) => curve[2].length));
  const x = (i) => iterations > 1 ? 60 + 234 * i / (iterations - 1) : 177;
  const y = (value) => high > low ? 142 - 134 * (value - low) / (high - low) : 75;
  const lines = curves.map(([, tone, values]) => [
    svg("polyline", {
      class: tone,
      points: values.map((value, i) => Number.isFinite(value) ? `${x(i)},${y(value)}` : "").join(" "),
    }),
    ...values.map((value, i) => Number.isFinite(value)
      ? iterations <= 20 && svg("circle", { cx: x(i), cy: y(value), r: 3, class: tone },
        svg("title", {}, `iteration ${i + 1}: ${value}`))
      : svg("circle", { cx: x(i), cy: 4, r: 3, class: "bad" })),
  ]);
  const tick = (value) => value !== 0 && Math.abs(value) < 0.01 ? value.toExponential(1) : rounded(value);
  const legend = new Map(curves.map(([name, tone]) => [name, html("span", { class: tone }, `— ${name} `)]));
  return chart(id, title,
    [...legend.values(), finite.length < all.length && html("span", { class: "bad" }, "• not finite")],
    [...lines, ...[high, low].map((value) => label(52, y(value) + 4, "end", tick(value))),
      ...[0, iterations - 1].map((i) => label(x(i), 158, "middle", String(i + 1)))]);
}

// The curves themselves hide a difference of 2e-4, so it has a chart of its own.
function lossCharts({ now, stored, loss_limits: limits }) {
  const exact = now?.reference_losses;
  const runs = [["baseline", "odd", stored?.losses], ["now", "calm", now?.losses]].filter((curve) => curve[2]);
  if (runs.length === 0) return [];
  if (!exact) return [curvesChart("losses", "Loss by iteration", runs)];
  const gaps = runs.map(([name, tone, losses]) => [name, tone, losses.map((loss, i) => loss - exact[i])]);
  const bounds = limits ? [1, -1].map((sign) => ["tolerance", "bad", limits.map((limit) => sign * limit)]) : [];
  return [curvesChart("losses", "Loss by iteration", [...runs, ["f64", "faint", exact]]),
    curvesChart("loss-gaps", "Loss minus the f64 run's", [["f64", "faint", exact.map(() => 0)], ...bounds, ...gaps])];
}
