/* A run's GPUs over time, and its queue. report.c says how the cells are written. */

const FIRST_LEVEL = "?".charCodeAt(0), LEVELS = 63;
const SHADES = [["idle", "Idle"], ["held", "Allocated, but not computing"], ["busy", "Computing"],
                ["shared", "Shared by several jobs"]];

function readCell(row, column) {
  const [allocated, busy, shared] = [0, 1, 2].map(
    (i) => (row.cells.charCodeAt(3 * column + i) - FIRST_LEVEL) / LEVELS);

  return {allocated, busy, shared};
}

function readShade(name) {
  const hex = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

  return [1, 3, 5].map((i) => parseInt(hex.slice(i, i + 2), 16));
}

/* One pixel for each cell, mixed from the shades by the time spent in each state. */
function paintCells(rows, nColumns) {
  const canvas = html("canvas", {width: nColumns, height: rows.length});
  const context = canvas.getContext("2d"), image = context.createImageData(nColumns, rows.length);
  const shades = SHADES.map(([name]) => readShade(name));

  rows.forEach((row, y) => {
    for (let x = 0; x < nColumns; x++) {
      const {allocated, busy, shared} = readCell(row, x);
      const alone = allocated > 0 ? 1 - shared / allocated : 0;
      const parts = [1 - allocated, (allocated - busy) * alone, busy * alone, shared];
      const mix = (channel) => parts.reduce((sum, part, i) => sum + part * shades[i][channel], 0);

      image.data.set([mix(0), mix(1), mix(2), 255], 4 * (y * nColumns + x));
    }
  });
  context.putImageData(image, 0, 0);
  return canvas;
}

function timeTicks(span_s, most) {
  const [unit_s, unit] = [[DAY_S, "d"], [HOUR_S, "h"], [60, "min"]].find(
    ([seconds]) => span_s >= 3 * seconds) || [1, "s"];
  const least = span_s / unit_s / most, power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);

  return Array.from({length: Math.floor(span_s / unit_s / step) + 1},
                    (_, i) => [i * step * unit_s, `${asNumber(i * step)} ${unit}`]);
}

function describeCell(row, column) {
  const {allocated, busy, shared} = readCell(row, column);
  const gpus = row.gpus > 1 ? `GPUs ${row.first} to ${row.first + row.gpus - 1}`
                            : `GPU ${row.first}`;
  const percent = (part) => `${Math.round(100 * part)}%`;

  return `${gpus} (${row.type}): ${percent(allocated)} allocated, ${percent(busy)} computing, ` +
         `${percent(shared)} shared`;
}

/* scale is {span_s, jobs, rowHeight}, the same for every run. */
function timelineChart(run, scale, width) {
  const left = 62, right = width - 4, gap = 4, queueHeight = 44, nColumns = run.queue.length;
  const x = (seconds) => left + (right - left) * Math.min(seconds / scale.span_s, 1);
  const box = html("div", {class: "timeline"}), tops = [];
  const chart = drawing(width, 0, `The GPUs under ${run.name}`);
  let y = 0;

  box.append(chart);
  for (const {type} of run.by_type) {
    const rows = run.rows.filter((row) => row.type === type);
    const canvas = paintCells(rows, nColumns), height = rows.length * scale.rowHeight;

    Object.assign(canvas.style, {left: `${left}px`, top: `${y}px`, height: `${height}px`,
                                 width: `${x(nColumns * run.column_s) - left}px`});
    box.append(canvas);
    chart.append(label(left - 8, y + height / 2 + 4, "end", type.slice(0, 9)));
    tops.push(...rows.map((_, i) => y + i * scale.rowHeight));
    y += Math.max(height, 10) + gap;
  }

  const bottom = y + gap + queueHeight;
  const area = (counts, opacity) => svg("path", {
    d: `M${left},${bottom}` + counts.map((count, i) =>
      `V${bottom - queueHeight * count / scale.jobs}H${x((i + 1) * run.column_s)}`).join("") +
       `V${bottom}Z`,
    style: `fill: ${run.colour}; opacity: ${opacity}`,
  });
  for (const [seconds, text] of timeTicks(scale.span_s, Math.max((right - left) / 80, 2))) {
    chart.append(line("grid", x(seconds), y, x(seconds), bottom + 4),
                 label(x(seconds), bottom + 17, "middle", text));
  }
  chart.append(line("grid", left, bottom, right, bottom),
               area(run.unfinished, 0.3), area(run.queue, 0.8),
               label(left - 8, y + gap + 9, "end", asNumber(scale.jobs)),
               label(left - 8, bottom, "end", "jobs"));
  chart.setAttribute("height", bottom + 22);
  addTip(chart, (atX, atY) => {
    const seconds = (atX - left) / (right - left) * scale.span_s;
    const column = Math.floor(seconds / run.column_s);
    const row = run.rows[tops.findIndex((top) => atY >= top && atY < top + scale.rowHeight)];

    if (column < 0 || column >= nColumns) return null;
    return [`At ${asTime(seconds)}`, ...(row ? [describeCell(row, column)] : []),
            `Unfinished jobs: ${asNumber(run.unfinished[column])}`,
            `Not yet started: ${asNumber(run.queue[column])}`];
  });
  return box;
}
