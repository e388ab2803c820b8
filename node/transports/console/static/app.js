// The frame around every page: signing in, the menu, the choice of space and the preview's banner.

import { call, go, href, place, refresh, signIn, signOut } from "./api.js";
import { ask } from "./ask.js";
import { browse, search } from "./browse.js";
import { button, empty, h, later, loading, problem, show, tabs, toast } from "./dom.js";
import { graph } from "./graph.js";
import { record } from "./record.js";
import { review } from "./review.js";
import { previewBanner, sharing } from "./sharing.js";

const PAGES = { browse, search, record, graph, ask, sharing, review };
const MENU = { browse: "Browse", graph: "Graph", ask: "Ask", sharing: "Sharing", review: "Review" };
const NOT_PREVIEWED = ["sharing", "review"];
const THEME = "xm.theme";

const [header, main] = ["header", "main"].map((name) => document.querySelector(name));
const banner = document.getElementById("banner");
const brand = () => h("a.brand", { href: href("browse") }, h("img", { src: "icon.svg", alt: "" }), "xm");
let visit = 0;

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
}

function switchTheme() {
  const next = getComputedStyle(document.documentElement).colorScheme === "dark" ? "light" : "dark";
  localStorage.setItem(THEME, next);
  setTheme(next);
}

function drawHeader(here, spaces) {
  const current = Object.hasOwn(MENU, here.page) ? here.page : "browse";
  const menu = Object.entries(MENU).filter(([page]) => !(here.preview && NOT_PREVIEWED.includes(page)));
  const options = spaces.map(({ name, mirror }) =>
    h("option", { value: name, selected: name === here.space }, mirror && !mirror.own ? `${name} (mirror)` : name),
  );
  show(
    header,
    h("button.skip", { onclick: () => main.focus() }, "Skip to content"),
    brand(),
    tabs("Pages", menu.map(([page, name]) => [name, href(page), page === current])),
    h("select", { "aria-label": "Space", onchange: (event) => go(current, { space: event.target.value }) }, options),
    button("Theme", switchTheme, "quiet"),
    button("Sign out", () => signOut().finally(refresh), "quiet"),
  );
}

function outboxBanner(spaces) {
  const total = (key) => spaces.reduce((sum, { mirror }) => sum + (mirror?.[key] ?? 0), 0);
  // A write to a home node that is there waits only for a moment.
  const isAway = spaces.some(({ mirror }) => mirror?.waiting && mirror.state !== "current");
  const facts = [
    isAway && `Writes that wait for their home node: ${total("waiting")}.`,
    total("set_aside") > 0 && `Refused writes that are set aside: ${total("set_aside")}.`,
  ].filter(Boolean);
  return facts.length > 0 && h("div.row", null, h("span", null, facts.join(" "), " See ", h("code", null, "xm outbox list"), "."));
}

function drawFailure(error) {
  show(header, brand());
  show(banner);
  if (error.status === 401) show(main, empty("You are not signed in", error.message));
  else show(main, problem(error), h("p", null, h("a", { href: "#/browse", onclick: refresh }, "Back to the start")));
}

async function draw() {
  const mine = ++visit;
  if (place().ticket) {
    const { ticket } = place();
    history.replaceState(null, "", href("browse"));
    await signIn(ticket).catch((error) => toast(error.message, "bad"));
  }
  const here = place();
  const page = Object.hasOwn(PAGES, here.page) ? PAGES[here.page] : () => empty("No such page");
  const frame = Promise.all([
    call("space.list", { limit: 1000, counts: false }),
    call("cap.inspect", { ref: here.preview }, { preview: null }),
  ]);
  // Typing must not go on in a page that is about to be replaced.
  show(main, loading());
  try {
    const [{ items: spaces }, capability] = await frame;
    if (mine !== visit) return;
    if (!here.space && spaces.length) {
      here.space = (spaces.find(({ name }) => name === "default") ?? spaces[0]).name;
      history.replaceState(null, "", href(here.page, { ...here, page: null }));
    }
    const mirror = spaces.find(({ name }) => name === here.space)?.mirror;
    const writable = !here.preview && (!mirror || ("waiting" in mirror && mirror.state !== "ended"));
    const may = (permission) => writable && capability.permissions.includes(permission);
    document.title = `${MENU[here.page] ?? MENU.browse} · ${here.space} · xm`;
    drawHeader(here, spaces);
    show(banner, here.preview ? previewBanner(capability) : outboxBanner(spaces));
    show(main, later(() => page({ ...here, may })));
    if (mine > 1) main.focus({ preventScroll: true });
    scrollTo(0, 0);
  } catch (error) {
    if (mine === visit) drawFailure(error);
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
setTheme(localStorage.getItem(THEME) ?? "system");
draw();
