/* Lays the report out. The charts are drawn again when the width or the colour scheme changes. */

const COLOURS = ["#d1495b", "#c9a100", "#1b9e77", "#9b6bd3", "#00a6c8", "#e76fb0", "#8a6a4a",
                 "#7a869a", "#7cb518", "#f2711c", "#5b5f97", "#a4243b"];
const LESS = -1, MORE = 1;
/* The label, the key, the format, which way is better, and whether it belongs to the row above. */
const FIGURES = [
  ["Completion, mean", "mean_jct_s", asTime, LESS],
  ["median", "p50_jct_s", asTime, LESS, true],
  ["99th percentile", "p99_jct_s", asTime, LESS, true],
  ["Waiting, mean", "mean_wait_s", asTime, LESS],
  ["99th percentile", "p99_wait_s", asTime, LESS, true],
  ["Slowdown, mean", "mean_slowdown", asFactor, LESS],
  ["99th percentile", "p99_slowdown", asFactor, LESS, true],
  ["Makespan", "makespan_s", asTime, LESS],
  ["GPUs allocated", "utilisation", asPercent, 0],
  ["really busy", "busy_utilisation", asPercent, 0, true],
  ["Overloaded GPU time", "overloaded_gpu_s", asTime, 0],
  ["Fairness to users (Jain)", "jain_index", (value) => value.toFixed(2), MORE],
  ["Energy, kWh", "energy_kwh", asNumber, LESS],
  ["Moves", "moves", asNumber, 0],
  ["GPU time that they took", "moving_gpu_s", asTime, 0, true],
  ["Prediction error, median", "p50_prediction_error", asPercent, LESS],
];
const HEADLINES = [
  ["Mean completion", "mean_jct_s", asTime],
  ["Mean wait", "mean_wait_s", asTime],
  ["Completion, 99th percentile", "p99_jct_s", asTime],
  ["Energy", "energy_kwh", (value) => `${asNumber(value)} kWh`],
];
const MEASURES = [["Completion", "jct_s", asTime], ["Waiting", "wait_s", asTime],
                  ["Slowdown", "slowdown", asFactor]];
const STATISTICS = [["mean", "mean"], ["99th percentile", "p99"]];

const {workloads, sentences, runs} = JSON.parse(byId("data").textContent);
/* The headlines are about the last run of fairslice, against the first few others. */
const subject = runs.filter((run) => run.policy === "fairslice").pop() || runs[runs.length - 1];
const baselines = runs.filter((run) => run !== subject).slice(0, 3);

const isFootnote = (sentence) => sentence.startsWith("* ");

function nameRuns() {
  let nOthers = 0;

  for (const run of runs) {
    const cluster = run.cluster.replace(/^\d+$/, "$& GPUs");

    run.name = workloads.length > 1 ? `${run.policy} on ${cluster}` : run.policy;
    run.colour = run === subject ? "var(--own)" : COLOURS[nOthers++ % COLOURS.length];
  }
}

/* Returns the class and the words for a value of which less is better. */
function compare(value, other) {
  if (Math.abs(value - other) <= 0.005 * other) return ["", "the same"];
  if (value === 0 || other === 0) return value < other ? ["good", "less"] : ["bad", "more"];

  const factor = Math.max(value / other, other / value);
  const amount = factor >= 2 ? `${Number(factor.toPrecision(2)).toLocaleString("en")} times`
                             : `${Math.round(100 * Math.abs(value / other - 1))}%`;
  return value < other ? ["good", `${amount} less`] : ["bad", `${amount} more`];
}

function showHeadlines() {
  const others = runs.length > 2 ? `${runs.length - 1} other runs` : baselines[0]?.name;

  byId("title").textContent = `These jobs under ${subject.name}` +
                              (others ? `, beside ${others}` : "");
  byId("lead").textContent = workloads.join("\n");
  for (const [title, key, format] of HEADLINES) {
    const card = html("div", {class: "panel"}, html("p", {}, title),
                      html("strong", {}, format(subject[key])));

    for (const baseline of baselines) {
      const [kind, words] = compare(subject[key], baseline[key]);

      card.append(html("p", {title: format(baseline[key])}, html("span", {class: kind}, words),
                       `${kind ? " than" : " as"} ${baseline.name}`));
    }
    byId("cards").append(card);
  }
}

function figureRow([title, key, format, better, isMinor]) {
  const values = runs.map((run) => run[key]).filter((value) => value !== null);
  const most = Math.max(...values), best = format(better === MORE ? most : Math.min(...values));
  const hasBest = better && values.some((value) => format(value) !== best);

  return html("tr", {}, html("th", {scope: "row", class: isMinor ? "minor" : ""}, title),
              ...runs.map((run) => {
    const text = run[key] === null ? "–" : format(run[key]);
    const style = `width: ${100 * run[key] / most || 0}%; background: ${run.colour}`;

    return html("td", {class: hasBest && text === best ? "best" : ""},
                html("div", {}, html("span", {class: "value"}, text),
                     html("div", {class: "track"}, html("div", {class: "bar", style}))));
  }));
}

function showFigures() {
  const heading = (run) => html("th", {scope: "col", title: run.summary}, swatch(run.colour),
                                run.name + (run.knows ? "*" : ""));

  byId("figures").append(html("thead", {}, html("tr", {}, html("td", {}), ...runs.map(heading))),
                         html("tbody", {}, ...FIGURES.map(figureRow)));
  byId("privileges").textContent = sentences.filter(isFootnote).join("\n");
}

function showKeys() {
  const entry = (colour, text) => html("span", {}, swatch(colour), text);

  byId("shades").append(...SHADES.map(([name, text]) => entry(`var(--${name})`, text)));
  for (const legend of document.querySelectorAll(".legend.runs"))
    legend.append(...runs.map((run) => entry(run.colour, run.name)));
  for (const [title, key] of MEASURES) {
    byId("measure").append(...STATISTICS.map(([name, prefix]) =>
      html("option", {value: `${prefix}_${key}`}, `${title}, ${name}`)));
  }
  byId("assumptions").append(...sentences.filter((sentence) => !isFootnote(sentence))
                                         .map((sentence) => html("li", {}, sentence)));
}

function innerWidthOf(panel) {
  const style = getComputedStyle(panel);

  return panel.clientWidth - parseFloat(style.paddingLeft) - parseFloat(style.paddingRight);
}

/* A part is [title, draw(width)]. Every panel is placed before any is measured. */
function drawPanels(id, parts) {
  const panels = parts.map(([title]) => html("div", {class: "panel"}, html("h3", {}, title)));

  byId(id).replaceChildren(...panels);
  parts.forEach(([, draw], i) => panels[i].append(draw(innerWidthOf(panels[i]))));
}

function drawTimelines() {
  const panel = byId("timelines"), nRows = Math.max(...runs.map((run) => run.rows.length));
  const scale = {
    span_s: Math.max(...runs.map((run) => run.makespan_s)),
    jobs: Math.ceil(Math.max(1, ...runs.map((run) => Math.max(...run.unfinished)))),
    rowHeight: Math.max(3, Math.min(18, Math.floor(160 / nRows))),
  };

  panel.replaceChildren(...runs.flatMap((run) => [
    html("h3", {}, swatch(run.colour), run.name, html("small", {}, run.summary)),
    timelineChart(run, scale, innerWidthOf(panel)),
  ]));
}

function groupRows(list, nameOf, key) {
  return subject[list].map((group) => ({
    name: nameOf(group),
    detail: `${asNumber(group.jobs)} job${group.jobs === 1 ? "" : "s"}`,
    points: runs.flatMap((run) => run[list].filter((other) => nameOf(other) === nameOf(group))
                                           .map((other) => [run, other[key]])),
  }));
}

function drawGroups() {
  const key = byId("measure").value, format = key.endsWith("_s") ? asTime : asFactor;
  const nameSize = ({min_gpus, max_gpus}) =>
    max_gpus === 1 ? "1 GPU" : `${min_gpus < max_gpus ? `${min_gpus}–` : ""}${max_gpus} GPUs`;
  const nShown = subject.by_user.length;
  const byUser = nShown < subject.users
    ? `By user: the ${nShown} of ${asNumber(subject.users)} with the most work` : "By user";

  drawPanels("groups", [["By job size", "by_size", nameSize],
                        [byUser, "by_user", (group) => group.user]].map(([title, list, nameOf]) =>
    [title, (width) => dotChart(groupRows(list, nameOf, key), title, format, width)]));
}

function drawCharts() {
  drawTimelines();
  drawPanels("distributions", MEASURES.map(([title, key, format]) =>
    [title, (width) => distributionChart(runs, key, title, format, width)]));
  drawGroups();
}

nameRuns();
showHeadlines();
showFigures();
showKeys();
drawCharts();
byId("measure").addEventListener("change", drawGroups);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);

let drawnWidth = document.body.clientWidth;
new ResizeObserver(() => {
  if (drawnWidth !== document.body.clientWidth) drawCharts();
  drawnWidth = document.body.clientWidth;
}).observe(document.body);
