// Parts of a page that wait for the node: one result, the pages of a listing, tabs, and what is watched.

import { Left } from "./api.js";
import { button } from "./controls.js";
import { h, heading, muted, notes, problem, row, show, tabs } from "./dom.js";
import { href, visit } from "./place.js";

const WATCH_MILLISECONDS = 3000;

export const loading = () => h("div.stack", { "aria-busy": "true" }, h("p.loading", null, "Loading…"));

// What `load` gives, with a placeholder meanwhile and the error if it fails.
export function later(load) {
  const [box, mine] = [loading(), visit];
  Promise.resolve()
    .then(() => mine.signal.aborted || load())
    .catch((error) => error instanceof Left || [problem(error), row(button("Try again", () => box.replaceWith(later(load))))])
    .then((content) => {
      if (mine.signal.aborted) return;
      show(box, content);
      box.removeAttribute("aria-busy");
      if (mine.isDrawn || document.querySelector("main [aria-busy]")) return;
      mine.isDrawn = true;
      scrollTo(0, mine.kept.scroll ?? 0);
    });
  return box;
}

// One page of a listing at a time. Back finds the same page under the listing's `name`.
export function paged(name, fetchPage, draw) {
  const { kept } = visit;
  const cursors = kept[`pages of ${name}`] ?? [];
  const turn = (label, to) => {
    const onclick = () => {
      kept[`pages of ${name}`] = to;
      const next = paged(name, fetchPage, draw);
      next.tabIndex = -1;
      box.replaceWith(next);
      next.focus();
    };
    return h("button", { disabled: !to, onclick }, label);
  };
  const box = later(async () => {
    const page = await fetchPage(cursors.at(-1));
    const turns = [
      turn("Previous", cursors.length && cursors.slice(0, -1)),
      muted(`Page ${cursors.length + 1} · ${page.total.toLocaleString()} in all`),
      turn("Next", page.next && [...cursors, page.next]),
    ];
    return [notes(page), draw(page), (page.next || cursors.length > 0) && row(turns)];
  });
  return box;
}

// A state that changes by itself is fetched again while the page is in sight.
export function watched(fetchState, draw) {
  const { signal } = visit;
  const [box, failure] = [h("div.stack"), h("div.stack")];
  let shown;
  const update = async (isAgain) => {
    const state = await fetchState(isAgain);
    const seen = JSON.stringify(state, (name, value) => (name === "stale_seconds" ? null : value));
    if (seen !== shown && !document.querySelector("dialog")) {
      show(box, draw(state));
      shown = seen;
    }
  };
  const watch = async () => {
    for (;;) {
      await new Promise((resolve) => setTimeout(resolve, WATCH_MILLISECONDS));
      if (signal.aborted) return;
      if (document.hidden) continue;
      const error = await update(true).catch((error) => error);
      // What was true a moment ago is not shown as if it still were.
      box.hidden = Boolean(error);
      show(failure, error && problem(error));
    }
  };
  return later(() => update(false).then(() => (watch(), [failure, box])));
}

// A page with a tab for each of `parts`, which maps a name to its title and what draws it.
export function tabbed(here, title, parts) {
  const current = Object.hasOwn(parts, here.tab) ? here.tab : Object.keys(parts)[0];
  const entries = Object.entries(parts).map(([tab, [name]]) => [name, href(here.page, { tab }), tab === current]);
  return [typeof title === "string" ? heading(title) : title, tabs("Sections", entries), later(() => parts[current][1](here))];
}
