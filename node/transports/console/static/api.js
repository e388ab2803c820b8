// Calls to the node, and the page's place: its name, its space and whose view it shows.

const SESSION = "xm.session";

export function place() {
  const [page, query = ""] = location.hash.replace(/^#\/?/, "").split("?");
  return { ...Object.fromEntries(new URLSearchParams(query)), page: page || "browse" };
}

// The space and the preview carry over from page to page.
export function href(page, terms = {}) {
  const { space, preview } = place();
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

// A JavaScript number would round a large integer.
export function parse(text) {
  return JSON.parse(text, (_, value, context) =>
    typeof value === "number" && /^-?\d{16,}$/.test(context?.source) ? JSON.rawJSON(context.source) : value,
  );
}

async function post(path, data, bearer = localStorage.getItem(SESSION)) {
  const headers = { Authorization: `Bearer ${bearer}` };
  let response;
  try {
    response = await fetch(path, { method: "POST", headers, body: JSON.stringify(data) });
  } catch {
    throw new Error("The node does not answer. Run “xm ui” for a new link.");
  }
  const reply = parse(await response.text());
  if (reply.error) throw Object.assign(new Error(reply.error.message), reply.error, { status: response.status });
  return reply;
}

// The result has the reply's `notices` too. `within` overrides the page's space or preview.
export async function call(operation, args = {}, within = {}) {
  const { space, preview } = { ...place(), ...within };
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const query = new URLSearchParams(Object.entries({ space, preview, timezone }).filter(([, value]) => value));
  const reply = await post(`/v1/${operation}?${query}`, args);
  return { ...reply.result, notices: reply.notices };
}

// For a page that can do without what is missing, or what its capability does not permit.
const unless = (status) => (error) => (error.status === status ? null : Promise.reject(error));
export const [unlessAbsent, unlessDenied] = [unless(404), unless(403)];

export async function signIn(ticket) {
  localStorage.setItem(SESSION, (await post("/sign-in", {}, ticket)).session);
}

export async function signOut() {
  await post("/sign-out", {}).finally(() => localStorage.removeItem(SESSION));
}
