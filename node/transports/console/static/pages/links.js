// A record's links: listing, making and ending them.

import { call } from "../api.js";
import { linkLine } from "../changes.js";
import { button, field, form, submit, suggesting } from "../controls.js";
import { change } from "../deciding.js";
import { h, labelOf, muted, row, show, stack, toast } from "../dom.js";
import { paged } from "../loading.js";
import { refresh } from "../place.js";

const idsOf = (link) => Object.fromEntries(Object.entries(link.roles ?? { source: link.source, target: link.target }).map(([role, end]) => [role, end.id]));
export const unlinking = (link) => ({ op: "unlink", type: link.type, roles: idsOf(link) });

// An input that suggests records as you type, and a function that gives the chosen one's id, or else the text.
function picker(type, record) {
  const ids = new Map(record && [[labelOf(record), record.id]]);
  const oninput = async ({ target }) => {
    const typed = target.value.trim();
    if (!typed || ids.has(typed)) return;
    const found = await call("search", { text: typed, types: type && [type], limit: 8 }).catch(() => null);
    if (!found || typed !== target.value.trim()) return;
    const names = found.items.map((each) => [`${labelOf(each)} · ${each.type} ${each.id.slice(-6)}`, each.id]);
    for (const [name, id] of names) ids.set(name, id);
    suggest(names.map(([name]) => name));
  };
  const [control, suggest] = suggesting({ value: record && labelOf(record), placeholder: "A name or an id", oninput });
  return [control, () => ids.get(control[0].value.trim()) ?? control[0].value.trim()];
}

async function newLink(record) {
  const [{ relations }, { links }] = await Promise.all([call("schema.show"), call("query.types", { limit: 1 })]);
  const ends = stack();
  let pickers, shape;
  const choose = (type) => {
    const declared = Object.hasOwn(relations ?? {}, type) && links.find((each) => each.type === type).roles;
    if (shape === (declared && type)) return;
    shape = declared && type;
    const roles = declared ? Object.entries(declared) : [["source"], ["target"]];
    const own = Math.max(0, roles.findIndex(([, kind]) => kind === record.type));
    pickers = roles.map(([role, kind], n) => [role, ...picker(kind, n === own ? record : undefined)]);
    show(ends, pickers.map(([role, control]) => field(declared ? role : { source: "From", target: "To" }[role], control)));
  };
  choose("");
  const send = async (data) => {
    const roles = Object.fromEntries(pickers.map(([role, , chosen]) => [role, chosen()]).filter(([, ref]) => ref));
    if (await change([{ op: "link", type: data.get("type").trim(), roles }], "Make this link?", "Link", "The history can undo it.")) {
      toast("Linked.");
      refresh();
    }
  };
  const attributes = { name: "type", required: true, placeholder: "such as depends-on", oninput: (event) => choose(event.target.value.trim()) };
  const [type] = suggesting(attributes, [...new Set(links.map((each) => each.type))]);
  return form(send, field("Kind of link", type), ends, row(submit("Link"), button("Cancel", refresh)));
}

export function links(here, record) {
  const end = async (link) => (await change([unlinking(link)], "End this link?", "End it", "The history can undo it.")) && refresh();
  const line = (link) => h("li", null, linkLine(link), here.may("delete") && button("End", () => end(link), "quiet"));
  const adding = stack(
    here.may("create") && record.type !== "text" && row(button("New link", async () => (show(adding, await newLink(record)), adding.querySelector("input").focus()))),
  );
  return [
    paged(
      "links",
      (cursor) => call("link.list", { ref: record.id, limit: 25, cursor }),
      ({ items }) => (items.length ? h("ul.lines", null, items.map(line)) : muted("None")),
    ),
    adding,
  ];
}
