// Elements, and the parts that every page uses. Text only ever becomes a text node.

import { href, place } from "./api.js";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

const nodes = (children) => children.flat(Infinity).filter((child) => child || child === 0);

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
export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;
export const badge = (label, tone = "plain") => h(`span.badge.${tone}`, null, label);
export const muted = (...children) => h("span.muted", null, children);
export const empty = (title, ...advice) => h("div.empty", null, h("strong", null, title), h("p", null, advice));
export const notes = (result) => result.notices.map((notice) => h("p.note", null, notice));
export const problem = (error) => h("p.problem", { role: "alert" }, error.message);
export const block = (source) => h("pre", { tabindex: 0 }, source);
export const row = (...children) => h("div.row", null, children);
export const heading = (title, ...beside) => h("div.heading", null, h("h1", null, title), beside);
export const section = (title, ...children) => h("section", null, h("h2", null, title), children);

export function time(stamp, otherwise = "") {
  if (!stamp) return muted(otherwise);
  const shown = new Date(stamp).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return h("time", { datetime: stamp, title: stamp }, shown);
}

export function labelOf(record) {
  const values = record.properties ?? {};
  return cut(record.label || text(values.name ?? values.title ?? Object.values(values)[0] ?? record.id), 80);
}

export const recordLink = (record) => h("a", { href: href("record", { id: record.id }) }, labelOf(record));

export function table(columns, rows) {
  const cells = (tag, values) => h("tr", null, values.map((value) => h(tag, null, value)));
  const body = h("tbody", null, rows.map((each) => cells("td", each)));
  return h("div.table", { tabindex: 0 }, h("table", null, h("thead", null, cells("th", columns)), body));
}

// At phone width its rows become blocks, so that none of their buttons is out of sight.
export function stacked(element) {
  const names = [...element.querySelectorAll("th")].map((cell) => cell.textContent);
  for (const cell of element.querySelectorAll("td")) cell.dataset.name = names[cell.cellIndex];
  element.classList.add("stacked");
  return element;
}

export const facts = (pairs) =>
  h("dl", null, pairs.filter(([, value]) => value).map(([name, value]) => [h("dt", null, name), h("dd", null, value)]));

export function tabs(label, entries) {
  const tab = ([name, target, current]) => h("a", { href: target, "aria-current": current && "page" }, name);
  return h("nav.tabs", { "aria-label": label }, entries.map(tab));
}

// A page with a tab for each of `parts`, which maps a name to its title and what draws it.
export function tabbed(title, parts) {
  const here = place();
  const current = Object.hasOwn(parts, here.tab) ? here.tab : Object.keys(parts)[0];
  const entries = Object.entries(parts).map(([tab, [name]]) => [name, href(here.page, { tab }), tab === current]);
  return [heading(title), tabs(title, entries), later(() => parts[current][1](here))];
}

export const loading = () => h("div.stack", { "aria-busy": "true" }, h("p.loading", null, "Loading…"));

// What `load` gives, with a placeholder meanwhile and the error if it fails.
export function later(load) {
  const box = loading();
  Promise.resolve()
    .then(load)
    .catch((error) => [problem(error), row(button("Try again", () => box.replaceWith(later(load))))])
    .then((content) => {
      show(box, content);
      box.removeAttribute("aria-busy");
    });
  return box;
}

// One page of a listing at a time.
export function paged(fetchPage, draw, cursors = []) {
  const box = later(async () => {
    const page = await fetchPage(cursors.at(-1));
    const turn = (label, to) =>
      h("button", { disabled: !to, onclick: () => box.replaceWith(focused(paged(fetchPage, draw, to))) }, label);
    const turns = [
      turn("Previous", cursors.length && cursors.slice(0, -1)),
      muted(`Page ${cursors.length + 1} · ${page.total.toLocaleString()} in all`),
      turn("Next", page.next && [...cursors, page.next]),
    ];
    return [notes(page), draw(page), (page.next || cursors.length > 0) && row(turns)];
  });
  return box;
}

function focused(element) {
  element.tabIndex = -1;
  queueMicrotask(() => element.focus());
  return element;
}

export function toast(message, tone = "plain") {
  const element = h(`p.${tone}`, null, message);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), 8000);
}

// A second press does nothing while the first is under way.
async function once(element, work, failed) {
  if (element.hasAttribute("aria-busy")) return;
  element.setAttribute("aria-busy", "true");
  try {
    await work();
  } catch (error) {
    failed(error);
  } finally {
    element.removeAttribute("aria-busy");
  }
}

export function button(label, work, kind = "plain") {
  const onclick = () => once(element, work, (error) => toast(error.message, "bad"));
  const element = h(`button.${kind}`, { type: "button", onclick }, label);
  return element;
}

export const submit = (label) => h("button.primary", { type: "submit" }, label);
export const field = (label, control, hint) => h("label.field", null, h("span", null, label), control, hint && muted(hint));
export const check = (label, attributes) => h("label.check", null, h("input", { type: "checkbox", ...attributes }), label);

// `send` gets the form's data. What it returns, or its error, is shown below.
export function form(send, ...children) {
  const outcome = h("div.stack");
  const onsubmit = (event) => {
    event.preventDefault();
    once(element, async () => show(outcome, await send(new FormData(element))), (error) => show(outcome, problem(error)));
  };
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && element.requestSubmit();
  const element = h("form.stack", { onsubmit, onkeydown }, children);
  return [element, outcome];
}

export function confirmed(title, verb, ...body) {
  const choices = h(
    "div.row",
    null,
    h("button", { onclick: () => dialog.close() }, "Cancel"),
    h("button.primary", { onclick: () => dialog.close("yes") }, verb),
  );
  const dialog = h("dialog", { "aria-label": title }, h("div.stack", null, h("h2", null, title), body, choices));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}
