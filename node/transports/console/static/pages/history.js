// What happened to a record and its links, the latest first, with the way back from each change.

import { call } from "../api.js";
import { action, fieldDiff, linkLine } from "../changes.js";
import { button } from "../controls.js";
import { undo } from "../deciding.js";
import { badge, cut, h, muted, quote, row, tabs, time, toast } from "../dom.js";
import { paged } from "../loading.js";
import { href, refresh } from "../place.js";

const EVENTS = 25;

export function author(here, { node, capability }, event = {}) {
  const isOwner = capability === "root-cap";
  if (event.device) return `you, on ${event.device}`;
  if (node === here.node && (isOwner || here.remote)) return "you";
  const where = node === here.node ? "" : ` on ${/^\w+:/.test(node) ? node.split(":")[0].toUpperCase() : `node ${cut(node, 11)}`}`;
  return (isOwner ? "the owner" : event.capability_name || capability || "someone") + where;
}

function source(event) {
  const quotes = [...Object.values(event.quotes ?? {}), event.quote].filter(Boolean);
  const spans = quotes.map((each) => [event.source.indexOf(each), each.length]).sort((a, b) => a[0] - b[0]);
  let done = 0;
  const parts = spans.map(([start, length]) => {
    const [from, to] = [Math.max(start, done), Math.max(start + length, done)];
    const part = [event.source.slice(done, from), to > from && h("mark", null, event.source.slice(from, to))];
    done = to;
    return part;
  });
  return quote(parts, event.source.slice(done));
}

function reversal(event) {
  const [batch, verb, done] = event.undone ? [event.undone_by, "Redo", "Redone."] : [event.batch, "Undo", "Undone."];
  const reverse = async () => (await undo(batch, `${verb} this batch?`, verb)) && (toast(done), refresh());
  return batch && button(verb, reverse, "quiet");
}

export function history(here, id) {
  const only = here.history === "links" ? "links" : "values";
  const entry = (event) =>
    h(
      event.undone ? "li.undone" : "li",
      null,
      row(action(event.action), time(event.at), event.undone && badge("undone", "warn"), here.may("history") && reversal(event)),
      muted(`By ${author(here, event.by, event)} with ${event.operation}, recorded `, time(event.recorded_at)),
      event.link ? h("p", null, linkLine(event.link)) : fieldDiff(event.diff),
      event.source && source(event),
    );
  const tab = (name, label) => [label, href("record", { id, history: name }), only === name];
  return [
    tabs("History", [tab("values", "Of its values"), tab("links", "Of its links")]),
    paged(
      "history",
      (cursor) => call("node.history", { ref: id, only, newest_first: true, limit: EVENTS, cursor }),
      ({ items }) => (items.length ? h("ol.timeline", null, items.map(entry)) : muted("Nothing")),
    ),
  ];
}
