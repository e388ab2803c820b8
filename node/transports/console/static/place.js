// Where the page is: its name, its space and whose view it shows. Nothing that a page starts outlives its visit.

const remembered = new Map();
let leaving = new AbortController();

// `here` is the place, `signal` tells that the visit has ended, and `kept` is still there after Back.
export let visit = { here: place(), signal: leaving.signal, kept: {} };

export function place() {
  const [page, query = ""] = location.hash.replace(/^#\/?/, "").split("?");
  return { ...Object.fromEntries(new URLSearchParams(query)), page: page || "home" };
}

export function beginVisit() {
  if (visit.isDrawn) visit.kept.scroll = scrollY;
  leaving.abort();
  leaving = new AbortController();
  const entry = history.state ?? crypto.randomUUID();
  history.replaceState(entry, "");
  if (!remembered.has(entry)) remembered.set(entry, {});
  visit = { here: place(), signal: leaving.signal, kept: remembered.get(entry) };
  return visit;
}

// The same visit, under another address.
export function rename(page, terms) {
  history.replaceState(history.state, "", href(page, terms));
  visit.here = place();
}

// The space and the preview carry over from page to page.
export function href(page, terms = {}) {
  const { space, preview } = visit.here;
  const given = Object.entries({ space, preview, ...terms }).filter(([, value]) => value);
  return `#/${page}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

export function go(page, terms) {
  const target = href(page, terms);
  if (target === location.hash) refresh();
  else location.hash = target;
}

export function refresh() {
  dispatchEvent(new Event("hashchange"));
}
