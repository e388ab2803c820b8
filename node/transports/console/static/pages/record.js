// One record: its values with the words that they came from, its links and its history.

import { call, unlessAbsent, unlessDenied } from "../api.js";
import { statusBadges } from "./browse.js";
import { button } from "../controls.js";
import { remove, restore } from "../deciding.js";
import { badge, code, cut, empty, facts, h, heading, labelOf, muted, note, notes, row, section, show, stack, table, text, time, toast } from "../dom.js";
import { draftOf, editor } from "./editor.js";
import { author, history } from "./history.js";
import { links } from "./links.js";
import { href, refresh } from "../place.js";

export async function record(here) {
  const [current, past] = await Promise.all([
    call("node.get", { ref: here.id }).catch(unlessAbsent),
    call("node.history", { ref: here.id, only: "values", newest_first: true }).catch(unlessAbsent).catch(unlessDenied),
  ]);
  if (!current) return past ? deleted(here, past.items) : empty("No such record");
  const mayEdit = here.may("update") && current.type !== "text";
  const values = stack(mayEdit && draftOf(current) ? await editor(current, refresh) : valueTable(current, past?.items ?? []));
  const edit = async () => {
    show(values, await editor(current, refresh));
    values.querySelector("textarea, input").focus();
  };
  const actions = row(
    h("a.button", { href: href("graph", { id: current.id }) }, "Graph"),
    mayEdit && button("Edit", edit),
    here.may("delete") && button("Delete", async () => (await remove(current)) && (toast("Deleted."), refresh()), "danger"),
  );
  const type = h("a.badge", { href: href("browse", { type: current.type }) }, current.type);
  const main = stack(section("Values", values), past && section("History", history(here, current.id)));
  const side = stack(section("Links", links(here, current)), section("About", about(here, current, past?.items[0])));
  return [heading(labelOf(current), type, statusBadges(current), actions), notes(current), h("div.aside", null, main, side)];
}

function deleted(here, events) {
  const last = { id: here.id, space: here.space, properties: events[0]?.properties ?? {} };
  const bringBack = async () => (await restore(last)) && (toast("Restored."), refresh());
  const typed = draftOf(last)?.typed ?? [];
  return [
    heading(labelOf(last), badge("deleted", "bad"), row(here.may("history") && here.may("create") && button("Restore", bringBack, "primary"))),
    typed.length > 0 && [note("It was deleted while you were editing. This is what you had typed."), facts(typed)],
    section("Its last values", valueTable(last, [])),
    section("History", history(here, here.id)),
  ];
}

const about = (here, record, event) =>
  facts([
    ["Id", code(record.id)],
    ["True since", time(record.at)],
    ["Updated", time(record.updated_at)],
    ["By", author(here, record.updated_by, text(event?.by) === text(record.updated_by) ? event : undefined)],
    ["Version", record.version],
    ["Trust", record.trust.toFixed(2)],
    ["Memory type", record.memory_type],
    ["Session", record.session],
  ]);

function valueTable(record, events) {
  const origin = (name) => {
    const event = events.find((each) => !each.undone && Object.hasOwn(each.diff ?? {}, name));
    const words = event && (new Map(Object.entries(event.quotes ?? {})).get(name) ?? event.source);
    return event && (words ? h("q", null, cut(words, 200)) : muted(event.operation));
  };
  const rows = Object.entries(record.properties).map(([name, value]) => [
    muted(name),
    h("span.text", null, text(value)),
    ...(events.length ? [origin(name)] : []),
  ]);
  return rows.length ? h("div.fields", null, table(["field", "value", ...(events.length ? ["came from"] : [])], rows)) : muted("None");
}
