// The filters and the chosen result are in the address, and the page is drawn from that alone.
// Only a page of cases is in the document at a time, which keeps a large run quick.
const pageSize = 100;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const tones = ["faint", "good", "odd", "bad"];
const menus = {
  verdict: (result) => result.verdict,
  baseline: (result) => result.baseline,
  platform: (result) => result.platform.key,
};
const filterNames = ["search", ...Object.keys(menus), "failing"];

// An index into `tones`.
function severityOf(verdict, baseline, failing) {
  if (failing) return 3;
  if (["inconclusive", "xpass"].includes(verdict) || ["drift", "worse", "missing"].includes(baseline)) return 2;
  return verdict === "pass" ? 1 : 0;
}

const results = data.results.map(([id, number, platform, verdict, baseline, failing, details]) => {
  const source = data.cases[number];
  const severity = severityOf(verdict, baseline, failing);
  const instance = id.slice(id.indexOf(":") + 1);
  return {
    id, source, platform: data.platforms[platform], verdict, baseline, failing, details, severity, instance,
    shownId: `${source.name}:${instance}`,
    tone: tones[severity],
    label: details.unsupported ? "unsupported" : (verdict === "pass" && severity > 1) || !verdict ? baseline : verdict,
  };
}).sort((a, b) => b.severity - a.severity);

// The platforms are in the order of their worst results, so that a failure is in the first columns.
const platforms = [...new Set([...results.map((result) => result.platform), ...data.platforms])];

function tally(items, keyOf) {
  const counts = new Map();
  for (const item of items) counts.set(keyOf(item), (counts.get(keyOf(item)) ?? 0) + 1);
  return counts;
}

const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function go(changes, method = "pushState") {
  const entries = Object.entries({ ...readAddress(), ...changes }).filter(([, value]) => value);
  const address = `#${new URLSearchParams(entries)}`;
  if (address !== (location.hash || "#")) history[method](null, "", address);
  draw();
}

// A hunt may have several findings of one instance.
const twinsOf = ({ id, platform }) => results.filter((other) => other.id === id && other.platform === platform);
const addressOf = (result) => ({ result: result.id, on: result.platform.key, nth: twinsOf(result).indexOf(result) });

function namedResult({ result, on, nth }) {
  return twinsOf({ id: result, platform: platforms.find(({ key }) => key === on) })[nth ?? 0];
}

// A glob matches a whole id or name, as --filter does. Other text matches any part.
function searchTest(search) {
  const words = search.trim().toLowerCase();
  const texts = ({ id, shownId, source }) => [id, shownId, source.name, source.place];
  const holdsWords = (text) => text.toLowerCase().includes(words);
  if (!/[*?[]/.test(words)) return (result) => texts(result).some(holdsWords);
  const pattern = words.replace(/\*+|\?|\[(!?)([^\]]+)\]|[^\w]/g, (part, not, set) =>
    set ? `[${not && "^"}${set.replace(/[\\^]/g, "\\$&")}]` : part === "?" ? "." : part[0] === "*" ? ".*" : `\\${part}`);
  try {
    const glob = new RegExp(`^${pattern}$`, "i");
    return (result) => texts(result).some((text) => glob.test(text) || holdsWords(text));
  } catch {
    // Such as the range [z-a].
    return (result) => texts(result).some(holdsWords);
  }
}

// Each menu counts what the other filters let through. Returns what all of them do.
function applyFilters(state) {
  const matchesSearch = state.search ? searchTest(state.search) : () => true;
  const found = results.filter((result) => (!state.failing || result.failing) && matchesSearch(result));
  const passes = (result, except) => Object.entries(menus).every(([name, keyOf]) =>
    name === except || !state[name] || keyOf(result) === state[name]);
  for (const [name, keyOf] of Object.entries(menus)) {
    const counts = tally(found.filter((result) => passes(result, name)), keyOf);
    for (const option of [...byId(name).options].slice(1))
      option.textContent = `${option.value} (${withCommas(counts.get(option.value) ?? 0)})`;
    byId(name).value = state[name] ?? "";
  }
  if (byId("search").value !== (state.search ?? "")) byId("search").value = state.search ?? "";
  byId("failing").checked = Boolean(state.failing);
  byId("clear").disabled = !filterNames.some((name) => state[name]);
  return found.filter((result) => passes(result));
}

// A group of buttons is one stop for Tab, and the arrow keys move within it.
function choice(result, text) {
  const button = html("button", { class: result.tone, tabindex: -1 }, text);
  button.onclick = () => go(addressOf(result));
  return button;
}

function mark(group, button) {
  for (const old of group.querySelectorAll("[tabindex='0']")) {
    old.tabIndex = -1;
    old.removeAttribute("aria-pressed");
  }
  const stop = button ?? group.querySelector("button");
  if (stop) stop.tabIndex = 0;
  button?.setAttribute("aria-pressed", "true");
  button?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function moveByArrow(event) {
  const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
  if (!step || event.altKey || event.metaKey) return;
  const cell = event.target.closest("td");
  const inColumn = cell && ["ArrowUp", "ArrowDown"].includes(event.key);
  const buttons = [...event.currentTarget.querySelectorAll(
    inColumn ? `td:nth-child(${cell.cellIndex + 1}) button` : "button")];
  const next = buttons[buttons.indexOf(event.target) + step];
  event.preventDefault();
  next?.focus();
  next?.click();
}

// What is drawn for the present filters.
const view = { filters: null, selected: [], byCase: new Map(), waiting: [], platforms: [], cell: null };

function matrixRow([source, cells]) {
  return html("tr", {}, html("th", { scope: "row", title: source.place }, source.name),
    view.platforms.map((platform) => {
      const cell = cells.get(platform);
      if (!cell) return html("td");
      const counts = [...tally(cell.results, (result) => result.label)];
      cell.button = choice(cell.results[0], counts.map(([name, count]) => `${withCommas(count)} ${name}`).join(", "));
      return html("td", {}, cell.button);
    }));
}

function showMore() {
  byId("matrix").tBodies[0].append(...view.waiting.splice(0, pageSize).map(matrixRow));
  byId("more").hidden = view.waiting.length === 0;
}

function drawMatrix(state, chosenSource) {
  view.selected = applyFilters(state);
  // The results are sorted, so the worst comes first among the rows and in each cell.
  view.byCase = new Map();
  for (const result of view.selected) {
    if (!view.byCase.has(result.source)) view.byCase.set(result.source, new Map());
    const cells = view.byCase.get(result.source);
    if (!cells.has(result.platform)) cells.set(result.platform, { results: [] });
    cells.get(result.platform).results.push(result);
  }
  view.waiting = [...view.byCase];
  // A link may name a case that is many pages down.
  const place = view.waiting.findIndex(([source]) => source === chosenSource);
  if (place >= pageSize) view.waiting.splice(pageSize - 1, 0, ...view.waiting.splice(place, 1));
  view.platforms = platforms.filter(({ key }) => !state.platform || key === state.platform);
  byId("matrix").replaceChildren(html("thead", {}, html("tr", {}, html("th", {}, "case"),
    view.platforms.map(({ key, summary }) => html("th", {}, key, html("small", {}, summary))))), html("tbody"));
  showMore();
  byId("count").textContent = `${withCommas(view.selected.length)} of ${withCommas(results.length)} listed`;
}

function drawInstances(cell, chosen) {
  if (cell !== view.cell || !cell?.buttons.has(chosen)) {
    view.cell = cell;
    const shown = cell ? [...new Set([...cell.results.slice(0, pageSize), chosen])] : [];
    if (cell) cell.buttons = new Map(shown.map((result) => [result, choice(result, result.instance)]));
    const rest = (cell?.results.length ?? 0) - shown.length;
    byId("instances").replaceChildren(...cell?.buttons.values() ?? [],
      rest > 0 ? `and ${withCommas(rest)} more, which the filter can find` : "");
  }
  mark(byId("instances"), cell?.buttons.get(chosen));
}

function draw() {
  const state = readAddress();
  const named = namedResult(state);
  const filters = JSON.stringify(filterNames.map((name) => state[name]));
  const cellOf = (result) => view.byCase.get(result?.source)?.get(result.platform);
  if (filters !== view.filters || (cellOf(named) && !cellOf(named).button)) drawMatrix(state, named?.source);
  view.filters = filters;
  // A choice that a filter hides stays in the address, and comes back with its row.
  const chosen = view.selected.includes(named) ? named : view.selected[0];
  const cell = cellOf(chosen);
  mark(byId("matrix"), cell?.button);
  drawInstances(cell, chosen);
  byId("details").replaceChildren(chosen ? detailsOf(chosen, data.limit)
    : html("p", { class: "faint" }, results.length > 0 ? "No result matches." : "There is nothing to list."));
}

document.title = `ulpgate ${data.outcome}`;
filled(byId("outcome"), { class: data.outcome.startsWith("OK") ? "good" : "bad" }, [data.outcome]);
byId("note").textContent = data.note;
for (const [name, keyOf] of Object.entries(menus)) {
  for (const value of tally(results, keyOf).keys()) {
    if (value) byId(name).append(html("option", { value }));
  }
  byId(name).hidden = byId(name).length === 1;
}
byId("filters").oninput = ({ target }) => {
  const value = target.id === "failing" ? target.checked && "1" : target.value;
  // One entry in the history for a word, and not one for each letter.
  go({ [target.id]: value }, target.id === "search" && readAddress().search ? "replaceState" : "pushState");
};
byId("clear").onclick = () => {
  go(Object.fromEntries(filterNames.map((name) => [name, ""])));
  byId("search").focus();
};
byId("more").onclick = showMore;
byId("matrix").onkeydown = byId("instances").onkeydown = moveByArrow;
onpopstate = draw;
draw();
