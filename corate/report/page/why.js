const NAMED_POINTS = 20;
const NAMES_IN_HOVER = 8;
const SEGMENTS_NAMED = 5;
const SIGNIFICANT = { minimumSignificantDigits: 3, maximumSignificantDigits: 3 };

const figure = (value, digits = 2) =>
  value?.toLocaleString("en", { maximumFractionDigits: digits }) ?? null;
const precise = (value) => value?.toLocaleString("en", SIGNIFICANT);
const counted = (count, noun) => `${figure(count, 0)} ${noun}${count === 1 ? "" : "s"}`;
const cut = (text, width) =>
  [...text].length > width ? `${[...text].slice(0, width - 1).join("")}…` : text;
const itemLabel = ({ id, name }) => (name === id ? id : `${name} [${id}]`);

// Strings become text nodes, so nothing from the data is ever parsed as HTML.
function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

// Each column is [heading, cell of a row, class]. One without any value is left out.
function fillTable(id, rows, columns, ifEmpty) {
  if (!rows.length) return byId(id).replaceChildren(element("p", "empty", ifEmpty));
  const used = columns.filter(([, cell]) => rows.some((row) => cell(row) != null));
  const line = (tag, content) =>
    element("tr", "", ...used.map((column) => element(tag, column[2] ?? "", content(column) ?? "")));
  const body = rows.map((row) => line("td", ([, cell]) => cell(row)));
  const head = line("th", ([heading]) => heading);
  byId(id).replaceChildren(element("table", rows[0].rank ? "ranked" : "", head, ...body));
}

function offer(id, choices, label, show) {
  const select = byId(id);
  select.replaceChildren(...choices.map((choice) => new Option(label(choice))));
  select.onchange = () => show(choices[select.selectedIndex]);
  select.onchange();
}

// Points are {name, x, y}. Those in one place become one larger marker.
function drawRatings(id, points, across, up, { named }) {
  const places = new Map();
  for (const { name, x, y } of points) {
    const key = `${x} ${y}`;
    if (!places.has(key)) places.set(key, { x, y, names: [] });
    places.get(key).names.push(name);
  }
  const spots = [...places.values()];
  const listed = (names, most, width) =>
    names
      .slice(0, most)
      .map((name) => plain(cut(name, width)))
      .concat(names.length > most ? [`and ${names.length - most} more`] : [])
      .join("<br>");
  const [low, high] = data.run.scale;
  // Names need room, so their plot closes in on the points.
  const axis = (title, values) => {
    const shown = named && values.length ? values : [low, high, ...values];
    const [least, greatest] = [Math.min(...shown), Math.max(...shown)];
    const room = (greatest - least || 1) * (named ? 0.2 : 0.07);
    return { title: plain(cut(title, 36)), range: [least - room, greatest + room] };
  };
  const most = Math.max(4, ...spots.map(({ names }) => names.length));
  const columns = [...new Set(spots.map(({ x }) => x))].sort((a, b) => a - b);
  const trace = {
    mode: named && spots.length <= NAMED_POINTS ? "markers+text" : "markers",
    x: spots.map(({ x }) => x),
    y: spots.map(({ y }) => y),
    text: named ? spots.map(({ names }) => listed(names, names.length > 2 ? 1 : 2, 18)) : undefined,
    // Columns take turns, so that the names in a row miss each other.
    textposition: spots.map(({ x }) => (columns.indexOf(x) % 2 ? "bottom center" : "top center")),
    textfont: { color: colour("ink"), size: 11 },
    cliponaxis: false,
    hovertext: spots.map(({ names }) => listed(names, NAMES_IN_HOVER, 40)),
    hoverinfo: "text",
    marker: {
      color: colour("main"),
      opacity: 0.8,
      size: spots.map(({ names }) => Math.max(7, 22 * Math.sqrt(names.length / most))),
    },
  };
  const line = { color: colour("muted"), width: 1, dash: "dot" };
  const agreement = { type: "line", layer: "below", x0: low, y0: low, x1: high, y1: high, line };
  const shapes = named ? [] : [agreement];
  draw(id, [trace], { xaxis: axis(across, trace.x), yaxis: axis(up, trace.y), shapes });
}

const rankedColumns = (heading, name) => [
  ["#", (row) => row.rank],
  [heading, name],
  ["Score", (row) => precise(row.score), "number"],
];

// A part that only some users or items have. Its table has the part's id, and "-list".
function fillPart(id, rows, columns) {
  byId(id).hidden = !rows.length;
  fillTable(`${id}-list`, rows, columns, "");
}

function describeHistory(count, mean, noun) {
  if (mean !== null) return `${counted(count, "rating")}, mean ${mean.toFixed(2)}.`;
  return `${counted(count, data.run.scale ? "rating" : noun)}.`;
}

function showUser(user) {
  const withReasons = (row) =>
    element("div", "", element("bdi", "", row.item), element("span", "note", row.why));
  const listColumns = [
    ...rankedColumns("Item", withReasons),
    ["Predicted", (row) => row.predicted_rating?.toFixed(2), "number"],
  ];
  fillTable("list", user.list, listColumns, "This user has no list.");
  fillPart("again", user.again, rankedColumns("Item", (row) => row.item));

  const part = data.run.scale ? "highest" : "first";
  byId("history-note").textContent =
    describeHistory(user.ratings, user.mean_rating, "item") +
    (data.run.has_history && user.history.length < user.ratings ? ` These are the ${part} ${user.history.length}.` : "");
  const historyColumns = [
    ["Item", (row) => row.item],
    ["Rating", (row) => figure(row.rating), "number"],
  ];
  const none = data.run.has_history ? "Nothing is known of this user." : "output.history is off.";
  fillTable("history", user.history, historyColumns, none);

  if (!byId("beside")) return;
  byId("beside").hidden = !user.neighbours.length;
  byId("alone").hidden = !byId("beside").hidden;
  if (user.neighbours.length) {
    offer("neighbour", user.neighbours, (row) => row.neighbour, (row) => showNeighbour(user, row));
  }
}

function showNeighbour({ user }, { neighbour, similarity, overlap, shared }) {
  byId("shared-note").textContent =
    `Similarity ${precise(similarity)}, with ${counted(overlap, "item")} in common.` +
    (data.run.has_history && shared.length < overlap ? ` This is a sample of ${shared.length}.` : "");
  if (!data.run.scale || !data.run.has_history) return fillTable("shared", shared, [["Both have", (row) => row.item]], "");
  const points = shared.map(({ item, rating, theirs }) => ({ name: item, x: rating, y: theirs }));
  drawRatings("shared", points, `Ratings by ${user}`, `Ratings by ${neighbour}`, { named: false });
}

function describeItem({ id, ratings, mean, again, has_audience, audience }) {
  const places = (data.segments?.entries ?? []).flatMap(({ name, popular }) =>
    popular.filter((row) => row.item === id).map(({ rank }) => `#${rank} in ${name}`),
  );
  const more = places.length > SEGMENTS_NAMED ? ` and ${places.length - SEGMENTS_NAMED} more` : "";
  return [
    describeHistory(ratings, mean, "user"),
    again && `In ${precise(100 * again)}% of the lists to buy again.`,
    places.length && `Popular by segment: ${places.slice(0, SEGMENTS_NAMED).join(", ")}${more}.`,
    has_audience && !audience.length && "It has an audience, which --include-users shows.",
  ].filter(Boolean).join(" ");
}

function showItem(item) {
  byId("item-note").textContent = item ? describeItem(item) : "";
  const columns = rankedColumns("Item", (row) => row.name);
  const shared = ["Shared", (row) => figure(row.overlap), "number"];
  const baskets = ["Baskets", (row) => figure(row.baskets), "number"];
  const none = item ? "No item is similar to it." : "No item on this page matches.";
  fillTable("similar", item?.similar ?? [], [...columns, shared], none);
  fillPart("together", item?.together ?? [], [...columns, baskets]);
  fillPart("audience", item?.audience ?? [], rankedColumns("User", (row) => row.user));
}

function showSegment({ popular }) {
  fillTable("popular", popular, rankedColumns("Item", (row) => row.name), "There are none to show.");
}

function offerItems() {
  const wanted = byId("item-search").value.trim().toLowerCase();
  const matches = data.items.entries.filter((item) => itemLabel(item).toLowerCase().includes(wanted));
  offer("item", matches, itemLabel, showItem);
}

function showPlane() {
  const [across, up] = ["across", "up"].map((id) => data.ratings.items[byId(id).selectedIndex]);
  const heights = new Map(up.ratings);
  const points = across.ratings
    .filter(([user]) => heights.has(user))
    .map(([user, x]) => ({ name: data.ratings.users[user], x, y: heights.get(user) }));
  byId("plane-note").textContent = `${counted(points.length, "user")} rated both.`;
  drawRatings("plane", points, across.name, up.name, { named: true });
}

if (data.users?.length) offer("user", data.users, (row) => row.user, showUser);
if (data.items?.entries.length) {
  byId("item-search").oninput = offerItems;
  offerItems();
}
if (data.segments?.entries.length) {
  offer("segment", data.segments.entries, (row) => row.name, showSegment);
}
if (data.ratings) {
  ["across", "up"].forEach((id, selectedIndex) => {
    byId(id).append(...data.ratings.items.map((item) => new Option(itemLabel(item))));
    Object.assign(byId(id), { selectedIndex, onchange: showPlane });
  });
  showPlane();
}
