// The terms of a new share link. They make a draft, which grants nothing until its preview is confirmed.

import { call } from "../api.js";
import { check, choice, columns, field, form, submit } from "../controls.js";
import { h, muted, row, toast } from "../dom.js";
import { go, visit } from "../place.js";

const UNITS = [["m", "minutes"], ["h", "hours"], ["d", "days"], ["never", "never expires"]];
const START = [["amount", "7"], ["unit", "d"], ["permissions", "read"], ["permissions", "query"]];
// A link with this one is no share link.
const OTHER_USES = ["relay"];

export const previewOf = (capability) => ({ preview: capability.id, ...(capability.spaces && { space: capability.spaces[0] }) });

function termsIn(data) {
  const chosen = (name) => (data.getAll(name).length ? data.getAll(name) : undefined);
  return {
    name: data.get("name").trim() || undefined,
    holder: data.get("holder").trim() || undefined,
    ttl: data.get("unit") === "never" ? undefined : data.get("amount") + data.get("unit"),
    permissions: data.getAll("permissions"),
    types: chosen("types"),
    hide: chosen("hide"),
  };
}

export async function newShare(here) {
  const types = await call("query.types", { limit: 1000, all_fields: true });
  // Back from the preview finds the form as it was.
  const { kept } = visit;
  const given = new URLSearchParams(kept.terms ?? START);
  const send = async (data) => {
    kept.terms = [...data];
    const draft = await call("cap.attenuate", { ...termsIn(data), draft: true });
    draft.notices.forEach((notice) => toast(notice));
    go("browse", previewOf(draft));
  };
  const boxes = (legend, name, options) =>
    options.length > 0 &&
    h("fieldset", null, h("legend", null, legend), options.map(([value, label = value]) => check(label, { name, value, checked: given.has(name, value) })));
  const input = (name, more) => h("input", { name, value: given.get(name), ...more });
  const amount = input("amount", { type: "number", min: 1, step: 1, required: true, "aria-label": "Expires after", disabled: given.get("unit") === "never" });
  const unit = choice({ name: "unit", "aria-label": "Unit", onchange: () => (amount.disabled = unit.value === "never") }, UNITS, given.get("unit"));
  const records = types.items.filter(({ type }) => type !== "text");
  const hideable = [
    records.map(({ type, fields }) => boxes(`Of ${type}`, "hide", fields.map((name) => [`${type}.${name}`, name]))),
    boxes("Links", "hide", [...new Set(types.links.map(({ type }) => type))].map((type) => [type])),
  ];
  return form(
    send,
    h("p", null, "A share link to the space ", h("strong", null, here.space), ". It does not exist until you have seen what it shows."),
    columns(field("Name", input("name"), "For you to know it by."), field("Expires after", h("span.pair", null, amount, unit))),
    boxes("Permissions", "permissions", here.capability.permissions.filter((name) => !OTHER_USES.includes(name)).map((name) => [name])),
    boxes("Only these types (all, if none is ticked)", "types", records.map(({ type }) => [type])),
    records.length > 0 && h("div.group", null, h("strong", null, "Hide fields"), muted("If you hide any, fields and types that are added later are hidden too."), hideable),
    field("Only from node", input("holder"), "A node id. Empty lets anyone with the link in."),
    row(submit("Preview")),
  );
}
