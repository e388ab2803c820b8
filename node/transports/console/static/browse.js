// A table for each type, and search with the reasons for its order.

import { call, go, href } from "./api.js";
import { badge, count, cut, empty, form, h, heading, labelOf, muted, notes, paged, recordLink, row } from "./dom.js";
import { submit, table, text, time } from "./dom.js";

const PAGE = 50;
const COLUMNS = 8;
const SIGNALS = {
  keywords: "shares words with the search",
  identifiers: "holds an exact identifier",
  meaning: "is close in meaning",
  entities: "has a name that the search mentions",
  time: "is from the period that the search names",
  links: "is linked to a good match",
  neighbours: "by the other side of its exchange",
  speaker: "was said by the assistant",
  standing: "is a lasting preference or constraint",
  trust: "by its source and feedback",
  fading: "is an episode that has aged",
  rerank: "its place with the reranker",
};

export function searchBox(here, page = "search", placeholder = "Search this space") {
  const input = h("input.grow", { type: "search", name: "q", value: here.q, placeholder, "aria-label": placeholder, required: true });
  return form((data) => go(page, { q: data.get("q") }), row(input, submit("Search")));
}

export async function browse(here) {
  const { items: types, notices } = await call("query.types", { limit: 1000 });
  const title = heading(here.space, muted(count(types.reduce((sum, each) => sum + each.records, 0), "record")));
  if (!types.length) {
    const example = h("code", null, 'xm node create -t note -p content="Hello"');
    return [title, empty("Nothing is remembered here", !here.preview && ["Store a first record: ", example])];
  }
  const chosen = types.find(({ type }) => type === here.type) ?? types.find((each) => each.records) ?? types[0];
  const entry = ({ type, records }) =>
    h(
      "a",
      { href: href("browse", { type }), "aria-current": type === chosen.type && "page" },
      h("span", null, type),
      muted(records.toLocaleString()),
    );
  const records = paged(
    (cursor) => call("query.nodes", { type: chosen.type, limit: PAGE, cursor }),
    ({ items }) => (items.length ? recordTable(items, chosen.fields) : empty(`No records of type ${chosen.type}`)),
  );
  const list = h("nav.types", { "aria-label": "Types" }, types.map(entry));
  return [title, notes({ notices }), searchBox(here), h("div.split", null, list, records)];
}

function recordTable(records, fields) {
  const used = new Set(records.flatMap((record) => Object.keys(record.properties)));
  const names = [...new Set(["name", "title", ...fields, ...used])].filter((name) => used.has(name)).slice(0, COLUMNS);
  const cells = (record) => {
    const values = new Map(Object.entries(record.properties));
    const [first, ...rest] = names.map((name) => cut(text(values.get(name)), 140));
    return [[recordLink({ id: record.id, label: first || record.id }), statusBadges(record)], ...rest, time(record.updated_at)];
  };
  return table([names[0] ?? "id", ...names.slice(1), "updated"], records.map(cells));
}

export const statusBadges = (record) => [
  record.archived && [" ", badge(`archived: ${record.archived.reason}`, "warn")],
  record.superseded && [" ", badge("superseded", "warn")],
];

export function recordCard(record, ...more) {
  const label = labelOf(record);
  const values = Object.entries(record.properties).filter(([, value]) => value !== label);
  return h(
    "article.card",
    null,
    h("p", null, h("strong", null, recordLink(record)), " ", badge(record.type), statusBadges(record), " ", muted(time(record.at))),
    values.length > 0 && h("p.values", null, values.slice(0, 12).map(([name, value]) => h("span", null, muted(`${name} `), cut(text(value), 300)))),
    more,
  );
}

function reasons(explain) {
  const signals = Object.entries(explain).filter(([, value]) => Math.abs(value) >= 0.005);
  const signal = ([name, value]) =>
    h(
      "span.signal",
      { title: SIGNALS[name] },
      name,
      name !== "rerank" && h(value < 0 ? "meter.against" : "meter", { value: Math.abs(value), max: 1, "aria-hidden": "true" }),
      name === "rerank" ? ` #${value}` : `${value > 0 ? "+" : ""}${value.toFixed(2)}`,
    );
  return row(signals.sort((a, b) => b[1] - a[1]).map(signal));
}

// A card cuts long values short, and the match may lie beyond the cut.
const passage = (hit) =>
  hit.file
    ? h("blockquote.text", null, `${[hit.file, hit.heading].filter(Boolean).join(" > ")}\n${hit.passage}`)
    : Object.values(hit.properties).some((value) => text(value).length > 300) && h("blockquote.text", null, hit.passage);

export function search(here) {
  const hits = ({ items, total, mode }) =>
    items.length
      ? [
          muted(`${count(total, "result")}, by ${mode === "hybrid" ? "words and meaning" : "words"}`),
          items.map((hit) => recordCard(hit, passage(hit), reasons(hit.explain))),
        ]
      : empty("Nothing matches", "Try fewer or other words.");
  const narrowing = { types: here.type && [here.type], filters: here.field && [[here.field, here.value ?? ""]] };
  const fetchPage = (cursor) => call("search", { text: here.q, explain: true, limit: 20, cursor, ...narrowing });
  const input = (name, label) => h("input", { name, value: here[name], placeholder: label, "aria-label": label });
  const narrow = form(
    (data) => go("search", { q: here.q, ...Object.fromEntries(data) }),
    row(input("type", "Only this type"), input("field", "Field, as meta.topic"), input("value", "Its value"), submit("Filter")),
  );
  return [heading("Search"), searchBox(here), here.q && [narrow, paged(fetchPage, hits)]];
}
