// A table for each type, the deleted records, and search with the reasons for its order.

import { call } from "../api.js";
import { button, check, form, submit } from "../controls.js";
import { restore } from "../deciding.js";
import { badge, code, count, cut, empty, h, heading, labelOf, muted, notes, recordLink, row, shellWord, stack, table, tabs, text, time } from "../dom.js";
import { paged } from "../loading.js";
import { go, href } from "../place.js";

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

export function searchBox(here, page = "search", placeholder = "Search this space", terms = {}) {
  const input = h("input.grow", { type: "search", name: "q", value: here.q, placeholder, "aria-label": placeholder });
  return form((data) => go(page, { ...terms, q: data.get("q").trim() }), row(input, submit("Search")));
}

export function emptySpace(here) {
  const example = code(`xm --space ${shellWord(here.space ?? "default")} node create -t note -p content="Hello"`);
  return empty("Nothing is remembered here", here.may("create") && !here.remote && ["Store a first record here, or in a terminal: ", example]);
}

function deletedRecords(here) {
  const bringBack = (record) => {
    const element = button("Restore", async () => (await restore(record)) && element.replaceWith(badge("restored", "good")));
    return h("div.actions", null, element);
  };
  const cells = (record) => [recordLink(record), record.type, time(record.updated_at), here.may("create") && bringBack(record)];
  return paged(
    "deleted",
    (cursor) => call("query.deleted", { text: here.q, limit: PAGE, cursor }),
    ({ items }) => (items.length ? table(["record", "type", "deleted", ""], items.map(cells)) : empty("No deleted records")),
  );
}

function recordsOf({ type, fields }) {
  return paged(
    "records",
    (cursor) => call("query.nodes", { type, limit: PAGE, cursor }),
    ({ items }) => (items.length ? recordTable(items, fields) : empty(`No records of type ${type}`)),
  );
}

export async function browse(here) {
  const { items: types, notices } = await call("query.types", { limit: 1000 });
  const chosen = !here.deleted && (types.find(({ type }) => type === here.type) ?? types.find((each) => each.records) ?? types[0]);
  const create = here.may("create") && h("a.button", { href: href("new", { type: chosen?.type !== "text" && chosen?.type }) }, "New record");
  const title = heading(here.space, muted(count(types.reduce((sum, each) => sum + each.records, 0), "record")), row(create));
  const entries = types.map(({ type, records }) => [[h("span", null, type), muted(records.toLocaleString())], href("browse", { type }), type === chosen?.type]);
  if (here.capability.permissions.includes("history")) entries.push([muted("Deleted"), href("browse", { deleted: "yes" }), Boolean(here.deleted)]);
  const finder = here.deleted ? searchBox(here, "browse", "Search the deleted records", { deleted: "yes" }) : searchBox(here);
  const content = stack(here.deleted ? deletedRecords(here) : chosen ? recordsOf(chosen) : emptySpace(here));
  return [title, notes({ notices }), finder, entries.length ? h("div.split", null, tabs("Types", entries, "types"), content) : content];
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
  record.archived && [" ", record.archived.reason === "promoted" ? badge("now a rule", "good") : badge(`archived: ${record.archived.reason}`, "warn")],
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
  const narrowing = { types: here.type && [here.type], filters: here.field && [[here.field, here.value ?? ""]], archived: Boolean(here.archived) };
  const fetchPage = (cursor) => call("search", { text: here.q, explain: true, limit: 20, cursor, ...narrowing });
  const input = (name, label) => h("input", { name, value: here[name], placeholder: label, "aria-label": label });
  const narrow = form(
    (data) => go("search", { q: here.q, ...Object.fromEntries(data) }),
    h("div.row.filters", null, input("type", "Only this type"), input("field", "Field, as meta.topic"), input("value", "Its value"), check("Include archived", { name: "archived", checked: Boolean(here.archived) }), submit("Filter")),
  );
  return [heading("Search"), searchBox(here), here.q && [narrow, paged("hits", fetchPage, hits)]];
}
