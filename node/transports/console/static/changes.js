// Changes as diffs: of records, of links and of schemas.

import { badge, count, h, muted, recordLink, text } from "./dom.js";

const TONES = { created: "good", linked: "good", add: "good", deleted: "bad", unlinked: "bad", remove: "bad" };
const OF_LINKS = { linked: "made", unlinked: "ended" };
const LOSSES = [
  "values_unconvertible",
  "values_dropped",
  "records_deleted",
  "links_deleted",
  "key_collisions",
  "required_missing",
];

export const action = (name) => badge(name, Object.hasOwn(TONES, name) ? TONES[name] : "plain");
export const diff = (...lines) => h("div.diff", null, lines);
export const removed = (name, value) => h("del", null, h("b", null, name), text(value));
export const added = (name, value) => h("ins", null, h("b", null, name), text(value));

export function fieldDiff(fields = {}) {
  const lines = Object.entries(fields).map(([name, { from, to }]) => [
    from != null && removed(name, from),
    to != null && added(name, to),
  ]);
  return lines.length > 0 && diff(lines);
}

export function linkLine(link) {
  if (!link.roles) return h("span", null, recordLink(link.source), muted(` ${link.type} → `), recordLink(link.target));
  const ends = Object.entries(link.roles).map(([role, end]) => [muted(` · ${role} `), recordLink(end)]);
  return h("span", null, link.type, ends);
}

// How many records and links a batch changes. Only an undo lists fewer than all.
export function summary({ changes, counts }) {
  const byAction = Map.groupBy(changes, (change) => change.action ?? "changed");
  const totals = counts ? Object.entries(counts) : [...byAction].map(([name, all]) => [name, all.length]);
  const phrase = ([name, n]) => (Object.hasOwn(OF_LINKS, name) ? `${count(n, "link")} ${OF_LINKS[name]}` : `${count(n, "record")} ${name}`);
  return h("strong", null, totals.length ? `In all: ${totals.map(phrase).join(", ")}.` : "No value changes.");
}

export function effects(changes, most = 50, total = changes.length) {
  const one = (change) => [
    h("p", null, action(change.action), " ", change.diff ? [muted(`${change.type} `), change.label] : linkLine(change)),
    fieldDiff(change.diff),
  ];
  return [changes.slice(0, most).filter((change) => change.action).map(one), total > most && muted(`and ${count(total - most, "more change")}`)];
}

export function migration(result) {
  if (!result.changed) return h("p", null, "That schema is already in force.");
  const step = (each) =>
    h(
      { good: "ins", bad: "del" }[TONES[each.action]] ?? "span",
      null,
      h("b", null, `${each.action} ${each.kind}`),
      each.name + (each.detail ? `: ${each.detail}` : ""),
    );
  const losses = LOSSES.filter((name) => result[name]).map((name) => `${name.replace("_", " ")}: ${result[name]}`);
  return [
    diff(result.steps.map(step)),
    h("div.row", null, badge(`${count(result.records_touched ?? 0, "record")} touched`), losses.map((each) => badge(each, "bad"))),
    result.examples?.length > 0 && h("ul", null, result.examples.map((each) => h("li", null, each))),
    result.refusal && h("p.problem", null, result.refusal),
  ];
}
