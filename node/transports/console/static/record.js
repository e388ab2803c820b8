// One record: its values with the words that they came from, its links and its history.

import { call, go, href, parse, refresh, unlessAbsent, unlessDenied } from "./api.js";
import { statusBadges } from "./browse.js";
import { action, effects, fieldDiff, linkLine } from "./changes.js";
import { badge, button, confirmed, cut, empty, facts, field, form, h, heading, labelOf, muted, notes } from "./dom.js";
import { paged, row, section, show, submit, table, text, time, toast } from "./dom.js";

const EVENTS = 100;

// History is listed oldest first, by position.
async function latestEvents(ref) {
  const first = await call("node.history", { ref, limit: EVENTS });
  const page = first.next ? await call("node.history", { ref, cursor: String(Math.max(0, first.total - EVENTS)) }) : first;
  return { events: page.items.reverse(), total: page.total };
}

export async function record(here) {
  const ref = here.id;
  const [current, past] = await Promise.all([
    call("node.get", { ref }).catch(unlessAbsent),
    latestEvents(ref).catch(unlessAbsent).catch(unlessDenied),
  ]);
  if (!current && !past) return empty("No such record");
  const history = past && section("History", timeline(past, here.may));
  if (!current) return [heading("A deleted record", badge("deleted", "bad")), history];
  const values = h("div.stack", null, valueTable(current, past?.events ?? []));
  const edit = async () => {
    show(values, await editor(current));
    values.querySelector("textarea, input").focus();
  };
  const actions = row(
    h("a.button", { href: href("graph", { id: current.id }) }, "Graph"),
    here.may("update") && current.type !== "text" && button("Edit", edit),
    here.may("delete") && button("Delete", () => remove(current), "danger"),
  );
  const type = h("a.badge", { href: href("browse", { type: current.type }) }, current.type);
  const links = paged(
    (cursor) => call("link.list", { ref: current.id, limit: 25, cursor }),
    ({ items }) => (items.length ? h("ul.lines", null, items.map((link) => h("li", null, linkLine(link)))) : muted("None")),
  );
  const side = h("div.stack", null, section("Links", links), section("About", about(current)));
  return [
    heading(labelOf(current), type, statusBadges(current), actions),
    notes(current),
    h("div.aside", null, h("div.stack", null, section("Values", values), history), side),
  ];
}

const author = (by) => `${by.capability || "unknown"} on node ${cut(by.node, 11)}`;

const about = (record) =>
  facts([
    ["Id", h("code", null, record.id)],
    ["True since", time(record.at)],
    ["Updated", time(record.updated_at)],
    ["By", author(record.updated_by)],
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
  return rows.length ? table(["field", "value", ...(events.length ? ["came from"] : [])], rows) : muted("None");
}

async function editor(record) {
  const schema = await call("schema.show");
  const declared = Object.hasOwn(schema.objects, record.type) && schema.objects[record.type].fields;
  const stored = new Map(Object.entries(record.properties));
  const names = [...new Set([...stored.keys(), ...Object.keys(declared)])];
  const isText = (name) => declared || typeof stored.get(name) === "string";
  const boxes = names.map((name) => h("textarea", { rows: 1 }, text(stored.get(name))));
  // As the browser holds them: it changes line ends, and that is no edit.
  const before = boxes.map((box) => box.value);
  const valueOf = (name, typed) => {
    try {
      return typed === "" ? null : isText(name) ? typed : parse(typed);
    } catch {
      throw new Error(`“${name}” holds JSON, and this is not valid JSON.`);
    }
  };
  const save = async (data) => {
    const changes = names.flatMap((name, n) => (boxes[n].value === before[n] ? [] : [[name, valueOf(name, boxes[n].value)]]));
    if (data.get("field") || data.get("value")) changes.push([data.get("field"), data.get("value")]);
    if (changes.length) {
      const properties = Object.fromEntries(changes);
      await call("node.update", { ref: record.id, properties, expected_version: record.version });
      toast("Saved. The history can undo it.");
    }
    refresh();
  };
  const hint = (name) => (declared ? (declared[name]?.enum?.join(", ") ?? declared[name]?.type) : !isText(name) && "JSON");
  return form(
    save,
    names.map((name, n) => field(name, boxes[n], hint(name))),
    !declared && h("div.columns", null, field("New field", h("input", { name: "field" })), field("Its value", h("input", { name: "value" }))),
    row(submit("Save"), button("Cancel", refresh), muted("An empty box clears its field.")),
  );
}

async function remove(record) {
  if (await confirmed(`Delete ${labelOf(record)}?`, "Delete", h("p", null, "Its links end too. It stays in history."))) {
    await call("node.delete", { ref: record.id, expected_version: record.version });
    toast("Deleted.");
    go("record", { id: record.id });
  }
}

async function undo(batch) {
  const trial = await call("undo", { batch, dry_run: true });
  if (await confirmed("Undo this batch?", "Undo", notes(trial), effects(trial.changes))) {
    await call("undo", { batch, shown: trial.shown });
    toast("Undone.");
    refresh();
  }
}

function source(event) {
  const quotes = [...Object.values(event.quotes ?? {}), event.quote].filter(Boolean);
  const spans = quotes.map((quote) => [event.source.indexOf(quote), quote.length]).sort((a, b) => a[0] - b[0]);
  let done = 0;
  const parts = spans.map(([start, length]) => {
    const [from, to] = [Math.max(start, done), Math.max(start + length, done)];
    const part = [event.source.slice(done, from), to > from && h("mark", null, event.source.slice(from, to))];
    done = to;
    return part;
  });
  return h("blockquote.text", { tabindex: 0 }, parts, event.source.slice(done));
}

function timeline({ events, total }, may) {
  const entry = (event) =>
    h(
      event.undone ? "li.undone" : "li",
      null,
      row(
        action(event.action),
        time(event.at),
        muted(`${event.operation} by ${event.device ? `${event.by.capability} on ${event.device}` : author(event.by)}`),
        event.undone ? badge("undone", "warn") : may("history") && button("Undo", () => undo(event.batch), "quiet"),
      ),
      event.link ? h("p", null, linkLine(event.link)) : fieldDiff(event.diff),
      event.source && source(event),
    );
  const older = total > events.length && muted(`“xm node history” lists the ${total - events.length} other changes.`);
  return [h("ol.timeline", null, events.map(entry)), older];
}
