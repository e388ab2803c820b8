// The neighbourhood of a record, and the diagram of a space's types.

import { call, go, href } from "./api.js";
import { searchBox } from "./browse.js";
import { count, cut, empty, h, heading, later, muted, recordLink, row, section, show, svg, toast } from "./dom.js";
import { border, layOut } from "./layout.js";

const MOST_BOXES = 150;
const MOST_FIELDS = 10;
const LINE = 18;
const pen = document.createElement("canvas").getContext("2d");

function box(title, lines, more) {
  const widths = [title, ...lines].map((line, n) => {
    pen.font = `${n ? "12px" : "600 13px"} system-ui, sans-serif`;
    return pen.measureText(line).width;
  });
  return { title, lines, width: Math.max(...widths) + 24, height: (lines.length + 1) * LINE + 14, ...more };
}

function drawBox(each) {
  const [left, top] = [each.x - each.width / 2, each.y - each.height / 2];
  const onkeydown = (event) => [" ", "Enter"].includes(event.key) && (event.preventDefault(), each.press());
  const control = each.press && { tabindex: 0, role: "button", "aria-label": each.name, onclick: each.press, onkeydown };
  return svg(
    "g",
    { class: `box ${each.kind ?? ""}`, ...control },
    svg("rect", { x: left, y: top, width: each.width, height: each.height, rx: 8 }),
    [each.title, ...each.lines].map((line, n) =>
      svg("text", { x: left + 12, y: top + 20 + n * LINE, class: n ? "small" : "title" }, line),
    ),
  );
}

// Arrows between the same two boxes bend apart.
function drawArrows(arrows, boxes) {
  const seen = new Map();
  return arrows.map(({ from, to, label }) => {
    const [a, b] = [from, to].sort((p, q) => boxes.indexOf(p) - boxes.indexOf(q));
    const pair = `${boxes.indexOf(a)} ${boxes.indexOf(b)}`;
    const n = seen.set(pair, (seen.get(pair) ?? -1) + 1).get(pair);
    let [x, y, d] = [a.x, a.y - a.height / 2 - 30 - n * 16];
    if (a === b) {
      d = `M${x - 20} ${a.y - a.height / 2} C${x - 40} ${y - 8} ${x + 40} ${y - 8} ${x + 20} ${a.y - a.height / 2 - 3}`;
    } else {
      const bend = ((n % 2 ? 1 : -1) * Math.ceil(n / 2) * 60) / (Math.hypot(b.x - a.x, b.y - a.y) || 1);
      const pull = { x: (a.x + b.x) / 2 - (b.y - a.y) * bend, y: (a.y + b.y) / 2 + (b.x - a.x) * bend };
      const ends = [border(from, pull), border(to, pull)];
      [x, y] = ["x", "y"].map((axis) => (ends[0][axis] + ends[1][axis] + 2 * pull[axis]) / 4);
      d = `M${ends[0].x} ${ends[0].y} Q${pull.x} ${pull.y} ${ends[1].x} ${ends[1].y}`;
    }
    return [svg("path", { d, class: "arrow", "marker-end": "url(#tip)" }), svg("text", { x, y: y + 4, class: "label" }, cut(label, 24))];
  });
}

function picture(name, boxes, arrows, distance) {
  layOut(boxes, arrows, distance);
  const span = (axis, size) => {
    const start = Math.min(...boxes.map((each) => each[axis] - each[size] / 2)) - 70;
    return [start, Math.max(...boxes.map((each) => each[axis] + each[size] / 2)) + 70 - start];
  };
  const [[x, width], [y, height]] = [span("x", "width"), span("y", "height")];
  const tip = svg(
    "marker",
    { id: "tip", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 7, markerHeight: 7, orient: "auto" },
    svg("path", { d: "M0 0L8 4L0 8z" }),
  );
  const frame = { viewBox: `${x} ${y} ${width} ${height}`, width, role: "group", "aria-label": name };
  const drawing = svg("svg", frame, tip, drawArrows(arrows, boxes), boxes.map(drawBox));
  // It shrinks to fit only as far as it stays legible, and then scrolls.
  drawing.style.minWidth = `${width * 0.7}px`;
  const canvas = h("div.canvas", null, drawing);
  requestAnimationFrame(() => canvas.scrollTo((canvas.scrollWidth - canvas.clientWidth) / 2, 0));
  return canvas;
}

// A relation of more than two records is a box of its own.
function connect(links, boxOf) {
  const [hubs, arrows] = [[], []];
  for (const { type, roles } of links) {
    const ends = Object.entries(roles).map(([role, end]) => [role, boxOf(end)]).filter(([, end]) => end);
    if (ends.length === 2) {
      arrows.push({ from: ends[0][1], to: ends[1][1], label: type });
    } else if (ends.length) {
      hubs.push(box(cut(type, 28), [], { kind: "relation" }));
      arrows.push(...ends.map(([label, to]) => ({ from: hubs.at(-1), to, label })));
    }
  }
  return [hubs, arrows];
}

async function neighbourhood(ref) {
  const [records, links, expanded] = [new Map(), new Map(), new Set()];
  const view = h("div.stack");
  const expand = async (id) => {
    if (!expanded.has(id) && records.size >= MOST_BOXES) toast("The picture is full. Centre it on this record to go on.");
    else if (!expanded.has(id)) {
      const found = await call("query.graph", { ref: id, limit: 25 });
      id = found.items[0].id;
      for (const each of found.items) {
        const press = () => expand(each.id).then(focusChosen, (error) => toast(error.message, "bad"));
        const more = { press, record: each, name: `${each.label}, ${each.type}` };
        if (!records.has(each.id)) records.set(each.id, box(cut(each.label || each.id, 28), [cut(each.type, 28)], more));
      }
      for (const link of found.links) links.set(link.id, link);
      if (found.truncated) toast("Only some of its links are drawn. Its page lists them all.");
      expanded.add(id);
    }
    draw(id);
  };
  const focusChosen = () => view.querySelector(".chosen").focus();
  const draw = (id) => {
    for (const [key, each] of records) each.kind = key === id ? "chosen" : expanded.has(key) ? "" : "closed";
    const ends = [...links.values()].map(({ type, roles, source, target }) => ({ type, roles: roles ?? { source, target } }));
    const [hubs, arrows] = connect(ends, (end) => records.get(end.id));
    show(
      view,
      row(
        h("strong", null, recordLink(records.get(id).record)),
        h("a.button", { href: href("graph", { id }) }, "Centre here"),
        muted(links.size ? `${count(records.size, "record")}. Press a dashed one to expand it.` : "It has no links."),
      ),
      picture("Neighbourhood", [...records.values(), ...hubs], arrows, 135),
    );
  };
  await expand(ref);
  return view;
}

async function diagram() {
  const [types, schema] = await Promise.all([call("query.types", { limit: 60 }), call("schema.show")]);
  if (!types.items.length) return empty("No types yet", "They appear with the first record or schema.");
  const typeBox = ({ type, records, fields, declared }) => {
    const spec = declared && schema.objects[type];
    const line = (name) => (spec ? `${name}: ${spec.fields[name].type}${spec.primary_key.includes(name) ? " (key)" : ""}` : name);
    const lines = fields.slice(0, MOST_FIELDS).map((name) => cut(line(name), 36));
    if (fields.length > MOST_FIELDS) lines.push(`… ${fields.length - MOST_FIELDS} more`);
    const more = { kind: declared ? "" : "closed", name: type, press: () => go("browse", { type }) };
    return [type, box(`${cut(type, 28)} · ${records.toLocaleString()}`, lines, more)];
  };
  const boxes = new Map(types.items.map(typeBox));
  const [hubs, arrows] = connect(types.links, (type) => boxes.get(type));
  return [
    picture("Schema", [...boxes.values(), ...hubs], arrows, 160),
    types.items.some(({ declared }) => !declared) && muted("No schema declares the dashed types; they are drawn from their newest records."),
    types.next && muted(`Only ${types.items.length} of ${types.total} types are drawn.`),
  ];
}

export async function graph(here) {
  const ref = here.id ?? (here.q && (await call("search", { text: here.q, limit: 1 })).items[0]?.id);
  const finder = searchBox(here, "graph", "Find a record to draw");
  if (ref) return [heading("Graph", h("a", { href: href("graph") }, "Schema")), finder, later(() => neighbourhood(ref))];
  return [heading("Graph"), finder, here.q ? empty("Nothing matches") : section("Schema", later(diagram))];
}
