// Elements, and the parts that every page shows. Text only ever becomes a text node.

import { href } from "./place.js";

const nodes = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

// h("a.quiet", {href}, "text")
export function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = fill(document.createElement(name), attributes, children);
  element.classList.add(...classes);
  return element;
}

export const svg = (name, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

export const show = (element, ...children) => element.replaceChildren(...nodes(children));

export const text = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));
export const cut = (value, most) => (value.length > most ? `${value.slice(0, most - 1)}…` : value);
export const count = (n, noun, nouns = `${noun}s`) => `${n.toLocaleString()} ${n === 1 ? noun : nouns}`;
export const badge = (label, tone = "plain") => h(`span.badge.${tone}`, null, label);
export const muted = (...children) => h("span.muted", null, children);
export const code = (source) => h("code", null, source);
export const empty = (title, ...advice) => h("div.empty", null, h("strong", null, title), h("p", null, advice));
export const note = (...children) => h("p.note", null, children);
export const notes = (result) => result.notices.map((notice) => note(notice));
export const problem = (error) => h("p.problem", { role: "alert" }, error.message);
export const block = (source) => h("pre", { tabindex: 0 }, source);
export const quote = (...children) => h("blockquote.text", { tabindex: 0 }, children);
export const row = (...children) => h("div.row", null, children);
export const stack = (...children) => h("div.stack", null, children);
export const card = (...children) => h("article.card", null, children);
export const heading = (title, ...beside) => h("div.heading", null, h("h1", null, title), beside);
export const section = (title, ...children) => h("section", null, h("h2", null, title), children);

const TONES = {
  good: ["active", "ok", "current", "connected", "this node", "registered", "completed"],
  warn: ["stale", "expired", "away", "invited", "waiting", "waiting_for_model"],
  plain: ["queued", "running"],
};
export const status = (name) => badge(name.replaceAll("_", " "), Object.keys(TONES).find((tone) => TONES[tone].includes(name)) ?? "bad");

export function time(stamp, otherwise = "", style = { dateStyle: "medium", timeStyle: "short" }) {
  if (!stamp) return muted(otherwise);
  return h("time", { datetime: stamp, title: stamp }, new Date(stamp).toLocaleString([], style));
}

// For a hint that the user will paste into a shell.
export const shellWord = (word) => (/^[\w.-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

export function labelOf(record) {
  const values = record.properties ?? {};
  return cut(record.label || text(values.name ?? values.title ?? values.content ?? Object.values(values)[0] ?? record.id), 80);
}

// A record that says in which space it is may be in another than the page's.
export const spaceOf = (record) => (record.space ? { space: record.space } : {});
export const recordLink = (record, label = labelOf(record)) => h("a", { href: href("record", { id: record.id, ...spaceOf(record) }) }, label);

// At phone width its rows become blocks, so that nothing is out of sight.
export function table(columns, rows) {
  const head = h("tr", null, columns.map((name) => h("th", null, name)));
  const body = rows.map((values) => h("tr", null, values.map((value, n) => h("td", { "data-name": columns[n] }, value))));
  return h("div.table", { tabindex: 0 }, h("table", null, h("thead", null, head), h("tbody", null, body)));
}

export const facts = (pairs) =>
  h("dl", null, pairs.filter(([, value]) => value).map(([name, value]) => [h("dt", null, name), h("dd", null, value)]));

// Each entry is a name, an address, and whether it is the current one.
export function tabs(label, entries, kind = "tabs") {
  const tab = ([name, target, current]) => h("a", { href: target, "aria-current": current && "page" }, name);
  return h(`nav.${kind}`, { "aria-label": label }, entries.map(tab));
}

export function toast(message, tone = "plain") {
  const element = h(`p.${tone}`, null, message);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), 8000);
}
