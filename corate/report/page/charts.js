const byId = (id) => document.getElementById(id);
const style = getComputedStyle(document.body);
const colour = (name) => style.getPropertyValue(`--${name}`).trim();

// Plotly reads tags and entities in every label, so all text from the data passes through this.
const plain = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function draw(id, traces, { xaxis, yaxis, ...layout }) {
  const axis = ({ title, ...rest } = {}) => ({
    automargin: true,
    fixedrange: true,
    zeroline: false,
    ticklabelstandoff: 4,
    gridcolor: colour("line"),
    title: { text: title, standoff: 8, font: { size: 12 } },
    ...rest,
  });
  Plotly.react(
    id,
    traces,
    {
      font: { family: style.fontFamily, size: 12, color: colour("soft") },
      margin: { l: 8, r: 12, t: 8, b: 8 },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
      hoverlabel: { align: "left", bgcolor: colour("night"), font: { color: "#fff" } },
      barcornerradius: 3,
      dragmode: false,
      xaxis: axis(xaxis),
      yaxis: axis(yaxis),
      ...layout,
    },
    { displayModeBar: false, responsive: true },
  );
}

function drawStages(now, before) {
  const stages = Object.keys(now);
  const trace = (name, seconds) => ({
    name,
    y: stages,
    x: stages.map((stage) => seconds[stage]),
    hovertemplate: `${name}: %{x:,.1f} s<extra></extra>`,
  });
  const traces = [
    { ...trace("Now", now), type: "bar", orientation: "h", marker: { color: colour("main") } },
  ];
  if (before) {
    const line = { width: 3, color: colour("warm") };
    const marker = { symbol: "line-ns", size: 14, line };
    traces.push({ ...trace("Before", before), mode: "markers", marker });
  }
  byId("stages").style.minHeight = `${80 + 17 * stages.length}px`;
  draw("stages", traces, {
    bargap: 0.4,
    xaxis: { ticksuffix: " s", rangemode: "tozero" },
    yaxis: { autorange: "reversed", dtick: 1, showgrid: false },
  });
}

const errorBars = (estimates, tone) => ({
  array: estimates.map(({ value, high }) => (high ?? value) - value),
  arrayminus: estimates.map(({ value, low }) => value - (low ?? value)),
  color: colour(tone),
  thickness: 1,
  width: 3,
});

function drawAccuracy(sides) {
  const labels = { ndcg: "nDCG", precision: "Precision", recall: "Recall", map: "MAP", hit_rate: "Hit rate" };
  const tones = { model: "main", popular: "muted", trending: "warm" };
  const traces = sides.map(({ key, label, metrics }, place) => {
    const found = Object.keys(labels).map((metric) => metrics[metric]);
    return {
      name: plain(label),
      type: "bar",
      x: Object.values(labels),
      y: found.map(({ value }) => value),
      error_y: errorBars(found, "ink"),
      marker: { color: colour(Object.hasOwn(tones, key) ? tones[key] : ["plum", "moss"][place % 2]) },
      hovertemplate: "%{fullData.name}: %{y:.3f}<extra></extra>",
    };
  });
  draw("accuracy", traces, { bargap: 0.3, bargroupgap: 0.08, xaxis: { showgrid: false } });
}

function drawLive(runs) {
  const trace = (name, key, tone) => ({
    name,
    mode: "lines+markers",
    x: runs.map(({ until }) => until),
    y: runs.map((run) => run[key].value),
    error_y: errorBars(runs.map((run) => run[key]), tone),
    line: { color: colour(tone), width: 2.5 },
    hovertemplate: `${name}: %{y:.3f}<extra></extra>`,
  });
  const tickvals = runs.length <= 8 ? runs.map(({ until }) => until) : undefined;
  draw("live", [trace("corate", "model", "main"), trace("Trending", "trending", "warm")], {
    xaxis: { type: "date", tickformat: "%-d %b", tickvals, showgrid: false },
    yaxis: { title: "nDCG", rangemode: "tozero" },
  });
}

function drawConcentration({ listed, rated }) {
  const trace = (name, curve, tone) => ({
    name,
    mode: "lines",
    x: curve.items,
    y: curve.share,
    line: { color: colour(tone), width: 2.5 },
    hovertemplate: `The top %{x:,}: %{y:.1%} of ${name.toLowerCase()}<extra></extra>`,
  });
  const traces = [trace("Places in lists", listed, "main")];
  if (rated) traces.push(trace(data.run.scale ? "Ratings" : "Histories", rated, "muted"));
  draw("concentration", traces, {
    xaxis: { type: "log", dtick: 1, title: "Number of top items" },
    yaxis: { tickformat: ".0%", range: [0, 1.03] },
  });
}

function drawHistogram(id, { all, nearest }, x, xaxis) {
  const trace = (name, y, tone) => ({
    name,
    x,
    y,
    type: "bar",
    marker: { color: colour(tone) },
    hovertemplate: `${name}: %{y:.1%}<extra></extra>`,
  });
  const traces = [trace("All neighbours", all, "main"), trace("The nearest", nearest, "warm")];
  draw(id, traces, { xaxis: { ...xaxis, showgrid: false }, yaxis: { tickformat: ".0%" } });
}

drawStages(data.run.seconds, data.previous?.seconds);
if (data.accuracy?.readable) drawAccuracy(data.accuracy.sides);
if (data.live.length) drawLive(data.live);
if (data.concentration) drawConcentration(data.concentration);
for (const [axis, { similarity, overlap }] of Object.entries(data.neighbours)) {
  const middles = similarity.all.map((_, bin) => (similarity.edges[bin] + similarity.edges[bin + 1]) / 2);
  drawHistogram(`${axis}-similarity`, similarity, middles, { title: "Similarity" });
  if (!overlap) continue;
  const ranges = overlap.all.map((_, bin) => (bin ? `${2 ** bin}–${2 ** (bin + 1) - 1}` : "1"));
  const title = axis === "user" ? "Items in common" : "Users in common";
  drawHistogram(`${axis}-overlap`, overlap, ranges, { type: "category", title });
}
