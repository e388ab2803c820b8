// Who can read: share links and their previews, the audit log, and peers.

import { call } from "../api.js";
import { button, confirmed, field } from "../controls.js";
import { badge, card, code, cut, empty, facts, h, muted, notes, problem, row, status, table, tabs, time, toast } from "../dom.js";
import { paged, tabbed, watched } from "../loading.js";
import { newShare, previewOf } from "./new-share.js";
import { go, href, refresh } from "../place.js";

const OWN = { preview: null };
const OUTCOMES = [["All"], ["Refused", "denied"], ["Over a limit", "limit"], ["Not found", "not_found"]];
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

async function makeLive(draft) {
  const made = await call("cap.confirm", { ref: draft.id }, OWN);
  await copyLink(made).finally(() => location.hash.includes(draft.id) && location.replace(href("sharing", OWN)));
}

export function previewBanner(capability) {
  const isDraft = capability.status === "draft";
  const whose = isDraft
    ? [h("strong", null, "This share link does not exist yet. "), "You see what its holder would see."]
    : ["You see what the holder of ", h("strong", null, nameOf(capability)), " sees."];
  const end = capability.expires_at ? [" It expires ", time(capability.expires_at), "."] : " It never expires.";
  const actions = isDraft
    ? [button("Make it live", () => makeLive(capability), "primary")]
    : [button("Copy link", () => copyLink(capability), "primary"), button("Revoke", () => revoke(capability), "danger")];
  return row(
    h("span.grow", null, whose, ` It permits: ${capability.permissions.join(", ")}.`, end),
    actions,
    h("a.button", { href: href("sharing", OWN) }, isDraft ? "Discard" : "End preview"),
  );
}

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
    table(["share link", "status", "permits", "expires", "last used", ""], items.map(cells)),
    total === 1 && empty("Nothing is shared", h("a", { href: href("sharing", { tab: "new" }) }, "Make a share link")),
  ];
  return paged("links", (cursor) => call("cap.list", { cursor }), tree);
}

function audit(here) {
  const cells = (entry) => [
    time(entry.at),
    entry.capability === "root-cap" ? "you" : entry.capability_name ?? entry.capability ?? muted("a stranger"),
    entry.node === here.node ? "this one" : h("code", { title: entry.node }, cut(entry.node, 11)),
    entry.operation + (entry.count > 1 ? ` ×${entry.count}` : ""),
    entry.space,
    [status(entry.outcome), " ", muted(entry.detail)],
  ];
  const log = ({ items }) => (items.length ? table(["when", "who", "node", "operation", "space", "outcome"], items.map(cells)) : empty("Nothing is logged"));
  const filter = ([name, outcome]) => [name, href("sharing", { tab: "audit", cap: here.cap, outcome }), outcome === here.outcome];
  return [
    tabs("Outcomes", OUTCOMES.map(filter), "pills"),
    here.cap && h("p", null, "One share link and those made from it. ", h("a", { href: href("sharing", { tab: "audit" }) }, "Show all")),
    paged("audit", (cursor) => call("audit", { capability: here.cap, outcome: here.outcome, limit: 50, cursor }), log),
  ];
}

function peerCard(peer) {
  const mirror = (each) => {
    // A mirror learns only after a while that its peer has gone.
    const state = each.state === "current" && peer.status !== "active" ? "stale" : each.state;
    return row(
      h("a", { href: href("browse", { space: each.space }) }, each.space),
      status(state),
      state !== "current" && muted("as of ", time(each.synced_at, "never")),
      each.problem && muted(each.problem),
    );
  };
  return card(
    row(
      h("strong", null, peer.name),
      status(peer.status),
      peer.status === "active" && peer.way === "relay" && badge("through a relay"),
      peer.mirrors.length > 0 && button("Sync", () => call("peer.sync", { name: peer.name }).then(refresh), "quiet"),
    ),
    peer.problem && problem({ message: peer.problem }),
    facts([
      ["Address", peer.address],
      ["Node", code(peer.node)],
      ["You may", peer.permissions?.join(", ")],
      ["Expires", time(peer.expires_at, "never")],
      ["Mirrors", peer.mirrors.length > 0 && peer.mirrors.map(mirror)],
    ]),
  );
}

function peers() {
  const none = () => empty("No peers", "Keep another node's share link with ", code("xm peer add NAME LINK"));
  return watched((quiet) => call("peer.list", { limit: 1000, quiet }), ({ items }) => (items.length ? items.map(peerCard) : none()));
}

export const sharing = (here) =>
  tabbed(here, "Sharing", {
    links: ["Share links", capabilities],
    new: ["New share link", newShare],
    audit: ["Audit log", audit],
    peers: ["Peers", peers],
  });
