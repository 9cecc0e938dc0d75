/* Elements, numbers, scales and two kinds of chart. Names are only ever appended as text. */

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);
const swatch = (colour) => html("span", {class: "swatch", style: `background: ${colour}`});
const line = (kind, x1, y1, x2, y2) => svg("line", {class: kind, x1, y1, x2, y2});
const label = (x, y, anchor, text) => svg("text", {x, y, "text-anchor": anchor}, text);
const drawing = (width, height, title) =>
  svg("svg", {width, height, role: "img", "aria-label": title});

const HOUR_S = 3600, DAY_S = 86400, YEAR_S = 365 * DAY_S;

function asNumber(value) {
  return value.toLocaleString("en", value >= 100 ? {maximumFractionDigits: 0}
                                                 : {maximumSignificantDigits: 3});
}

function asTime(seconds) {
  if (seconds < 120) return `${asNumber(seconds)} s`;
  if (seconds < 2 * HOUR_S) return `${asNumber(seconds / 60)} min`;
  if (seconds < 3 * DAY_S) return `${asNumber(seconds / HOUR_S)} h`;
  return `${asNumber(seconds / DAY_S)} d`;
}

const asPercent = (part) => `${(100 * part).toFixed(1)}%`;
const asFactor = (value) => `${asNumber(value)}×`;

const TIME_TICKS = [[1, "1 s"], [10, "10 s"], [60, "1 min"], [600, "10 min"], [HOUR_S, "1 h"],
                    [6 * HOUR_S, "6 h"], [DAY_S, "1 d"], [7 * DAY_S, "7 d"], [30 * DAY_S, "30 d"],
                    [YEAR_S, "1 y"], [10 * YEAR_S, "10 y"], [100 * YEAR_S, "100 y"]];
const FACTOR_TICKS = [1, 2, 5, 10, 30, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9].map(
  (value) => [value, `${value.toLocaleString("en", {notation: "compact"})}×`]);

/* A logarithmic axis over the values. What is below the first tick, such as 0, is drawn there. */
function logAxis(values, format, left, right) {
  const ticks = format === asTime ? TIME_TICKS : FACTOR_TICKS;
  const least = Math.min(...values);
  const first = Math.min(ticks.filter(([value]) => value <= least).length, ticks.length - 1);
  const [[low], [next]] = ticks.slice(Math.max(first - 1, 0));
  const high = Math.max(...values, next);
  const x = (value) =>
    left + (right - left) * Math.log(Math.max(value, low) / low) / Math.log(high / low);

  function draw(chart, top, bottom) {
    let last = -Infinity;

    for (const [value, text] of ticks) {
      if (value < low || value > high || x(value) - last < 44) continue;
      last = x(value);
      chart.append(line("grid", last, top, last, bottom),
                   label(last, bottom + 16, "middle", value > least && value === low ? `≤ ${text}`
                                                                                     : text));
    }
  }
  return {x, draw, valueAt: (at) => low * (high / low) ** ((at - left) / (right - left))};
}

/* describe(x, y) returns the tip's heading and rows, or null. A row is a text or [run, text]. */
function addTip(chart, describe) {
  const tip = byId("tip");

  chart.addEventListener("pointermove", (event) => {
    const box = chart.getBoundingClientRect();
    const told = describe(event.clientX - box.left, event.clientY - box.top);

    tip.hidden = !told;
    if (!told) return;
    tip.replaceChildren(html("strong", {}, told[0]), ...told.slice(1).map((row) =>
      Array.isArray(row) ? html("div", {}, swatch(row[0].colour), `${row[0].name}: ${row[1]}`)
                         : html("div", {}, row)));
    const place = (at, size, room) => Math.max(at + size + 24 > room ? at - size - 14 : at + 14, 0);
    tip.style.left = `${place(event.clientX, tip.offsetWidth, innerWidth)}px`;
    tip.style.top = `${place(event.clientY, tip.offsetHeight, innerHeight)}px`;
  });
  chart.addEventListener("pointerleave", () => { tip.hidden = true; });
}

/* A curve holds the quantiles of a measure at even steps from the least to the greatest. */
function distributionChart(runs, key, title, format, width) {
  const left = 38, right = width - 10, top = 8, bottom = 208;
  const chart = drawing(width, bottom + 22, title);
  const axis = logAxis(runs.flatMap((run) => run.curves[key]), format, left, right);
  const y = (part) => bottom - part * (bottom - top);

  for (const part of [0, 0.25, 0.5, 0.75, 1]) {
    chart.append(line("grid", left, y(part), right, y(part)),
                 label(left - 6, y(part) + 4, "end", `${100 * part}%`));
  }
  axis.draw(chart, top, bottom);
  for (const run of runs) {
    const curve = run.curves[key];
    const points = curve.map((value, i) => `${axis.x(value)},${y(i / (curve.length - 1))}`);

    chart.append(svg("polyline", {class: "curve", style: `stroke: ${run.colour}`,
                                  points: `${points.join(" ")} ${right},${top}`}));
  }

  const cursor = line("cursor", left, top, left, bottom);
  chart.append(cursor);
  addTip(chart, (x) => {
    const at = Math.min(Math.max(x, left), right), limit = axis.valueAt(at) * (1 + 1e-9);
    const share = (curve) => curve.slice(1).filter((value) => value <= limit).length /
                             (curve.length - 1);

    fill(cursor, {x1: at, x2: at}, []);
    return [`Within ${format(limit)}`,
            ...runs.map((run) => [run, `${asPercent(share(run.curves[key]))} of jobs`])];
  });
  return chart;
}

/* A row is {name, detail, points}, and a point is [run, value]. */
function dotChart(rows, title, format, width) {
  const left = 128, right = width - 12, rowHeight = 26, bottom = rows.length * rowHeight;
  const chart = drawing(width, bottom + 22, title);
  const valuesOf = (row) => row.points.map(([, value]) => value);
  const axis = logAxis(rows.flatMap(valuesOf), format, left, right);

  axis.draw(chart, 0, bottom);
  rows.forEach((row, i) => {
    const y = (i + 0.5) * rowHeight, places = valuesOf(row).map(axis.x), letters = [...row.name];

    chart.append(label(left - 14, y + 4, "end",
                       letters.length > 17 ? `${letters.slice(0, 16).join("")}…` : row.name),
                 line("cursor", Math.min(...places), y, Math.max(...places), y));
    /* Later dots are smaller, so that equal values hide none. */
    row.points.forEach(([run], k) => chart.append(svg("circle", {
      class: "dot", cx: places[k], cy: y, r: 7 - 2.5 * k / Math.max(places.length - 1, 1),
      style: `fill: ${run.colour}`,
    })));
  });
  addTip(chart, (x, y) => {
    const row = rows[Math.floor(y / rowHeight)];

    return row && [`${row.name}, ${row.detail}`,
                   ...row.points.map(([run, value]) => [run, format(value)])];
  });
  return chart;
}
