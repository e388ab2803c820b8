// Calls to the node, each in the space of the page that makes it.

import { visit } from "./place.js";
import { plainly, withPlainMessages } from "./wording.js";

const SESSION = "xm.session";

// A new tab takes the latest sign-in. An open one keeps its own, which may be for another node.
function session() {
  if (!sessionStorage.getItem(SESSION) && localStorage.getItem(SESSION)) sessionStorage.setItem(SESSION, localStorage.getItem(SESSION));
  return sessionStorage.getItem(SESSION);
}

// Stops the work of a page that has been left. With a message, that work had failed.
export class Left extends Error {}

// A JavaScript number would round a large integer.
export function parse(text) {
  return JSON.parse(text, (_, value, context) =>
    typeof value === "number" && /^-?\d{16,}$/.test(context?.source) ? JSON.rawJSON(context.source) : value,
  );
}

export async function post(path, data = {}, bearer = session()) {
  const { signal } = visit;
  const headers = { Authorization: `Bearer ${bearer}` };
  let reply, status;
  try {
    const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(data) });
    [reply, status] = [parse(await response.text()), response.status];
  } catch {
    reply = { error: { message: "The node does not answer. Run “xm ui” for a new sign-in link." } };
  }
  const message = reply.error && plainly(reply.error.message);
  if (signal.aborted) throw new Left(message);
  if (reply.error) throw Object.assign(new Error(message), { code: reply.error.code, status });
  return reply;
}

// The result has the reply's `notices` too. `within` overrides the page's space or preview.
export async function call(operation, args = {}, within = {}) {
  const { space, preview, as_agent } = { ...visit.here, as_agent: null, ...within };
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const query = new URLSearchParams(Object.entries({ space, preview, as_agent, timezone }).filter(([, value]) => value));
  const reply = await post(`/v1/${operation}?${query}`, args);
  return { ...withPlainMessages(reply.result), notices: reply.notices.map(plainly) };
}

// As an agent in the project's repository, which reads your own space too.
export const AS_AGENT = { as_agent: "yes" };

// For a page that can do without what is missing, or what its capability does not permit.
const unless = (status) => (error) => (error.status === status ? null : Promise.reject(error));
export const [unlessAbsent, unlessDenied] = [unless(404), unless(403)];

export async function signIn(ticket) {
  const { session } = await post("/sign-in", {}, ticket);
  for (const storage of [localStorage, sessionStorage]) storage.setItem(SESSION, session);
}

export async function signOut() {
  await post("/sign-out").finally(() => {
    localStorage.removeItem(SESSION);
    sessionStorage.clear();
  });
}
