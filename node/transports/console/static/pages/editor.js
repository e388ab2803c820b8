// The forms that change a record and make one. What is typed is kept in the tab until it is saved or cancelled.

import { call, parse } from "../api.js";
import { fieldDiff } from "../changes.js";
import { button, columns, field, form, submit, suggesting } from "../controls.js";
import { h, heading, muted, note, row, show, spaceOf, stack, text, toast } from "../dom.js";
import { go } from "../place.js";

const keyOf = (record) => JSON.stringify(["xm.draft", record.space, record.id]);
const dropDraft = (record) => sessionStorage.removeItem(keyOf(record));

// The `version` and `properties` that the edit began with, what was `typed`, and the fields that were `added`.
export const draftOf = (record) => parse(sessionStorage.getItem(keyOf(record)));

async function declaredFields(record) {
  const { objects } = await call("schema.show", {}, spaceOf(record));
  return Object.hasOwn(objects, record.type) ? new Map(Object.entries(objects[record.type].fields)) : null;
}

// A box for each field. `changes` gives the values that differ from the stored ones.
function boxesFor(record, declared, suggested = []) {
  const [stored, draft] = [new Map(Object.entries(record.properties)), draftOf(record)];
  const typed = new Map(draft?.typed);
  const names = [...new Set([...stored.keys(), ...(declared?.keys() ?? suggested), ...typed.keys()])];
  const isText = (name) => declared || !stored.has(name) || typeof stored.get(name) === "string";
  const boxes = new Map(names.map((name) => [name, h("textarea", { rows: 1 }, text(stored.get(name)))]));
  // As the browser holds them: it changes line ends, and that is no edit.
  const before = new Map(names.map((name) => [name, boxes.get(name).value]));
  for (const [name, value] of typed) boxes.get(name).value = value;
  const edited = () => names.map((name) => [name, boxes.get(name).value]).filter(([name, value]) => value !== before.get(name));

  const extra = stack();
  const addRow = ([name, value] = []) => extra.append(columns(field("New field", h("input", { value: name })), field("Its value", h("input", { value }))));
  (draft?.added.length ? draft.added : [[]]).forEach(addRow);
  const added = () => [...extra.children].map((each) => [...each.querySelectorAll("input")].map((input) => input.value)).filter((pair) => pair.some(Boolean));

  const valueOf = (name, value) => {
    try {
      return value === "" ? null : isText(name) ? value : parse(value);
    } catch {
      throw new Error(`“${name}” holds JSON, and this is not valid JSON.`);
    }
  };
  const changes = () => {
    const taken = names.map((name) => name.toLowerCase());
    for (const [name] of added()) {
      if (taken.includes(name.trim().toLowerCase())) throw new Error(`There is a field “${name.trim()}” already. Change it in its own box, or choose another name.`);
      taken.push(name.trim().toLowerCase());
    }
    return Object.fromEntries([...edited().map(([name, value]) => [name, valueOf(name, value)]), ...added().map(([name, value]) => [name.trim(), value])]);
  };
  const keep = () => {
    const { version, properties } = draft ?? record;
    sessionStorage.setItem(keyOf(record), JSON.stringify({ version, properties, typed: edited(), added: added() }));
  };
  const hint = (name) => {
    const spec = declared?.get(name);
    return spec ? [spec.enum?.join(", ") ?? spec.type, spec.required && ", required"] : !isText(name) && "JSON";
  };
  const more = !declared && [extra, row(button("Another field", () => addRow(), "quiet"))];
  return [h("div.stack", { oninput: keep }, names.map((name) => field(name, boxes.get(name), hint(name))), more), changes];
}

function changedSince(draft, record) {
  const [then, now] = [draft, record].map(({ properties }) => new Map(Object.entries(properties)));
  const names = [...new Set([...then.keys(), ...now.keys()])].filter((name) => text(then.get(name)) !== text(now.get(name)));
  return [
    note("Someone changed this record while you were editing. Their change is shown here, and your text is still in the boxes."),
    fieldDiff(Object.fromEntries(names.map((name) => [name, { from: then.get(name), to: now.get(name) }]))),
  ];
}

// `done` runs once the edit is saved or cancelled.
export async function editor(record, done) {
  const [draft, [boxes, changes]] = [draftOf(record), boxesFor(record, await declaredFields(record))];
  const close = () => (dropDraft(record), done());
  const save = async () => {
    const properties = changes();
    if (!Object.keys(properties).length) return void (await close());
    try {
      const saved = await call("node.update", { ref: record.id, properties, expected_version: record.version }, spaceOf(record));
      [saved.status === "proposed" ? "Sent for review." : "Saved. The history can undo it.", ...saved.notices].forEach((each) => toast(each));
    } catch (error) {
      const newer = error.code === "conflict" && (await call("node.get", { ref: record.id }, spaceOf(record)));
      if (!newer || newer.version === record.version) throw error;
      return void element.replaceWith(await editor(newer, done));
    }
    await close();
  };
  const element = stack(
    draft && (draft.version === record.version ? note("This edit is not saved yet.") : changedSince(draft, record)),
    form(save, boxes, row(submit("Save"), button("Cancel", close), muted("An empty box clears its field."))),
  );
  return element;
}

export async function newRecord(here) {
  const { items: types } = await call("query.types", { limit: 1000 });
  const fields = stack();
  let record, changes;
  const choose = async (type) => {
    // What was typed goes with a change of type.
    const mine = (record = { space: here.space, id: "new", type, properties: {} });
    const declared = await declaredFields(mine);
    if (mine !== record) return;
    const [boxes, read] = boxesFor(mine, declared, types.find((each) => each.type === type)?.fields ?? ["content"]);
    changes = read;
    show(fields, boxes);
  };
  await choose(here.type ?? "note");
  const create = async (data) => {
    // Version 0 refuses a key that is taken, where a plain write would change that record.
    const made = await call("node.create", { type: data.get("type").trim(), properties: changes(), expected_version: 0 });
    dropDraft(record);
    [made.status === "proposed" ? "Sent for review." : "Created.", ...made.notices].forEach((each) => toast(each));
    go(...(made.status === "proposed" ? ["browse"] : ["record", { id: made.id }]));
  };
  const attributes = { name: "type", value: record.type, required: true, oninput: (event) => choose(event.target.value.trim()) };
  const [type] = suggesting(attributes, types.map((each) => each.type).filter((name) => name !== "text"));
  const cancel = () => (dropDraft(record), go("browse"));
  return [heading("New record"), form(create, field("Type", type), fields, row(submit("Create"), button("Cancel", cancel)))];
}
