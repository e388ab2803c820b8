// Who can read: capabilities, making and previewing a link, the audit log, and peers.

import { call, go, href, refresh } from "./api.js";
import { badge, button, check, confirmed, cut, empty, facts, field, form, h, muted, notes, paged, row } from "./dom.js";
import { stacked, submit, tabbed, table, time, toast } from "./dom.js";

const OWN = { preview: null };
const TONES = { active: "good", ok: "good", current: "good", stale: "warn", expired: "warn" };
const status = (name) => badge(name, TONES[name] ?? "bad");
const nameOf = (capability) => capability.name ?? capability.id;

function reach({ spaces, types, records, fields, memory_types, holder, rate }) {
  const parts = [
    spaces ? `space ${spaces.join(", ")}` : "all spaces",
    fields ? Object.entries(fields).map(([type, names]) => `${type} (${names.join(", ")})`).join(", ") : types?.join(", "),
    records && `${records.length} chosen`,
    memory_types && `${memory_types.join(", ")} memory`,
    holder && `only from node ${cut(holder, 11)}`,
    rate,
  ];
  return parts.filter(Boolean).join(" · ");
}

async function copyLink(capability) {
  const { link, notices } = await call("cap.export", { ref: capability.id }, OWN);
  const box = h("input", { readonly: true, value: link, onfocus: () => box.select() });
  const warning = muted("Whoever has it can use it. Keep it as you would a password.");
  if (await confirmed(`The link for ${nameOf(capability)}`, "Copy", field("Link", box), warning, notes({ notices }))) {
    await navigator.clipboard.writeText(link);
    toast("Copied.");
  }
}

async function revoke(capability) {
  const warning = h("p", null, "It ends now, with all that were made from it. What was already read cannot be taken back.");
  if (await confirmed(`Revoke ${nameOf(capability)}?`, "Revoke", warning)) {
    await call("cap.revoke", { ref: capability.id }, OWN);
    toast("Revoked.");
    go("sharing", OWN);
  }
}

export function previewBanner(capability) {
  return h(
    "div.row",
    null,
    h("span.grow", null, "You see what the holder of ", h("strong", null, nameOf(capability)), " sees. It permits: ", capability.permissions.join(", "), "."),
    button("Copy link", () => copyLink(capability), "primary"),
    button("Revoke", () => revoke(capability), "danger"),
    h("a.button", { href: href("sharing", OWN) }, "End preview"),
  );
}

const previewOf = (capability) => ({ preview: capability.id, ...(capability.spaces && { space: capability.spaces[0] }) });

function capabilities() {
  const cells = (each) => [
    h("span.name", null, each.depth > 0 && muted(`${"\u2003".repeat(each.depth - 1)}└ `), h("strong", null, nameOf(each))),
    status(each.status),
    [each.depth || each.created_at ? each.permissions.join(", ") : "everything", h("br"), muted(cut(reach(each), 200))],
    time(each.expires_at, "never"),
    each.depth ? time(each.last_used_at, "never") : "",
    each.depth > 0 &&
      h(
        "div.actions",
        null,
        each.status === "active" && h("a.button.quiet", { href: href("browse", previewOf(each)) }, "Preview"),
        h("a.button.quiet", { href: href("sharing", { tab: "audit", cap: each.id }) }, "Log"),
        each.status === "active" && button("Revoke", () => revoke(each), "danger"),
      ),
  ];
  const tree = ({ items, total }) => [
    stacked(table(["capability", "status", "permits", "expires", "last used", "actions"], items.map(cells))),
    total === 1 && empty("Nothing is shared", h("a", { href: href("sharing", { tab: "new" }) }, "Make a link")),
  ];
  return paged((cursor) => call("cap.list", { cursor }), tree);
}

async function newLink(here) {
  const [own, types] = await Promise.all([call("cap.inspect"), call("query.types", { limit: 1000 })]);
  const send = async (data) => {
    const chosen = (name) => (data.getAll(name).length ? data.getAll(name) : undefined);
    const hide = data.get("hide").split(",").map((name) => name.trim()).filter(Boolean);
    const made = await call("cap.attenuate", {
      ...Object.fromEntries(["name", "ttl", "holder"].map((name) => [name, data.get(name).trim() || undefined])),
      permissions: data.getAll("permissions"),
      types: chosen("types"),
      hide: hide.length ? hide : undefined,
    });
    made.notices.forEach((notice) => toast(notice));
    go("browse", previewOf(made));
  };
  const choices = (legend, name, values, checked = []) =>
    h("fieldset", null, h("legend", null, legend), values.map((value) => check(value, { name, value, checked: checked.includes(value) })));
  const names = types.items.map(({ type }) => type);
  return form(
    send,
    h("p", null, "A link to the space ", h("strong", null, here.space), ". You see what it shows before you copy it."),
    h(
      "div.columns",
      null,
      field("Name", h("input", { name: "name" }), "For you to know it by."),
      field("Expires after", h("input", { name: "ttl", value: "7d" }), "Like 90m or 7d. Empty means never."),
    ),
    choices("Permissions", "permissions", own.permissions, ["read", "query"]),
    names.length > 0 && choices("Only these types (all, if none is ticked)", "types", names),
    h(
      "div.columns",
      null,
      field("Hide fields", h("input", { name: "hide" }), "Separated by commas. Fields added later are hidden too."),
      field("Only from node", h("input", { name: "holder" }), "A node id. Empty lets anyone with the link in."),
    ),
    row(submit("Make and preview")),
  );
}

function audit(here) {
  const cells = (entry) => [
    time(entry.at),
    entry.capability_name ?? entry.capability ?? muted("a stranger"),
    h("code", { title: entry.node }, cut(entry.node, 11)),
    entry.operation + (entry.count > 1 ? ` ×${entry.count}` : ""),
    entry.space,
    [status(entry.outcome), " ", muted(entry.detail)],
  ];
  const log = ({ items }) => (items.length ? table(["when", "capability", "node", "operation", "space", "outcome"], items.map(cells)) : empty("Nothing is logged"));
  return [
    here.cap && h("p", null, "One capability and those made from it. ", h("a", { href: href("sharing", { tab: "audit" }) }, "Show all")),
    paged((cursor) => call("audit", { capability: here.cap, limit: 50, cursor }), log),
  ];
}

function peers() {
  const mirror = (each) =>
    row(
      h("a", { href: href("browse", { space: each.space }) }, each.space),
      status(each.state),
      each.state !== "current" && muted("as of ", time(each.synced_at, "never")),
      each.problem && muted(each.problem),
    );
  const card = (peer) =>
    h(
      "article.card",
      null,
      row(
        h("strong", null, peer.name),
        status(peer.status),
        peer.mirrors.length > 0 && button("Sync", () => call("peer.sync", { name: peer.name }).then(refresh), "quiet"),
      ),
      peer.problem && h("p.problem", null, peer.problem),
      facts([
        ["Address", peer.address],
        ["Node", h("code", null, peer.node)],
        ["We may", peer.permissions.join(", ")],
        ["Expires", time(peer.expires_at, "never")],
        ["Mirrors", peer.mirrors.length > 0 && peer.mirrors.map(mirror)],
      ]),
    );
  const none = () => empty("No peers", "Keep another node's link with ", h("code", null, "xm peer add NAME LINK"));
  return paged((cursor) => call("peer.list", { cursor }), ({ items }) => (items.length ? items.map(card) : none()));
}

export const sharing = () =>
  tabbed("Sharing", {
    links: ["Capabilities", capabilities],
    new: ["New link", newLink],
    audit: ["Audit log", audit],
    peers: ["Peers", peers],
  });
