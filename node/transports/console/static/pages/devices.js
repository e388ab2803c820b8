// The owner's other devices, the relays that this node uses or runs, and writes that have not reached their home.

import { call } from "../api.js";
import { added, diff } from "../changes.js";
import { button, confirmed } from "../controls.js";
import { card, code, count, empty, facts, h, muted, problem, row, status, table, time, toast } from "../dom.js";
import { paged, tabbed, watched } from "../loading.js";
import { refresh } from "../place.js";
import { plainly } from "../wording.js";

const EVERYWHERE = { space: null };

async function removeDevice({ name }) {
  const warning = h("p", null, "It can no longer read or write here. What it holds stays on it, and its writes that still wait never arrive.");
  if (!(await confirmed(`Remove ${name}?`, "Remove", warning))) return;
  await call("device.remove", { name }, EVERYWHERE);
  toast("Removed.");
  refresh();
}

function list() {
  const draw = ({ items, left_out }) => {
    if (items.length < 2) return empty("This is your only device", "Invite another with ", code("xm device invite laptop"));
    const isHome = items.some((each) => each.state === "this node" && each.role === "home");
    const cells = (each) => [
      h("strong", null, each.name),
      each.role,
      status(each.state),
      each.state === "away" ? time(each.seen_at, "never") : "",
      [each.waiting > 0 && `${each.waiting} waiting `, each.set_aside > 0 && `${each.set_aside} set aside`],
      isHome && each.role !== "home" && h("div.actions", null, button("Remove", () => removeDevice(each), "danger")),
    ];
    const sync = () => call("device.sync", {}, EVERYWHERE).then(() => toast("In step with the home node."));
    return [
      table(["device", "role", "state", "last seen", "writes", ""], items.map(cells)),
      left_out.length > 0 && muted(`Spaces that stay on one device: ${left_out.join(", ")}`),
      !isHome && row(button("Sync now", sync)),
    ];
  };
  return watched(() => call("device.list", {}, EVERYWHERE), draw);
}

function relays() {
  const used = (each) => card(row(h("strong", null, each.url), status(each.state)), each.problem && problem({ message: plainly(each.problem) }));
  const grant = (each) => [each.name ?? each.id, status(each.registered ? "registered" : each.status), each.connections, `${(each.bytes / 1e6).toFixed(1)} MB`];
  const served = (relay) =>
    card(
      h("strong", null, "This node is a relay"),
      facts([["Address", relay.url], ["Each node may", `hold ${count(relay.connections, "connection")}, and pass ${relay.daily_megabytes} MB a day`]]),
      relay.grants.length > 0 && table(["grant", "state", "connections", "today"], relay.grants.map(grant)),
    );
  const none = () => empty("No relay", "A relay lets others reach this node behind a router. Use one with ", code("xm relay use LINK"));
  return watched(() => call("relay.status", {}, EVERYWHERE), ({ using, serving }) => (using.length || serving ? [using.map(used), serving && served(serving)] : none()));
}

function unsentCard(write) {
  const steps = () => [
    write.examples.map((step) => [h("p", null, `${step.mark ?? step.op} ${step.type ?? ""} `, code(step.id)), step.values && diff(Object.entries(step.values).map((pair) => added(...pair)))]),
    write.changes > write.examples.length && muted(`and ${count(write.changes - write.examples.length, "more change")}`),
  ];
  const retry = async (force) => {
    const { failed } = await call("outbox.retry", { ids: [write.id], force }, EVERYWHERE);
    if (failed[write.id]) throw new Error(`It is still set aside: ${plainly(failed[write.id])}`);
    show("Written again.");
  };
  const overwrite = async () => (await confirmed("Write it over what is there now?", "Overwrite", steps())) && retry(true);
  const drop = async () => {
    if (!(await confirmed("Drop this write for good?", "Drop", steps()))) return;
    await call("outbox.drop", { ids: [write.id] }, EVERYWHERE);
    show("Dropped.");
  };
  const actions = row(button("Try again", () => retry(false), "primary"), button("Overwrite", overwrite), button("Drop", drop, "danger"));
  const show = (outcome) => actions.replaceChildren(h("strong.decided", null, outcome));
  return card(
    row(h("strong", null, `${write.operation} in ${write.space}`), status(write.state), muted(time(write.made_at))),
    write.reason && problem({ message: plainly(write.reason) }),
    steps(),
    write.state === "set_aside" && actions,
  );
}

function unsent() {
  const none = () => empty("No writes wait", "A write that its home node refuses is set aside here, and never lost.");
  return paged("outbox", (cursor) => call("outbox.list", { limit: 20, cursor }, EVERYWHERE), ({ items }) => (items.length ? items.map(unsentCard) : none()));
}

export const devices = (here) => tabbed(here, "Devices", { list: ["Your devices", list], unsent: ["Unsent writes", unsent], relays: ["Relay", relays] });
