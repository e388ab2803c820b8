// The frame around every page: signing in, the menu, the choice of space and the banner.

import { call, post, signIn, signOut } from "./api.js";
import { ask } from "./pages/ask.js";
import { browse, search } from "./pages/browse.js";
import { button, choice } from "./controls.js";
import { devices } from "./pages/devices.js";
import { cut, empty, h, problem, row, show, tabs, time, toast } from "./dom.js";
import { newRecord } from "./pages/editor.js";
import { graph } from "./pages/graph.js";
import { home } from "./pages/home.js";
import { later, loading } from "./loading.js";
import { beginVisit, go, href, refresh, rename } from "./place.js";
import { record } from "./pages/record.js";
import { review } from "./pages/review.js";
import { previewBanner, sharing } from "./pages/sharing.js";

const manages = (here) => !here.preview && !here.remote;
// What draws each page, its name in the menu, and who is offered it.
const PAGES = {
  home: [home, "Memory"],
  browse: [browse, "Browse"],
  graph: [graph, "Graph"],
  ask: [ask, "Ask"],
  sharing: [sharing, "Sharing", manages],
  review: [review, "Review", manages],
  devices: [devices, "Devices", (here) => manages(here) && here.capability.id === "root-cap"],
  search: [search],
  record: [record],
  new: [newRecord],
};
const THEME = "xm.theme";

const [header, main] = ["header", "main"].map((name) => document.querySelector(name));
const banner = document.getElementById("banner");
const brand = () => h("a.brand", { href: href("home") }, h("img", { src: "icon.svg", alt: "" }), "xm");
const isOffered = (page, here) => Object.hasOwn(PAGES, page) && (PAGES[page][2]?.(here) ?? true);

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
}

function switchTheme() {
  const next = getComputedStyle(document.documentElement).colorScheme === "dark" ? "light" : "dark";
  localStorage.setItem(THEME, next);
  setTheme(next);
}

function drawHeader(here) {
  const current = isOffered(here.page, here) && PAGES[here.page][1] ? here.page : "browse";
  const menu = Object.entries(PAGES).filter(([page, [, name]]) => name && isOffered(page, here));
  const options = here.spaces.flatMap(({ name, mirror, conversations }) => [
    [name, mirror && !mirror.own ? `${name} (mirror)` : name],
    ...(conversations ? [[conversations.name, conversations.name]] : []),
  ]);
  document.title = `${PAGES[current][1]} · ${here.space} · xm`;
  show(
    header,
    h("button.skip", { onclick: () => main.focus() }, "Skip to content"),
    brand(),
    tabs("Pages", menu.map(([page, [, name]]) => [name, href(page, page === "home" ? { space: here.project } : {}), page === current])),
    choice({ "aria-label": "Space", onchange: (event) => go(current, { space: event.target.value }) }, options, here.space),
    button("Theme", switchTheme, "quiet"),
    button("Sign out", () => signOut().finally(refresh), "quiet"),
  );
}

function outboxBanner(here) {
  const total = (key) => here.spaces.reduce((sum, { mirror }) => sum + (mirror?.[key] ?? 0), 0);
  // A write to a home node that is there waits only for a moment.
  const isAway = here.spaces.some(({ mirror }) => mirror?.waiting && mirror.state !== "current");
  const facts = [
    isAway && `Writes that wait for their home node: ${total("waiting")}.`,
    total("set_aside") > 0 && `Refused writes that are set aside: ${total("set_aside")}.`,
  ].filter(Boolean);
  return facts.length > 0 && row(facts.join(" "), isOffered("devices", here) && h("a", { href: href("devices", { tab: "unsent" }) }, "See them"));
}

const remoteBanner = ({ issuer, permissions, expires_at }) =>
  row(h("span", null, `Shared with you by node ${cut(issuer, 11)}. You may: ${permissions.join(", ")}.`, expires_at && [" It ends ", time(expires_at), "."]));

function drawFailure(error) {
  show(header, brand());
  if (error.status === 401) show(main, empty("You are not signed in", error.message));
  else show(main, problem(error), h("p", null, h("a", { href: "#/home", onclick: refresh }, "Back to the start")));
}

// The place, with all that a page may need to know of its visitor.
async function surroundings(visit) {
  const [visitor, { items: spaces }, capability] = await Promise.all([
    post("/visitor"),
    call("space.list", { limit: 1000, counts: false }),
    call("cap.inspect", { ref: visit.here.preview }, { preview: null }),
  ]);
  if (!visit.here.space && spaces.length) {
    rename(visit.here.page, { ...visit.here, page: null, space: (spaces.find(({ name }) => name === "default") ?? spaces[0]).name });
  }
  const { here } = visit;
  const space = spaces.find(({ name, conversations }) => [name, conversations?.name].includes(here.space));
  const mirror = space?.mirror;
  const writable = !here.preview && (!mirror || ("waiting" in mirror && mirror.state !== "ended"));
  const may = (permission) => writable && capability.permissions.includes(permission);
  return { ...here, ...visitor, spaces, capability, may, project: space?.name ?? here.space };
}

async function draw(event) {
  const visit = beginVisit();
  // Nothing of the last page can be pressed while this one loads.
  show(main, loading());
  show(banner);
  try {
    const { ticket } = visit.here;
    if (ticket) {
      rename("home");
      await signIn(ticket).catch((error) => toast(error.message, "bad"));
      visit.signal.throwIfAborted();
    }
    const here = await surroundings(visit);
    drawHeader(here);
    show(banner, here.preview ? previewBanner(here.capability) : here.remote ? remoteBanner(here.capability) : outboxBanner(here));
    show(main, later(() => (isOffered(here.page, here) ? PAGES[here.page][0](here) : empty("No such page"))));
    if (event) main.focus({ preventScroll: true });
  } catch (error) {
    if (!visit.signal.aborted) drawFailure(error);
  }
}

addEventListener("keydown", (event) => {
  const box = document.querySelector("input[type=search]");
  if (event.key === "/" && box && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    box.focus();
  }
});
addEventListener("hashchange", draw);
window.history.scrollRestoration = "manual";
setTheme(localStorage.getItem(THEME) ?? "system");
draw();
