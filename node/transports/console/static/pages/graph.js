// The neighbourhood of a record, and the diagram of a space's types.

import { call } from "../api.js";
import { searchBox } from "./browse.js";
import { picture } from "../canvas.js";
import { button, choice } from "../controls.js";
import { count, cut, empty, h, heading, muted, note, recordLink, row, show, stack } from "../dom.js";
import { later } from "../loading.js";
import { go, href } from "../place.js";

const MOST_RECORDS = 500;
const MOST_BOXES = 1000;
const MOST_FIELDS = 10;
const DEPTHS = [1, 2, 3, 10].map((n) => [String(n), `Within ${count(n, "link")}`]);

const content = (title, lines) => [h("strong", null, title), lines.map((line) => h("small", null, line))];
const box = (title, lines, kind, press) => ({ element: button(content(title, lines), press, `box.${kind}`) });

// A relation of more than two records is a box of its own.
function connect(links, boxOf, room) {
  const [hubs, arrows] = [[], []];
  for (const { type, roles } of links) {
    const ends = Object.entries(roles).map(([role, end]) => [role, boxOf(end)]).filter(([, end]) => end);
    if (ends.length === 2 || (ends.length > 2 && hubs.length >= room)) {
      arrows.push(...ends.slice(1).map(([, to]) => ({ from: ends[0][1], to, label: type })));
    } else if (ends.length > 2) {
      hubs.push({ element: h("span.box.relation", null, type) });
      arrows.push(...ends.map(([label, to]) => ({ from: hubs.at(-1), to, label })));
    }
  }
  return [hubs, arrows];
}

async function neighbourhood(ref, depth) {
  const [records, links, expanded] = [new Map(), new Map(), new Set()];
  const view = stack();
  let isCut = false;
  const expand = async (ref, depth) => {
    const found = await call("query.graph", { ref, depth, limit: MOST_RECORDS });
    for (const each of found.items) if (records.size < MOST_RECORDS) records.set(each.id, each);
    for (const link of found.links) links.set(link.id, link);
    isCut ||= found.truncated || found.items.some(({ id }) => !records.has(id));
    expanded.add(found.items[0].id);
    await draw(found.items[0]);
  };
  const draw = async (chosen) => {
    const kind = (id) => (id === chosen.id ? "chosen" : expanded.has(id) ? "open" : "closed");
    const press = (id) => () => expand(id, 1).then(() => view.querySelector(".chosen").focus({ preventScroll: true }));
    const boxes = new Map([...records].map(([id, each]) => [id, box(each.label || id, [each.type], kind(id), press(id))]));
    const ends = [...links.values()].map(({ type, roles, source, target }) => ({ type, roles: roles ?? { source, target } }));
    const [hubs, arrows] = connect(ends, (end) => boxes.get(end?.id), MOST_BOXES - boxes.size);
    const drawn = await picture("Neighbourhood", [...boxes.values(), ...hubs], arrows, boxes.get(chosen.id));
    const kinds = [...new Set(ends.map(({ type }) => type))].join(", ");
    const onchange = (event) => go("graph", { id: chosen.id, depth: event.target.value });
    show(
      view,
      row(
        h("strong", null, recordLink(chosen)),
        h("a.button", { href: href("graph", { id: chosen.id }) }, "Centre here"),
        choice({ "aria-label": "How far", onchange }, DEPTHS, String(depth)),
        muted(links.size ? `${count(records.size, "record")}, linked by ${cut(kinds, 60)}. Press a dashed one to add its links.` : "It has no links."),
      ),
      isCut && note(`Only the nearest ${MOST_RECORDS} records are drawn. A record's page lists all its links.`),
      drawn,
    );
  };
  await expand(ref, depth);
  return view;
}

async function diagram() {
  const [types, schema] = await Promise.all([call("query.types", { limit: 200 }), call("schema.show")]);
  if (!types.items.length) return empty("No types yet", "They appear with the first record or schema.");
  const typeBox = ({ type, records, fields, declared }) => {
    const spec = declared && schema.objects[type];
    const line = (name) => (spec ? `${name}: ${spec.fields[name].type}${spec.primary_key.includes(name) ? " (key)" : ""}` : name);
    const lines = fields.slice(0, MOST_FIELDS).map(line);
    if (fields.length > MOST_FIELDS) lines.push(`… ${fields.length - MOST_FIELDS} more`);
    return [type, box(`${type} · ${records.toLocaleString()}`, lines, declared ? "open" : "closed", () => go("browse", { type }))];
  };
  const boxes = new Map(types.items.map(typeBox));
  const [hubs, arrows] = connect(types.links, (type) => boxes.get(type), MOST_BOXES - boxes.size);
  return [
    row(
      h("strong", null, "The types of this space"),
      types.items.some(({ declared }) => !declared) && muted("No schema declares the dashed ones."),
      types.next && muted(`Only ${types.items.length} of ${types.total} are drawn.`),
    ),
    await picture("Schema", [...boxes.values(), ...hubs], arrows),
  ];
}

export async function graph(here) {
  const ref = here.id ?? (here.q && (await call("search", { text: here.q, limit: 1 })).items[0]?.id);
  const title = heading("Graph", ref && h("a", { href: href("graph") }, "Schema"), searchBox(here, "graph", "Find a record to draw"));
  if (ref) return [title, later(() => neighbourhood(ref, Number(here.depth) || 1))];
  return [title, here.q ? empty("Nothing matches") : later(diagram)];
}
